#pragma once
#include <functional>
#include <set>

#include "ptx/module.hpp"

/// The variables of a module. Each is either part of Program::constants, or an array of its own.
namespace outspan::ptx {

using Symbols = std::set<std::string, std::less<>>;

/// Gives the kernel `entry` one more parameter for each symbol, through which it then reaches that variable.
Module with_variables_as_parameters(Module module, const std::string& entry,
                                    const std::vector<std::string>& symbols);

/// Those of the added parameters that point to __constant__ variables.
std::vector<std::uint32_t> bank_parameters(const Module& module);

/// What a variable starts with; all later bytes are zero. `address_of` tells where another one lies.
/// Throws CompileError.
Bytes initial_bytes(const Module& module, const Variable& variable,
                    const std::function<std::uint64_t(const Variable&)>& address_of);

/// What all the code and data of a module do with the variables that it defines.
struct VariableUses {
  Symbols named;       ///< By an instruction or an initial value.
  Symbols referenced;  ///< By an initial value.
  Symbols leaked;      ///< A function stores their address, or passes it on.
  Symbols published;   ///< A function stores their address straight into global memory.
};
VariableUses variable_uses(const Module& module);

}  // namespace outspan::ptx
