#include "compile/module.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/like_nvcc.hpp"
#include "compile/variables.hpp"

namespace outspan {

CompiledModule::CompiledModule(Source source) : source_(std::move(source)) {
  source_.text = with_plain_lines(source_.text);
  source_.shares_variables = true;
  const auto compilation = compile_like_nvcc(source_, {});
  if (!compilation.ptx) {
    throw CompileError(fmt::format("The module does not compile. Correct the source or the options:\n{}",
                                   trimmed(compilation.log)));
  }
  module_ = std::make_shared<ptx::Module>(ptx::parse(*compilation.ptx));
}

CompiledModule::Variable CompiledModule::variable(const std::string& name) const {
  std::vector<std::string> names;
  std::vector<const ptx::Variable*> meant;
  for (const auto& [symbol, variable] : module_->variables) {
    if (!is_declared_data(variable)) continue;
    auto own = variable_name(symbol);
    if (symbol == name || own == name) meant.push_back(&variable);
    if (!own.starts_with("cuda::") && !own.starts_with("thrust::")) names.push_back(std::move(own));
  }
  if (meant.size() == 1) return {module_, *meant.front()};

  // The compiler knows other spellings, and instantiates templates.
  if (const auto compilation = compile_like_nvcc(source_, {"&" + name}); compilation.ptx) {
    const auto module = std::make_shared<const ptx::Module>(ptx::parse(*compilation.ptx));
    const auto found = module->variables.find(compilation.symbols[0]);
    if (found != module->variables.end() && is_declared_data(found->second)) return {module, found->second};
  }
  throw CompileError(
      fmt::format("'{}' does not name one variable of the module. Variables found: {}. Give the name of a "
                  "__constant__ or __device__ variable, with its namespace.",
                  name, names.empty() ? "none" : joined(names, "; ")));
}

}  // namespace outspan
