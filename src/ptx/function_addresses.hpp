#pragma once
#include "ptx/module.hpp"

namespace outspan::ptx {

/// It depends on the name alone, so a pointer that one kernel stores is good in any other kernel of the
/// source. It lies in no array and no space, and it is even, as C++ needs to tell pointers to members apart.
std::uint64_t function_address(std::string_view name);

/// Replaces each of the `aliases` by the function that it stands for, and each address of a function, in an
/// operand or an initial value, by its number.
void link_functions(Module& module, const std::map<std::string, std::string, std::less<>>& aliases);

/// What `name` means in that scope of the function; null if the function does not declare it.
const Variable* declaration(const Function& function, std::uint32_t scope, const std::string& name);

}  // namespace outspan::ptx
