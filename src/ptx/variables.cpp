#include "ptx/variables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace outspan::ptx {
namespace {

bool is_defined_data(const Module& module, std::string_view name) {
  const auto found = module.variables.find(name);
  return found != module.variables.end() && !found->second.is_extern &&
         (found->second.space == "global" || found->second.space == "const");
}

std::vector<std::string_view> names_in(const Operand& operand) {
  if (operand.kind != Operand::Kind::List) return {operand.name};
  std::vector<std::string_view> names;
  for (const auto& item : operand.items) names.emplace_back(item.name);
  return names;
}

/// Where the values of one function's names go, whatever the order of its instructions.
class Flow {
public:
  explicit Flow(const Function& function) {
    for (const auto& instruction : function.instructions) add(instruction);
  }

  const std::set<std::string_view>& names() const { return names_; }

  void follow(std::string_view variable, VariableUses& uses) const {
    std::set seen{variable};
    for (std::vector pending{variable}; !pending.empty();) {
      const auto name = pending.back();
      pending.pop_back();
      if (stored_.contains(name)) uses.leaked.emplace(variable);
      if (published_.contains(name)) uses.published.emplace(variable);
      for (auto [edge, end] = targets_.equal_range(name); edge != end; ++edge) {
        if (seen.insert(edge->second).second) pending.push_back(edge->second);
      }
    }
  }

private:
  void add(const Instruction& instruction) {
    const auto& opcode = instruction.opcode;
    const auto& operands = instruction.operands;
    const bool stores = opcode == "st" || opcode == "atom";
    for (std::size_t i = 0; i < operands.size(); ++i) {
      for (const auto name : names_in(operands[i])) {
        if (name.empty()) continue;
        names_.insert(name);
        if (i == 0 || operands[i].kind == Operand::Kind::Address || opcode == "setp") continue;
        if (stores) stored_.insert(name);
        if (stores && instruction.has("global")) published_.insert(name);
        if (stores) continue;
        for (const auto target : names_in(operands[0])) targets_.emplace(name, target);
      }
    }
  }

  std::set<std::string_view> names_, stored_, published_;
  std::multimap<std::string_view, std::string_view> targets_;
};

}  // namespace

Module with_variables_as_parameters(Module module, const std::string& entry,
                                    const std::vector<std::string>& symbols) {
  for (const auto& symbol : symbols) {
    auto& parameters = module.functions.at(entry).parameters;
    module.variables.at(symbol).parameter = static_cast<std::uint32_t>(parameters.size());
    // No word of PTX is spelt like this name.
    parameters.push_back(
        {.name = "& " + symbol, .space = "param", .type = {'u', 64}, .bytes = 8, .alignment = 8});
  }
  return module;
}

std::vector<std::uint32_t> bank_parameters(const Module& module) {
  std::vector<std::uint32_t> parameters;
  for (const auto& [symbol, variable] : module.variables) {
    if (variable.parameter && variable.space == "const") parameters.push_back(*variable.parameter);
  }
  return parameters;
}

Bytes initial_bytes(const Module& module, const Variable& variable,
                    const std::function<std::uint64_t(const Variable&)>& address_of) {
  const auto refuse = [&](const std::string& what) {
    return CompileError(
        fmt::format("The initial value of '{}' holds {}, which Outspan cannot run. Rewrite it without that.",
                    variable.name, what));
  };
  auto bytes = variable.initial;
  for (const auto& reference : variable.references) {
    if (!is_defined_data(module, reference.name))
      throw refuse(fmt::format("the address of '{}' of another module", reference.name));
    const std::uint64_t address = address_of(module.variables.at(reference.name)) + reference.offset;
    if (reference.at + sizeof address > variable.bytes) throw refuse("a part of an address");
    bytes.resize(std::max<std::size_t>(bytes.size(), reference.at + sizeof address));
    std::memcpy(&bytes[reference.at], &address, sizeof address);
  }
  return bytes;
}

VariableUses variable_uses(const Module& module) {
  VariableUses uses;
  if (module.variables.empty()) return uses;
  for (const auto& [symbol, variable] : module.variables) {
    for (const auto& reference : variable.references) {
      if (is_defined_data(module, reference.name)) uses.referenced.insert(reference.name);
    }
  }
  uses.named = uses.referenced;
  for (const auto& [symbol, function] : module.functions) {
    const Flow flow(function);
    for (const auto name : flow.names()) {
      if (!is_defined_data(module, name)) continue;
      uses.named.emplace(name);
      flow.follow(name, uses);
    }
  }
  return uses;
}

}  // namespace outspan::ptx
