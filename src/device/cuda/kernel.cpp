#include "device/cuda/kernel.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace outspan::cuda {
namespace {

std::uint32_t attribute_of(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  check(driver().cuFuncGetAttribute(&value, attribute, function), "describe a kernel");
  return static_cast<std::uint32_t>(value);
}

std::optional<std::vector<ParameterSlot>> parameters_of(CUfunction function) {
  if (driver().cuFuncGetParamInfo == nullptr) return std::nullopt;
  std::vector<ParameterSlot> slots;
  while (true) {
    std::size_t offset = 0, bytes = 0;
    const auto status = driver().cuFuncGetParamInfo(function, slots.size(), &offset, &bytes);
    if (status == CUDA_ERROR_INVALID_VALUE) return slots;  // It has no way to ask how many there are.
    check(status, "describe a kernel");
    slots.push_back({static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(bytes)});
  }
}

std::vector<std::string> symbols_of(CUmodule module) {
  unsigned count = 0;
  check(driver().cuModuleGetFunctionCount(&count, module), "list kernels");
  std::vector<CUfunction> functions(count);
  if (count > 0) check(driver().cuModuleEnumerateFunctions(functions.data(), count, module), "list kernels");
  std::vector<std::string> symbols;
  for (auto* function : functions) {
    const char* name = nullptr;
    check(driver().cuFuncGetName(&name, function), "list kernels");
    symbols.emplace_back(name);
  }
  return symbols;
}

/// Runs a step of loading, and turns the failures that leave the context usable into an Error.
void while_loading(Gpu& gpu, std::string_view cure, const std::function<void()>& work) try {
  gpu.with_reserve(work);
} catch (const DriverError& error) {
  switch (error.status()) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      throw CapacityError(fmt::format(
          "The GPU is full, so {}. Lower device_memory, or end other programs on it.", error.what()));
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_SOURCE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
    case CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND:
    case CUDA_ERROR_SHARED_OBJECT_INIT_FAILED:
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_NOT_FOUND:
      throw CompileError(fmt::format("On an sm_{} GPU with CUDA {}.{}, {}\n{}", gpu.architecture(),
                                     driver_version() / 1000, driver_version() % 1000 / 10, error.what(),
                                     cure));
    default: throw;
  }
}

}  // namespace

Module Modules::load_by(const std::function<CUmodule()>& loader, std::string_view cure) {
  std::unique_lock lock(mutex_);
  const auto unneeded = std::exchange(retired_, {});
  lock.unlock();
  for (auto* module : unneeded) check(driver().cuModuleUnload(module), "unload code");
  CUmodule module = nullptr;
  while_loading(gpu_, cure, [&] { module = loader(); });
  return {module, [this](CUmodule unused) {
            const std::scoped_lock retiring(mutex_);
            retired_.push_back(unused);
          }};
}

Module Modules::load(const std::string& binary) {
  return load_by(
      [&] { return load_module(binary); },
      fmt::format("Build the file with -arch=sm_{} by a toolkit no newer than the driver, or bind its PTX.",
                  gpu_.architecture()));
}

Module Modules::load(const rewrite::Rewritten& code) {
  return load_by([&] { return load_ptx(code.version, code.text); },
                 "If the kernel needs a newer GPU or driver, rewrite it or update the driver. Otherwise "
                 "please report it.");
}

CUfunction Modules::function_in(CUmodule module, const std::string& symbol) {
  CUfunction function = nullptr;
  // With lazy loading, this is what takes the memory.
  while_loading(gpu_, "Check the kernel's name.", [&] {
    const auto status = driver().cuModuleGetFunction(&function, module, symbol.c_str());
    if (status != CUDA_ERROR_NOT_FOUND) check(status, "load a kernel");
  });
  return function;
}

std::vector<BinaryEntry> Modules::inspect(const std::string& binary, const std::string& symbol) {
  const auto module = load(binary);
  std::vector<BinaryEntry> entries;
  for (auto& name :
       driver().cuModuleEnumerateFunctions != nullptr ? symbols_of(module.get()) : std::vector{symbol}) {
    if (auto* function = function_in(module.get(), name))
      entries.push_back({std::move(name), parameters_of(function)});
  }
  return entries;
}

Code* Kernel::find(const ptx::Variant& variant, std::uint64_t threads) {
  const std::scoped_lock lock(mutex_);
  const auto found = code_.find(variant);
  if (found == code_.end()) return nullptr;
  for (auto& code : found->second) {
    if (image_.is_binary || threads <= code.most_threads) return &code;
  }
  return nullptr;
}

Code& Kernel::add(const ptx::Variant& variant, std::uint64_t threads) {
  Code code;
  if (image_.is_binary) {
    code.module = modules_.load(image_.text);
  } else {
    if (!rewriter_) rewriter_.emplace(image_, modules_.gpu().architecture());
    auto rewritten = rewriter_->rewrite(variant, threads);
    code.module = modules_.load(rewritten);
    code.inputs = std::move(rewritten.inputs);
    code.static_shared_bytes = model().shared_bytes;
  }
  code.function = modules_.function_in(code.module.get(), image_.is_binary ? image_.entry : rewrite::kEntry);
  if (code.function == nullptr)
    throw CompileError(
        fmt::format("The file has no code of '{}' for this GPU. Build it for all of them.", image_.name));
  code.most_threads = attribute_of(code.function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  code.most_dynamic_shared = attribute_of(code.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  const std::scoped_lock lock(mutex_);
  return code_[variant].emplace_back(std::move(code));
}

Code& Kernel::build(const ptx::Variant& variant, std::uint64_t threads) {
  if (auto* known = find(variant, threads)) return *known;
  if (!code_.contains(variant)) add(variant, 0);
  // Guards take registers, which may leave too few for a block that the kernel as written could have.
  auto* plain = find(variant, threads);
  return plain != nullptr ? *plain : add(variant, threads);
}

}  // namespace outspan::cuda
