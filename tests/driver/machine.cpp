// Starting, devices and contexts.
#include "driver/machine.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>

#include "base/posix.hpp"
#include "base/text.hpp"

using namespace outspan;
using namespace stand_in;

namespace stand_in {

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  return parse_bytes(environment_variable(name).value_or("")).value_or(otherwise);
}

bool has_flaw(std::string_view flaw) {
  return std::ranges::count(split_list(environment_variable("STAND_IN_FLAWS").value_or("")), flaw) > 0;
}

void log(const std::string& line) {
  if (static const auto file = environment_variable("STAND_IN_LOG"); file)
    std::ofstream(*file, std::ios::app) << line + "\n";
}

void violation(std::string_view rule) {
  fmt::print(stderr, "stand-in driver: {}\n", rule);
  std::abort();
}

Machine& machine() {
  static auto* instance = new Machine;  // Its threads outlive exit handlers.
  return *instance;
}

CUcontext& current_context() {
  thread_local CUcontext context = nullptr;
  return context;
}

std::uint64_t Machine::free_bytes(const CUctx_st& gpu) const {
  std::uint64_t taken = 0;
  if (const auto file = environment_variable("STAND_IN_TAKEN")) std::ifstream(*file) >> taken;
  return memory_bytes - std::min(memory_bytes, gpu.used_bytes + taken);
}

CUctx_st& gpu_of(CUdevice ordinal) {
  require(ordinal >= 0 && static_cast<std::size_t>(ordinal) < machine().gpus.size(),
          CUDA_ERROR_INVALID_DEVICE);
  return machine().gpus[ordinal];
}

}  // namespace stand_in

namespace {

/// Each byte of a GPU's UUID is 0xa0 plus its index.
std::string uuid_of(int index) {
  return fmt::format("GPU-{0}{0}{0}{0}-{0}{0}-{0}{0}-{0}{0}-{0}{0}{0}{0}{0}{0}",
                     fmt::format("{:x}", 0xa0 + index));
}

/// An entry is an index, or the start of one UUID. The first that is neither ends the list.
std::vector<int> visible_gpus() {
  std::vector<int> all(setting("STAND_IN_GPUS", 1)), visible;
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<int>(i);
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) return all;
  for (const auto& entry : split_list(list)) {
    const auto is_meant = [&](int index) {
      return entry == std::to_string(index) ||
             (entry.starts_with("GPU-") && uuid_of(index).starts_with(entry));
    };
    if (std::ranges::count_if(all, is_meant) != 1) break;
    visible.push_back(*std::ranges::find_if(all, is_meant));
  }
  return visible;
}

int attribute_of(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return static_cast<int>(machine().architecture / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return static_cast<int>(machine().architecture % 10);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 2;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return static_cast<int>(machine().most_shared_bytes());
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return has_flaw("no-virtual-memory") ? 0 : 1;
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM: return 1;
    default: violation(fmt::format("the attribute {} is not modelled", static_cast<int>(attribute)));
  }
}

CUresult describe(CUresult status, const char** text, bool wants_name) {
  static const std::map<CUresult, std::pair<const char*, const char*>> known{
      {CUDA_ERROR_INVALID_VALUE, {"CUDA_ERROR_INVALID_VALUE", "a value is wrong"}},
      {CUDA_ERROR_OUT_OF_MEMORY, {"CUDA_ERROR_OUT_OF_MEMORY", "no memory is left"}},
      {CUDA_ERROR_DEVICE_UNAVAILABLE, {"CUDA_ERROR_DEVICE_UNAVAILABLE", "the device is busy"}},
      {CUDA_ERROR_INVALID_IMAGE, {"CUDA_ERROR_INVALID_IMAGE", "the image is damaged"}},
      {CUDA_ERROR_NO_BINARY_FOR_GPU, {"CUDA_ERROR_NO_BINARY_FOR_GPU", "no code suits the device"}},
      {CUDA_ERROR_INVALID_PTX, {"CUDA_ERROR_INVALID_PTX", "the PTX does not assemble"}},
      {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, {"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the PTX is too new"}},
      {CUDA_ERROR_ILLEGAL_ADDRESS, {"CUDA_ERROR_ILLEGAL_ADDRESS", "a kernel faulted"}},
      {CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, {"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "the block is too large"}},
      {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
       {"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "its kernel module differs"}}};
  const auto found = known.find(status);
  *text = found == known.end() ? nullptr : wants_name ? found->second.first : found->second.second;
  return *text == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned flags) {
  const Lock lock(machine().mutex);
  log("init");
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (has_flaw("broken")) return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
  if (machine().is_started) return CUDA_SUCCESS;
  for (const int index : visible_gpus())
    machine().gpus.push_back({index, static_cast<CUdevice>(machine().gpus.size())});
  machine().is_started = !machine().gpus.empty();
  return machine().is_started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = machine().version;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult status, const char** name) { return describe(status, name, true); }
CUresult cuGetErrorString(CUresult status, const char** text) { return describe(status, text, false); }

CUresult cuDeviceGetCount(int* count) {
  return started([&](Lock&) { *count = static_cast<int>(machine().gpus.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return started([&](Lock&) { *device = gpu_of(ordinal).ordinal; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return started([&](Lock&) {
    *fmt::format_to_n(name, length - 1, "Stand-in GPU {}", gpu_of(device).index).out = '\0';
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return started([&](Lock&) { std::memset(uuid->bytes, 0xa0 + gpu_of(device).index, sizeof uuid->bytes); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return started([&](Lock&) { gpu_of(device), *value = attribute_of(attribute); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return started([&](Lock&) { gpu_of(device), *bytes = machine().memory_bytes; });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return started([&](Lock&) { *can = &gpu_of(device) != &gpu_of(peer) && !has_flaw("no-peers") ? 1 : 0; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return started([&](Lock&) {
    auto& gpu = gpu_of(device);
    require(gpu.index != 0 || !has_flaw("first-is-busy"), CUDA_ERROR_DEVICE_UNAVAILABLE);
    gpu.is_retained = true;
    *context = &gpu;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return started([&](Lock&) {
    require(context == nullptr || context->is_retained, CUDA_ERROR_INVALID_CONTEXT);
    current_context() = context;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require(flags == 0);
    require(peer != &gpu && peer->is_retained, CUDA_ERROR_INVALID_CONTEXT);
    require(!has_flaw("no-peers"), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    require(std::ranges::count(gpu.enabled_peers, peer) == 0, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    gpu.enabled_peers.push_back(peer);
  });
}
