#pragma once
#include "ptx/program.hpp"

/// A span is a range of trips of a kernel's outer loop, run as a launch of its own. The code before the
/// loop runs again for each span, and the loop's counters start at the span's first trip. Each
/// thread still prints what it would in the whole launch, once.
namespace outspan::ptx {

struct SpanLoop {
  LoopId loop = kNoLoop;
  std::string obstacle;  ///< When there is no loop: why not, as a clause.
};

/// The loop that holds all of the kernel's effects and hands nothing but counters from trip to trip.
/// Whether a given launch may be cut there also depends on its arguments: see Footprints.
SpanLoop find_span_loop(const Program& program);

/// The program that runs only the trips [Special::FirstTrip, Special::EndTrip) of its span loop, if it
/// has one. Sites keep their ids.
Program with_spans(Program program);
/// The same for a native program, given its model's loop.
Program with_spans(Program program, LoopId loop);

}  // namespace outspan::ptx
