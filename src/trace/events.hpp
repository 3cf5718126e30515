#pragma once
#include <filesystem>
#include <functional>
#include <string>

namespace outspan::trace {

/// The keys of one event that a Timeline writes, each as its text. A missing one is empty.
struct EventText {
  std::string phase, name, category, process, thread, time, duration;
  struct Arguments {
    std::string name, track, kernel, launch, bytes, cap, format;
  } arguments;
};

/// Streams the whole events of a file in Chrome's JSON to `take`, and returns whether the file was complete.
/// Throws ArgumentError if it cannot be read, or if it is not JSON before its end.
bool read_events(const std::filesystem::path& path, const std::function<void(const EventText&)>& take);

}  // namespace outspan::trace
