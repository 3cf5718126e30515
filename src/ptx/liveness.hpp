#pragma once
#include "ptx/draft.hpp"

namespace outspan::ptx {

/// What one instruction does with registers, and where it leads.
struct RegisterUse {
  std::vector<Register> reads, overwrites;
  std::vector<std::size_t> successors;
  bool is_call = false;
};

/// For each call, by its index: the registers whose values from before it may be read after it, in order.
std::map<std::size_t, std::vector<Register>> live_across_calls(const std::vector<RegisterUse>& instructions);

}  // namespace outspan::ptx
