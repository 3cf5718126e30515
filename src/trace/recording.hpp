#pragma once
#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/launch.hpp"
#include "trace/timeline.hpp"

namespace outspan::trace {

/// A span of a trace that has been read.
struct Work {
  std::chrono::nanoseconds begin{}, end{};
  std::uint64_t bytes = 0, launch = 0;
  std::uint32_t name = 0, kernel = 0;  ///< Places in `Recording::names`.
};

/// All the lanes of one device, link or disk.
struct Track {
  std::uint32_t process = 0;
  Resource resource = Resource::Device;
  std::string name;
  std::vector<Work> spans;  ///< In order of their beginnings; at least one.
};

/// One memory over time.
struct Gauge {
  struct Level {
    std::chrono::nanoseconds time{};
    std::uint64_t bytes = 0;
  };
  std::uint32_t process = 0;
  std::string name;
  std::vector<Level> levels;  ///< In order of time; at least one.
  std::uint64_t peak = 0;
  std::uint64_t cap = kUnlimited;  ///< The last one that was recorded.
};

/// What a Timeline wrote.
struct Recording {
  /// The `Work::kernel` of the program's own reads, writes and saves. Its name is empty.
  static constexpr std::uint32_t kProgram = 0;

  std::vector<std::string> names{""};
  std::map<std::uint32_t, std::string> processes;  ///< Names every process that has a track or a gauge.
  std::vector<Track> tracks;                       ///< By process, then resource; devices' links lead.
  std::vector<Gauge> gauges;                       ///< By process, then name.
  std::chrono::nanoseconds length{};               ///< From the context's start to the last event.
  bool is_cut_short = false;                       ///< The file ended in the middle.
};

/// Reads a Timeline's file, or as much of one as a killed process left. Throws ArgumentError.
Recording read_recording(const std::filesystem::path& path);

/// Calls `visit(span, begin, end)` with the part of each span that no earlier one covers, in order of time.
template <class Visit>
void for_busy_time(const std::vector<Work>& spans, Visit visit) {
  std::chrono::nanoseconds covered{};
  for (const auto& span : spans) {
    const auto begin = std::max(span.begin, covered);
    covered = std::max(span.end, covered);
    visit(span, begin, covered);
  }
}

}  // namespace outspan::trace
