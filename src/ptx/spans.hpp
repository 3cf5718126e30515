#pragma once
#include "ptx/program.hpp"

/// A span is a range of trips of a kernel's outer loop, run as a launch of its own. The code before the
/// loop runs again for each span, and the loop's counters start at the span's first trip. Each
/// thread still prints what it would in the whole launch, once.
namespace outspan::ptx {

/// The loop that holds all of the kernel's effects and hands nothing but counters from trip to trip. For
/// others, see carry.hpp.
/// Whether a given launch may be cut there also depends on its arguments: see Footprints.
LoopId find_span_loop(const Program& program);

/// The program that runs only the trips [Special::FirstTrip, Special::EndTrip) of its span loop, if it
/// has one. Sites keep their ids.
Program with_spans(Program program);
/// The same for a native program, given its model's loop.
Program with_spans(Program program, LoopId loop);

// Parts of that rewrite, which `resumable` shares.

/// A predicate that every block can use.
ValueId test_for_first_span(Program& program);
/// Starts these phis of the header at the span's first trip, and leaves the loop after its last.
void confine_to_span(Program& program, const Loop& loop, const std::vector<ValueId>& counters);

}  // namespace outspan::ptx
