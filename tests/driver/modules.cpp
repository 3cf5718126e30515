// Modules, functions and launches.
#include <algorithm>
#include <cstring>
#include <list>
#include <map>

#include "driver/assembler.hpp"
#include "driver/memory.hpp"
#include "driver/streams.hpp"

using namespace outspan;
using namespace stand_in;

struct CUfunc_st {
  /// The CPU device is quick only where it knows which parameters are pointers.
  struct Reading {
    KernelId id{};
    ptx::Program program;
  };

  CUmodule module = nullptr;
  std::string name;
  ptx::Program plain;
  unsigned most_threads = 0, most_dynamic_shared = 0;
  std::map<std::vector<bool>, Reading> readings;
};

struct CUmod_st {
  CUcontext gpu = nullptr;
  std::string ptx;
  std::list<CUfunc_st> functions;
  bool is_loaded = true;
};

namespace {

constexpr unsigned kSharedWithoutOptIn = 48 << 10, kRegistersInBlock = 64 << 10;
constexpr std::uint64_t kModuleBytes = 64 << 10;
/// Kernels that never end must leave threads for the others.
constexpr unsigned kThreads = 4;

void require_own(const CUctx_st& gpu, CUmodule module) {
  if (!module->is_loaded) violation("an unloaded module is used");
  require(module->gpu == &gpu, CUDA_ERROR_INVALID_HANDLE);
}

CUfunc_st function_in(CUmod_st& module, const ptx::Module& parsed, const std::string& name,
                      unsigned registers) {
  CUfunc_st function{&module, name, ptx::build_program(parsed, name, {})};
  function.most_threads = std::min(
      1024U, kRegistersInBlock / static_cast<unsigned>(round_up(std::max(registers, 1U), 8)) / 128 * 128);
  if (function.plain.most_threads != 0)
    function.most_threads =
        std::min(function.most_threads, static_cast<unsigned>(function.plain.most_threads));
  function.most_dynamic_shared = kSharedWithoutOptIn - function.plain.shared_bytes;
  return function;
}

Bytes parameters_from(const ptx::Program& program, void** separate, void** extra) {
  Bytes bytes(program.parameter_bytes);
  require(bytes.empty() ? separate == nullptr && extra == nullptr
                        : (separate == nullptr) != (extra == nullptr));
  for (std::size_t i = 0; separate != nullptr && i < program.parameters.size(); ++i)
    std::memcpy(&bytes[program.parameters[i].offset], separate[i], program.parameters[i].bytes);
  if (extra == nullptr) return bytes;
  require(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE &&
          extra[4] == CU_LAUNCH_PARAM_END);
  require(*static_cast<std::size_t*>(extra[3]) == bytes.size(), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  std::memcpy(bytes.data(), extra[1], bytes.size());
  return bytes;
}

device::Run run_of(CUctx_st& gpu, CUfunc_st& function, Launch launch) {
  std::vector<bool> is_pointer;
  std::vector<device::Mapping> targets;
  for (const auto [offset, bytes] : function.plain.parameters) {
    CUdeviceptr value = 0;
    if (bytes == sizeof value) std::memcpy(&value, &launch.parameters[offset], bytes);
    const auto target = memory_near(gpu, value);
    is_pointer.push_back(target.has_value());
    targets.push_back(target.value_or(device::Mapping{}));
  }
  if (!gpu.processor) gpu.processor = device::open_cpu_device(kThreads);
  if (!function.readings.contains(is_pointer)) {
    static KernelId last{};
    const ptx::Image image{.name = function.name,
                           .entry = function.name,
                           .text = function.module->ptx,
                           .is_pointer = is_pointer};
    gpu.processor->add_kernel(last = successor(last), image);
    function.readings[is_pointer] = {last, image.program()};
  }
  const auto& reading = function.readings[is_pointer];
  launch.kernel = reading.id;
  device::Run run{.launch = launch, .piece = Piece::whole(launch.grid), .arrays = memory_of(gpu)};
  for (const auto& site : reading.program.sites)
    run.sites.push_back(site.space == ptx::Space::Argument ? targets[site.parameter] : device::Mapping{});
  return run;
}

}  // namespace

CUresult cuModuleLoadDataEx(CUmodule* result, const void* image, unsigned count, CUjit_option* options,
                            void** values) {
  const auto assembly = assemble(image);
  return in_context([&](CUctx_st& gpu, Lock& lock) {
    std::map<CUjit_option, void*> given;
    for (unsigned i = 0; i < count; ++i) given[options[i]] = values[i];
    if (auto* buffer = static_cast<char*>(given[CU_JIT_ERROR_LOG_BUFFER]))
      *fmt::format_to_n(buffer,
                        reinterpret_cast<std::size_t>(given.at(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)) - 1, "{}",
                        assembly.log)
           .out = '\0';
    require(assembly.status == CUDA_SUCCESS, assembly.status);
    drain(gpu, lock);
    take_memory(gpu, kModuleBytes);
    auto& module = *(*result = new CUmod_st{&gpu, assembly.ptx});  // It stays, so that a later use is caught.
    const auto parsed = ptx::parse(module.ptx);
    for (const auto& [name, function] : parsed.functions) {
      if (function.is_kernel)
        module.functions.push_back(function_in(module, parsed, name, assembly.registers));
    }
    log(fmt::format("load gpu={} version={}.{} registers={}", gpu.index, parsed.version.major,
                    parsed.version.minor, assembly.registers));
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return in_context([&](CUctx_st& gpu, Lock& lock) {
    require_own(gpu, module);
    drain(gpu, lock);
    for (const auto& function : module->functions) {
      for (const auto& [is_pointer, reading] : function.readings) gpu.processor->forget_kernel(reading.id);
    }
    module->is_loaded = false;
    gpu.used_bytes -= kModuleBytes;
    log("unload");
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require_own(gpu, module);
    const auto found = std::ranges::find(module->functions, name, &CUfunc_st::name);
    require(found != module->functions.end(), CUDA_ERROR_NOT_FOUND);
    *function = &*found;
  });
}

CUresult cuModuleGetFunctionCount(unsigned* count, CUmodule module) {
  return in_context(
      [&](CUctx_st& gpu, Lock&) { require_own(gpu, module), *count = module->functions.size(); });
}

CUresult cuModuleEnumerateFunctions(CUfunction* functions, unsigned count, CUmodule module) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require_own(gpu, module);
    for (auto function = module->functions.begin(); function != module->functions.end() && count-- > 0;
         ++function)
      *functions++ = &*function;
  });
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  return in_context(
      [&](CUctx_st& gpu, Lock&) { require_own(gpu, function->module), *name = function->name.c_str(); });
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* bytes) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require_own(gpu, function->module);
    require(index < function->plain.parameters.size());
    *offset = function->plain.parameters[index].offset;
    *bytes = function->plain.parameters[index].bytes;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require_own(gpu, function->module);
    const bool counts_threads = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    if (!counts_threads && attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
      violation("an attribute is not modelled");
    *value = static_cast<int>(counts_threads ? function->most_threads : function->most_dynamic_shared);
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require_own(gpu, function->module);
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0);
    require(function->plain.shared_bytes + value <= machine().most_shared_bytes());
    function->most_dynamic_shared = value;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require_own(gpu, function->module);
    const Dim3 grid{grid_x, grid_y, grid_z}, block{block_x, block_y, block_z};
    require(volume(grid) > 0 && grid_x <= 0x7fffffff && grid_y <= 0xffff && grid_z <= 0xffff);
    require(volume(block) > 0 && volume(block) <= 1024 && block_z <= 64 &&
            shared_bytes <= function->most_dynamic_shared);
    require(volume(block) <= function->most_threads, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    auto run = run_of(gpu, *function,
                      {{}, grid, block, shared_bytes, parameters_from(function->plain, parameters, extra)});
    const auto details = fmt::format("threads={} shared={}", volume(grid) * volume(block), shared_bytes);
    submit(gpu, stream, "kernel", details,
           [processor = gpu.processor.get(), run = std::move(run)](const auto& finish) {
             processor->enqueue(run, {}, [finish](const std::optional<Failure>& failure) {
               if (failure) fmt::print(stderr, "stand-in driver: {}\n", failure->message);
               finish(failure ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS);
             });
           });
  });
}
