#pragma once
#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/posix.hpp"

namespace outspan::trace {

enum class Resource : std::uint8_t { Device, Link, Disk, Host };

/// One stretch of work. Times count from the context's start.
struct Span {
  std::uint32_t process = 0;
  Resource resource = Resource::Device;
  std::string_view track;  ///< "device 0", "to device 0", "spill". A track has one resource.
  std::string_view name;   ///< On a device the kernel's name, and elsewhere "upload", "restore" and so on.
  std::chrono::nanoseconds begin{}, end{};
  std::uint64_t bytes = 0;
  std::string_view kernel;  ///< On whose behalf. Empty for the program's own reads, writes and saves.
  std::uint64_t launch = 0;
};

/// Streams a trace in the JSON of Chrome and Perfetto, in memory that does not grow with the run.
/// Only the constructor throws: a later failure to write warns once, and ends the trace there.
/// Not thread safe. A forked process's copy writes nothing.
class Timeline {
public:
  /// Replaces the file. Throws ArgumentError.
  explicit Timeline(const std::filesystem::path& path);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  void name_process(std::uint32_t process, std::string_view name);
  /// Spans may overlap, and come in any order; those in order of their ends take the fewest lanes.
  /// A time before the start counts as the start, and an end before its beginning as the beginning.
  void add(const Span& span);
  /// From `time` on, the memory `name` holds `bytes`. `cap` may be kUnlimited.
  void level(std::uint32_t process, std::string_view name, std::chrono::nanoseconds time, std::uint64_t bytes,
             std::uint64_t cap);
  /// Afterwards the file is complete JSON, and holds every event so far.
  void flush() noexcept;

private:
  /// A thread of the trace, on which no spans overlap.
  struct Lane {
    std::uint64_t thread = 0;
    std::chrono::nanoseconds end{};
  };
  using Tracks = std::map<std::string, std::vector<Lane>, std::less<>>;

  Lane& free_lane(const Span& span, std::chrono::nanoseconds begin);
  void flush_if_due(std::chrono::nanoseconds now);
  bool write_pending();

  std::filesystem::path path_;
  FileDescriptor file_;  ///< None once writing has failed.
  pid_t owner_;
  std::string pending_;
  std::uint64_t written_ = 0;  ///< Where the closing brackets start.
  std::chrono::nanoseconds flushed_at_{};
  std::map<std::uint32_t, Tracks> tracks_;
  std::uint64_t lanes_ = 0;
};

}  // namespace outspan::trace
