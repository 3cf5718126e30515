#pragma once
#include <list>
#include <map>
#include <mutex>

#include "base/device_info.hpp"
#include "device/cuda/gpu.hpp"
#include "rewrite/rewrite.hpp"

namespace outspan::cuda {

using Module = std::shared_ptr<CUmod_st>;

/// Loads modules into one GPU. Loading and unloading both wait for the kernels that are running, so a module
/// that is no longer needed stays until the next one is loaded. Safe to use from any thread.
class Modules {
public:
  explicit Modules(Gpu& gpu) : gpu_(gpu) {}

  const Gpu& gpu() const { return gpu_; }
  /// Both throw Error for code that the driver refuses or has no room for, and DriverError if the GPU has
  /// failed.
  Module load(const std::string& binary);
  Module load(const rewrite::Rewritten& code);
  /// Null if there is none. Throws likewise.
  CUfunction function_in(CUmodule module, const std::string& symbol);

  /// See Device::inspect.
  std::vector<BinaryEntry> inspect(const std::string& binary, const std::string& symbol);

private:
  Module load_by(const std::function<CUmodule()>& loader, std::string_view cure);

  Gpu& gpu_;
  std::mutex mutex_;
  std::vector<CUmodule> retired_;
};

/// A function that is ready to be launched.
struct Code {
  Module module;
  CUfunction function = nullptr;
  std::vector<rewrite::Input> inputs;
  std::uint64_t most_threads = 0;
  std::uint32_t static_shared_bytes = 0;  ///< Of the kernel as written, which here are dynamic too.
  std::uint32_t most_dynamic_shared = 0;  ///< So far; a launch may raise it.
};

/// A kernel on one GPU, and its code for each variant met so far.
class Kernel {
public:
  Kernel(Modules& modules, ptx::Image image) : modules_(modules), image_(std::move(image)) {}

  const ptx::Image& image() const { return image_; }
  /// Only once code has been built from PTX.
  const ptx::Program& model() const { return rewriter_->model(); }

  /// Null if there is none yet for blocks of this many threads. Safe to call from any thread.
  Code* find(const ptx::Variant& variant, std::uint64_t threads);
  /// Finds it, or else makes it. One thread calls this, in the GPU's context. Throws as Modules::load does.
  Code& build(const ptx::Variant& variant, std::uint64_t threads);

private:
  Code& add(const ptx::Variant& variant, std::uint64_t threads);

  Modules& modules_;
  ptx::Image image_;
  std::optional<rewrite::Rewriter> rewriter_;
  std::mutex mutex_;
  std::map<ptx::Variant, std::list<Code>> code_;
};

}  // namespace outspan::cuda
