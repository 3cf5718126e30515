#include "device/cuda/gpus.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "device/cuda/cuda_device.hpp"

namespace outspan::cuda {
namespace {

constexpr int kOldestDriver = 12000;
constexpr unsigned kMostCopiers = 16;

struct Found {
  std::vector<CUdevice> devices;
  std::string trouble;
  bool is_broken = false;
};

std::string dotted(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

Found find_gpus() {
  try {
    driver();
  } catch (const std::runtime_error& error) {
    return {.trouble = fmt::format("the CUDA driver cannot be loaded ({})", error.what())};
  }
  try {
    int count = 0;
    if (const auto status = driver().cuInit(0); status != CUDA_ERROR_NO_DEVICE) {
      check(status, "start");
      check(driver().cuDeviceGetCount(&count), "count its GPUs");
    }
    if (count == 0) {
      const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
      return {.trouble = "the CUDA driver finds no GPU" +
                         (visible == nullptr ? "" : fmt::format(" with CUDA_VISIBLE_DEVICES='{}'", visible))};
    }
    if (const auto version = driver_version(); version < kOldestDriver)
      return {{},
              fmt::format("the CUDA driver is of version {}, and Outspan needs {}", dotted(version),
                          dotted(kOldestDriver)),
              true};
    Found found{std::vector<CUdevice>(count)};
    for (int i = 0; i < count; ++i) check(driver().cuDeviceGet(&found.devices[i], i), "find a GPU");
    return found;
  } catch (const DriverError& error) {
    return {{}, error.what(), true};
  }
}

bool reaches(const Gpu& gpu, const Gpu& other) {
  int can = 0;
  check(driver().cuDeviceCanAccessPeer(&can, gpu.device(), other.device()), "describe a GPU");
  if (can == 0) return false;
  gpu.enter();
  const auto status = driver().cuCtxEnablePeerAccess(other.context(), 0);
  return status == CUDA_SUCCESS || status == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

}  // namespace

Gpus open_gpus(const Request& request) {
  const auto found = find_gpus();
  if (found.devices.empty()) return {.trouble = found.trouble};
  const auto count = static_cast<unsigned>(found.devices.size());
  const auto first = request.worker % count;
  const auto sharers = static_cast<unsigned>(divide_up(request.workers - first, count));

  // A GPU that is full, or that another program holds alone, must not keep the others from being used.
  std::vector<std::string> troubles;
  const auto unless_unusable = [&](CUdevice device, const std::function<void()>& open) {
    try {
      open();
    } catch (const std::runtime_error& error) {
      troubles.push_back(fmt::format("GPU {} is unusable, as {}", device, error.what()));
    }
  };
  std::vector<std::shared_ptr<Gpu>> gpus;
  for (auto i = first; i < count; i += request.workers) {
    unless_unusable(found.devices[i], [&] {
      if (architecture_of(found.devices[i]) < rewrite::kOldestArchitecture)
        throw std::runtime_error("it is older than Volta");
      gpus.push_back(std::make_shared<Gpu>(found.devices[i], request.on_loss));
    });
  }

  std::shared_ptr<Host> host;
  std::vector<std::unique_ptr<CudaDevice>> devices;
  std::vector<std::pair<CUdevice, std::vector<CUdevice>>> links;  // of each of those, with its peers
  for (const auto& gpu : gpus) {
    unless_unusable(gpu->device(), [&] {
      std::vector<CUdevice> peers;
      for (const auto& other : gpus) {
        if (other != gpu && reaches(*gpu, *other) && reaches(*other, *gpu)) peers.push_back(other->device());
      }
      gpu->enter();
      if (!host) host.reset(new Host{HostPins(gpu), ThreadPool(std::min(request.threads, kMostCopiers))});
      devices.push_back(std::make_unique<CudaDevice>(gpu, host, request.cap, sharers, peers));
      links.emplace_back(gpu->device(), std::move(peers));
    });
  }
  Gpus result{.trouble = joined(troubles, "; ")};
  for (std::size_t i = 0; i < devices.size(); ++i) {
    for (std::uint32_t other = 0; other < devices.size(); ++other) {
      if (std::ranges::count(links[other].second, links[i].first) > 0) devices[i]->add_peer(other);
    }
    result.devices.push_back(std::move(devices[i]));
  }
  return result;
}

Survey survey() {
  const auto found = find_gpus();
  if (found.devices.empty()) return {found.trouble, false, found.is_broken};
  std::vector<std::string> gpus;
  for (const auto device : found.devices) {
    std::size_t bytes = 0;
    check(driver().cuDeviceTotalMem(&bytes, device), "describe a GPU");
    gpus.push_back(
        fmt::format("{}, sm_{}, {}", name_of(device), architecture_of(device), format_bytes(bytes)));
  }
  return {fmt::format("{} with {}", dotted(driver_version()), joined(gpus, "; ")), true, false, gpus};
}

}  // namespace outspan::cuda
