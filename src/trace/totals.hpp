#pragma once
#include "trace/recording.hpp"

namespace outspan::trace {

/// What one kernel cost, or the program's own reads, writes and saves.
struct KernelTotals {
  std::uint32_t kernel = Recording::kProgram;  ///< As all names here, a place in `Recording::names`.
  std::uint64_t launches = 0, pieces = 0;
  std::chrono::nanoseconds time{};               ///< Its pieces', summed over all devices.
  std::map<std::uint32_t, std::uint64_t> bytes;  ///< By the name of the transfer.
};

struct TrackTotals {
  std::chrono::nanoseconds busy{};  ///< Overlaps count once.
  std::uint64_t bytes = 0;
  std::uint32_t main_name = 0;  ///< Of the spans that took most of that time.
};

struct Totals {
  std::vector<TrackTotals> tracks;       ///< One for each of the recording's.
  std::vector<KernelTotals> kernels;     ///< The longest first, and the program last.
  std::vector<std::uint32_t> transfers;  ///< The names under which bytes moved: links', disks', then hosts'.
  std::chrono::nanoseconds idle{};       ///< While no track was busy.
};

Totals add_up(const Recording& recording);

}  // namespace outspan::trace
