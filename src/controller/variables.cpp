#include "controller/variables.hpp"

#include <fmt/format.h>

#include <cstring>

#include "compile/variables.hpp"

namespace outspan {

Array Variables::array_for(const ptx::Module& module, const ptx::Variable& variable) {
  const std::scoped_lock lock(mutex_);
  // Initial values may point to other variables. The new arrays are kept only once all have theirs.
  Arrays added;
  std::vector<std::pair<const ptx::Variable*, Array>> unwritten;
  const auto find = [&](const ptx::Variable& wanted) {
    const auto identity = variable_identity(module, wanted);
    auto& arrays = arrays_.contains(identity) ? arrays_ : added;
    if (!arrays.contains(identity)) {
      unwritten.emplace_back(&wanted, Array::variable(context_, wanted.bytes));
      arrays.emplace(identity, unwritten.back().second);
    }
    if (arrays.at(identity).view().bytes() == wanted.bytes) return arrays.at(identity);
    throw CompileError(fmt::format(
        "The variable '{}' has changed its size since the module was built. Build the module again.",
        variable_name(wanted.name)));
  };
  auto result = find(variable);
  while (!unwritten.empty()) {
    const auto [definition, array] = unwritten.back();
    unwritten.pop_back();
    const auto bytes =
        initial_bytes(module, *definition, [&](const ptx::Variable& target) { return find(target).base(); });
    if (!bytes.empty()) array.with(View::dense({}, {bytes.size()})).write(std::as_bytes(std::span(bytes)));
  }
  arrays_.merge(added);
  return result;
}

VariableArguments::VariableArguments(const CompiledKernel& build, Variables& variables)
    : program_(build.program) {
  const auto& symbols = build.image.variables;
  if (symbols.empty()) return;
  const auto module = ptx::parse(build.image.text);
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    if (!build.needs_variable[i]) continue;
    const auto array = variables.array_for(module, module.variables.at(symbols[i]));
    arrays_.push_back({static_cast<std::uint32_t>(build.parameters.size() + i),
                       array.id(),
                       array.base(),
                       {0, array.view().bytes()}});
  }
}

Launch VariableArguments::added_to(Launch launch) const {
  launch.parameters.resize(program_.parameter_bytes);
  for (const auto& array : arrays_) {
    std::memcpy(&launch.parameters[program_.parameters[array.parameter].offset], &array.base,
                sizeof array.base);
    launch.arrays.push_back(array);
  }
  return launch;
}

}  // namespace outspan
