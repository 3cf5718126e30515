#pragma once
#include "compile/kernel.hpp"
#include "controller/array.hpp"

namespace outspan {

/// The arrays that hold the variables of one module, in all compilations of its source. Each is made, with
/// its initial value, when it is first asked for. Safe to use from any thread.
class Variables {
public:
  explicit Variables(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  /// Its bytes. Throws CompileError for an initial value that cannot be had.
  Array array_for(const ptx::Module& module, const ptx::Variable& variable);

private:
  using Arrays = std::map<std::string, Array>;  // by identity

  std::shared_ptr<Context> context_;
  std::mutex mutex_;
  Arrays arrays_;
};

/// What one build of a kernel takes beyond its own arguments. `build` must outlive it.
class VariableArguments {
public:
  VariableArguments(const CompiledKernel& build, Variables& variables);

  Launch added_to(Launch launch) const;

private:
  const ptx::Program& program_;
  std::vector<ArrayArgument> arrays_;
};

}  // namespace outspan
