#pragma once
#include <functional>

#include "ptx/program.hpp"

/// What can be known of each printf before it runs.
namespace outspan::ptx {

/// What a pointer points into.
struct Target {
  Space space = Space::Unknown;
  std::uint32_t parameter = 0;  ///< For Space::Argument.
};

/// Gives the prints their indices, in order, and returns how many there are.
std::size_t number_prints(Program& program);

/// Fills in Program::prints, and marks the stores that only pass them their arguments. The sites' spaces must
/// be known.
void describe_prints(Program& program, const std::vector<bool>& is_pointer,
                     const std::function<Target(ValueId)>& target_of);

}  // namespace outspan::ptx
