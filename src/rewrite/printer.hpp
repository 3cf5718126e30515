#pragma once
#include "rewrite/accesses.hpp"

namespace outspan::rewrite {

/// Prints a native program whose accesses have been rebased.
void print_body(Listing& listing, const ptx::Program& program, const Knowledge& known);

}  // namespace outspan::rewrite
