#pragma once
#include "trace/totals.hpp"

namespace outspan::trace {

/// What limited a run, in plain text. In the cure, backquotes surround the names of options and calls.
struct Verdict {
  std::string headline, evidence, cure;
};

/// Blames the busiest track, or the program if all tracks were idle for longer than that one was busy.
Verdict judge(const Recording& recording, const Totals& totals);

}  // namespace outspan::trace
