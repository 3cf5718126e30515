#include "trace/recording.hpp"

#include <fmt/format.h>

#include <cmath>
#include <tuple>
#include <unordered_map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "trace/events.hpp"
#include "trace/format.hpp"

namespace outspan::trace {
namespace {

using std::chrono::nanoseconds;

/// Puts "device 2" before "device 10": names compare by what precedes their first digit, then by length.
auto natural_order(std::string_view name) {
  return std::tuple(name.substr(0, name.find_first_of("0123456789")), name.size(), name);
}

class Builder {
public:
  explicit Builder(const std::filesystem::path& path) : path_(path.string()) {}

  void take(const EventText& event) {
    if (events_++ == 0) {
      check_marker(event);
    } else if (event.phase == "X") {
      take_span(event);
    } else if (event.phase == "C") {
      take_level(event);
    } else if (event.phase == "M" && event.name == "process_name") {
      recording_.processes[process_of(event)] = event.arguments.name;
    } else if (event.phase == "M" && event.name == "thread_name") {
      lanes_[{process_of(event), count(event.thread, "tid")}] =
          &tracks_[{process_of(event), event.arguments.track}];
    } else {
      reject("is of an unknown kind");
    }
  }

  Recording finish(bool is_complete) {
    if (events_ == 0) reject_as_foreign();
    recording_.is_cut_short = !is_complete;
    for (auto& [key, track] : tracks_) {
      if (track.spans.empty()) continue;
      std::ranges::stable_sort(track.spans, {}, &Work::begin);
      recording_.tracks.push_back(named(std::move(track), key));
    }
    for (auto& [key, gauge] : gauges_) {
      std::ranges::stable_sort(gauge.levels, {}, &Gauge::Level::time);
      recording_.gauges.push_back(named(std::move(gauge), key));
    }
    std::ranges::sort(recording_.tracks, {}, [](const Track& track) {
      const bool is_apart_from_devices = track.name.find("device") == std::string::npos;
      return std::tuple(track.process, track.resource, is_apart_from_devices, natural_order(track.name));
    });
    std::ranges::sort(recording_.gauges, {},
                      [](const Gauge& gauge) { return std::pair(gauge.process, natural_order(gauge.name)); });
    return std::move(recording_);
  }

private:
  using Key = std::pair<std::uint32_t, std::string>;

  template <class Row>
  Row named(Row row, const Key& key) {
    std::tie(row.process, row.name) = key;
    recording_.processes.try_emplace(row.process, fmt::format("process {}", row.process));
    return row;
  }

  void check_marker(const EventText& event) const {
    if (event.phase != "M" || event.name != kMarker) reject_as_foreign();
    if (parse_count(event.arguments.format) == kFormat) return;
    throw ArgumentError(
        fmt::format("The trace '{}' is from another version of Outspan. Make the report with that version, "
                    "or trace again.",
                    path_));
  }

  void take_span(const EventText& event) {
    const auto lane = lanes_.find({process_of(event), count(event.thread, "tid")});
    if (lane == lanes_.end()) reject("is on a track that has no name");
    const auto category = std::ranges::find(kCategories, event.category) - kCategories.begin();
    if (category == std::ssize(kCategories)) reject("has no valid 'cat'");
    auto& track = *lane->second;
    track.resource = static_cast<Resource>(category);
    Work work{.begin = time(event.time, "ts"),
              .bytes = count(event.arguments.bytes, "bytes"),
              .name = place_of(event.name)};
    work.end = work.begin + time(event.duration, "dur");
    if (!event.arguments.kernel.empty()) {
      work.kernel = place_of(event.arguments.kernel);
      work.launch = count(event.arguments.launch, "launch");
    } else if (track.resource == Resource::Device) {
      work.kernel = work.name;
    }
    track.spans.push_back(work);
    recording_.length = std::max(recording_.length, work.end);
  }

  void take_level(const EventText& event) {
    auto& gauge = gauges_[{process_of(event), event.name}];
    const Gauge::Level level{time(event.time, "ts"), count(event.arguments.bytes, "bytes")};
    gauge.levels.push_back(level);
    gauge.peak = std::max(gauge.peak, level.bytes);
    gauge.cap = event.arguments.cap.empty() ? kUnlimited : count(event.arguments.cap, "cap");
    recording_.length = std::max(recording_.length, level.time);
  }

  std::uint32_t place_of(const std::string& name) {
    const auto [entry, is_new] = places_.try_emplace(name, recording_.names.size());
    if (is_new) recording_.names.push_back(name);
    return entry->second;
  }

  std::uint64_t count(const std::string& text, std::string_view key, std::uint64_t most = kUnlimited) const {
    const auto value = parse_count(text);
    if (!value || *value > most) reject(fmt::format("has no valid '{}'", key));
    return *value;
  }

  std::uint32_t process_of(const EventText& event) const {
    return count(event.process, "pid", std::numeric_limits<std::uint32_t>::max());
  }

  nanoseconds time(const std::string& text, std::string_view key) const {
    constexpr double kMostMicroseconds = 1e14;  // Three years.
    const auto value = parse_real(text);
    if (!value || *value < 0 || *value > kMostMicroseconds) reject(fmt::format("has no valid '{}'", key));
    return nanoseconds(std::llround(*value * 1000));
  }

  [[noreturn]] void reject(std::string_view fault) const {
    throw ArgumentError(fmt::format("The trace '{}' is damaged: event {} {}. Trace the program again.", path_,
                                    events_, fault));
  }

  [[noreturn]] void reject_as_foreign() const {
    throw ArgumentError(
        fmt::format("'{}' is not a trace from Outspan. Run the program with the option trace or the variable "
                    "OUTSPAN_TRACE "
                    "set to a file, and give that file.",
                    path_));
  }

  std::string path_;
  Recording recording_;
  std::uint64_t events_ = 0;
  std::unordered_map<std::string, std::uint32_t> places_{{"", Recording::kProgram}};
  std::map<Key, Track> tracks_;
  std::map<Key, Gauge> gauges_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, Track*> lanes_;  ///< By process and thread.
};

}  // namespace

Recording read_recording(const std::filesystem::path& path) {
  Builder builder(path);
  return builder.finish(read_events(path, [&](const EventText& event) { builder.take(event); }));
}

}  // namespace outspan::trace
