#pragma once
#include "compile/kernel.hpp"

/// Which variables of a module are arrays, and what they are called.
namespace outspan {

/// Builds the kernel's program, and adds to its image a parameter for each variable that must be an array.
/// With `are_shared`, those are all that it uses, but for the compiler's own read-only data. Otherwise, what
/// it only reads can never change, and stays among its constants.
void build_with_variables(CompiledKernel& kernel, const ptx::Module& module, bool are_shared);

/// Whether the source declares it, in constant or global memory.
bool is_declared_data(const ptx::Variable& variable);

/// As C++ writes it: "ns::table", "zero<float>", "next()::count".
std::string variable_name(const std::string& symbol);

/// The same for one variable in every compilation of a source, although its symbol may not be.
std::string variable_identity(const ptx::Module& module, const ptx::Variable& variable);

}  // namespace outspan
