#pragma once
#include <memory>

#include "compile/nvrtc.hpp"
#include "ptx/module.hpp"

namespace outspan {

/// A source that compiles, and its variables. Each kernel is compiled on its own, when it is named.
class CompiledModule {
public:
  struct Variable {
    std::shared_ptr<const ptx::Module> module;
    const ptx::Variable& definition;
  };

  /// Both throw CompileError.
  explicit CompiledModule(Source source);
  /// `name` may be plain, `ns::v`, `v<float>`, or `f()::v` for a static variable of a function.
  Variable variable(const std::string& name) const;

  const Source& source() const { return source_; }

private:
  Source source_;
  std::shared_ptr<const ptx::Module> module_;
};

}  // namespace outspan
