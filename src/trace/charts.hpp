#pragma once
#include "trace/totals.hpp"

/// The report's pictures, as inline SVG whose size does not grow with the number of events. The page styles
/// their classes.
namespace outspan::trace {

/// The longest kernels have the classes "c0" and up. The rest share the next one; the program has the last.
inline constexpr std::size_t kOwnColours = 6, kOthersColour = kOwnColours, kProgramColour = kOwnColours + 1;

/// The colour of `totals.kernels[rank]`.
std::size_t colour_of(const Totals& totals, std::size_t rank);

/// A row for each track, or for the busiest of very many.
std::string timeline_chart(const Recording& recording, const Totals& totals);

/// A row for each gauge, or for the fullest of very many, on the timeline's scale.
std::string memory_chart(const Recording& recording);

}  // namespace outspan::trace
