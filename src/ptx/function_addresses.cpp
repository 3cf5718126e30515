#include "ptx/function_addresses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace outspan::ptx {
namespace {

class Linker {
public:
  Linker(Module& module, const std::map<std::string, std::string, std::less<>>& aliases)
      : module_(module), aliases_(aliases) {}

  void link(Variable& variable) {
    std::erase_if(variable.references, [&](const Variable::Reference& reference) {
      auto* function = find(reference.name);
      if (function == nullptr || reference.at + sizeof(std::uint64_t) > variable.initial.size()) return false;
      const std::uint64_t address = take_address(*function) + reference.offset;
      std::memcpy(&variable.initial[reference.at], &address, sizeof address);
      return true;
    });
  }

  void link(Function& user) {
    for (auto& instruction : user.instructions) {
      if (instruction.opcode != "call" && instruction.opcode != "mov") continue;
      for (auto& operand : instruction.operands) {
        auto* function = operand.kind == Operand::Kind::Name ? find(operand.name) : nullptr;
        if (function == nullptr || declaration(user, instruction.scope, operand.name) != nullptr) continue;
        if (instruction.opcode == "call") {
          operand.name = function->name;
        } else {
          operand = {.kind = Operand::Kind::Integer, .value = take_address(*function) + operand.value};
        }
      }
    }
  }

private:
  Function* find(const std::string& name) {
    const auto alias = aliases_.find(name);
    const auto found = module_.functions.find(alias == aliases_.end() ? name : alias->second);
    return found == module_.functions.end() ? nullptr : &found->second;
  }

  std::uint64_t take_address(Function& function) {
    function.is_address_taken = true;
    const auto [entry, is_new] = owners_.try_emplace(function_address(function.name), &function);
    if (entry->second != &function) {
      throw CompileError(fmt::format("The functions '{}' and '{}' get the same address. Rename one of them.",
                                     entry->second->name, function.name));
    }
    return entry->first;
  }

  Module& module_;
  const std::map<std::string, std::string, std::less<>>& aliases_;
  std::map<std::uint64_t, const Function*> owners_;
};

}  // namespace

std::uint64_t function_address(std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const unsigned char letter : name) hash = (hash ^ letter) * 0x100000001b3;
  constexpr std::uint64_t kFirst = std::uint64_t{1} << (kArrayAddressBits - 2);
  return kFirst + (hash ^ hash >> 32) * 2 % kFirst;
}

void link_functions(Module& module, const std::map<std::string, std::string, std::less<>>& aliases) {
  Linker linker(module, aliases);
  for (auto& [name, variable] : module.variables) linker.link(variable);
  for (auto& [name, function] : module.functions) {
    linker.link(function);
    for (auto& scope : function.scopes) {
      for (auto& [own_name, variable] : scope.variables) linker.link(variable);
    }
  }
}

const Variable* declaration(const Function& function, std::uint32_t scope, const std::string& name) {
  const auto family = name.substr(0, name.find_last_not_of("0123456789") + 1) + "<>";
  for (;; scope = function.scopes[scope].parent) {
    const auto& variables = function.scopes[scope].variables;
    if (const auto found = variables.find(name); found != variables.end()) return &found->second;
    if (const auto found = variables.find(family); found != variables.end()) return &found->second;
    if (scope == 0) break;
  }
  for (const auto* list : {&function.parameters, &function.results}) {
    if (const auto found = std::ranges::find(*list, name, &Variable::name); found != list->end())
      return &*found;
  }
  return nullptr;
}

}  // namespace outspan::ptx
