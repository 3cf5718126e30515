#pragma once
#include "controller/arguments.hpp"
#include "controller/explanation.hpp"
#include "controller/launcher.hpp"

namespace outspan {

/// A compiled kernel in a context. Safe to use from any thread.
class Kernel {
public:
  using Builds = Launcher::Builds;

  /// Both throw CompileError, or ArgumentError for a bad file or a signature that contradicts the kernel.
  static Builds build(const Context& context, Source source, const std::string& name,
                      const std::optional<std::string>& signature);
  static Builds bind(Context& context, const std::filesystem::path& path, const std::string& name,
                     const std::optional<std::string>& signature);

  /// Unless it is given those of a module, it has variables of its own.
  Kernel(std::shared_ptr<Context> context, Builds builds, std::shared_ptr<Variables> variables = nullptr);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel();

  const CompiledKernel& compiled() const { return launcher_->builds().front(); }
  void launch(const Geometry& geometry, std::span<const Argument> arguments);
  /// Throws what `launch` would for these arguments.
  void check(const Geometry& geometry, std::span<const Argument> arguments);
  /// Runs no kernel, but may wait for an index array.
  Explanation explain(const Geometry& geometry, std::span<const Argument> arguments);

private:
  std::shared_ptr<Context> context_;
  std::shared_ptr<Variables> variables_;
  std::shared_ptr<Launcher> launcher_;
};

}  // namespace outspan
