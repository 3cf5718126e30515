#pragma once
#include "rewrite/accesses.hpp"

namespace outspan::rewrite {

/// An Op::Print, with its operands in registers.
struct PrintCall {
  std::uint32_t index = 0;
  std::string format, arguments, is_due;
  bool needs_result = false;
};

/// Prints the code that appends a PrintRecord to the log. Returns the register of the result, if it is
/// needed.
std::string record_print(Listing& listing, AccessPrinter& accesses, const ptx::Program& model,
                         const PrintCall& call);

}  // namespace outspan::rewrite
