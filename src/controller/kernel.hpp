#pragma once
#include "controller/arguments.hpp"
#include "controller/cut_cache.hpp"
#include "controller/explanation.hpp"

namespace outspan {

/// A compiled kernel in a context. Safe to use from any thread.
class Kernel {
public:
  /// Throws CompileError, or ArgumentError for a signature that contradicts the kernel.
  Kernel(std::shared_ptr<Context> context, const Source& source, const std::string& name,
         const std::optional<std::string>& signature);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() { context_->drop_kernel(id_); }

  void launch(const Geometry& geometry, std::span<const Argument> arguments);
  /// Runs nothing.
  Explanation explain(const Geometry& geometry, std::span<const Argument> arguments);

private:
  std::shared_ptr<Context> context_;
  CompiledKernel compiled_;
  CutCache cuts_;
  KernelId id_{};
};

}  // namespace outspan
