#pragma once
#include "compile/module.hpp"
#include "controller/kernel.hpp"

namespace outspan {

/// A source in a context, whose kernels share their variables. Safe to use from any thread.
class Module {
public:
  /// Throws CompileError.
  Module(std::shared_ptr<Context> context, Source source);

  /// These three make a Kernel. The first throws as Kernel::build does.
  Kernel::Builds builds_of(const std::string& name, const std::optional<std::string>& signature) const;
  const std::shared_ptr<Context>& context() const { return context_; }
  const std::shared_ptr<Variables>& variables() const { return variables_; }

  /// A view of one dimension. Throws CompileError for the name, and ArgumentError for the dtype.
  Array variable(const std::string& name, const Dtype& dtype) const;

private:
  std::shared_ptr<Context> context_;
  CompiledModule compiled_;
  std::shared_ptr<Variables> variables_;
};

}  // namespace outspan
