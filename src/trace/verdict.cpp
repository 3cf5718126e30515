#include "trace/verdict.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "trace/wording.hpp"

namespace outspan::trace {
namespace {

/// A track that is busy for less of the run spent much of it waiting for others.
constexpr double kClearShare = 0.5;

struct Cause {
  std::string_view subject, cure;
};

/// Whether the trace shows that no device of that process came near its cap.
bool had_device_memory_to_spare(const Recording& recording, std::uint32_t process) {
  bool is_known = false;
  for (const auto& gauge : recording.gauges) {
    if (gauge.process != process || !gauge.name.starts_with("device")) continue;
    if (gauge.peak >= gauge.cap / 2) return false;
    is_known = true;
  }
  return is_known;
}

Cause cause_on_link(const Recording& recording, const Track& track, std::string_view work) {
  if (work == "deliver") {
    return {"transfers to the program",
            "Read back less, or less often: reduce results in a kernel, or `save` them to a file."};
  }
  if (work != "upload" && work != "download") {
    return {"transfers between processes",
            "Keep each array's partition the same from launch to launch, as `policy=\"auto\"` does, `load` "
            "from a "
            "file that the workers see too, or use fewer workers or a faster network."};
  }
  return {"transfers between host and device",
          had_device_memory_to_spare(recording, track.process)
              ? "The device had memory to spare, so do more with the data while it is there: read and write "
                "arrays from the program less often."
              : "Raise `device_memory`, or queue several launches before you wait, so that each piece goes "
                "through all of them while it is on the device."};
}

Cause cause_on(const Recording& recording, const Track& track, std::string_view work) {
  if (track.resource == Resource::Device)
    return {"the kernels",
            "Moving data is not the limit. Make that kernel faster, or add devices or workers."};
  if (track.resource == Resource::Link) return cause_on_link(recording, track, work);
  if (track.resource == Resource::Host)
    return {"work in host memory", "Fill and copy arrays less often: reuse them, or swap them instead."};
  if (work == "spill" || work == "restore") {
    return {"spilling to disk",
            "Raise `host_memory`, add workers on other machines, or put `spill_dir` on a faster disk. Queue "
            "several launches before you wait, so that they share one pass over the data."};
  }
  return {"reading and writing files",
          "Put the files on a faster disk, or queue several launches before you wait, so that they share one "
          "pass over the file. If a file is read more than once, raise `host_memory`."};
}

std::string describe(const Recording& recording, const Track& track, const TrackTotals& totals) {
  auto text = fmt::format("“{}” of {} was busy for {} of the run’s {}", track.name,
                          recording.processes.at(track.process), format_share(totals.busy, recording.length),
                          format_time(recording.length));
  if (track.resource == Resource::Device)
    return text + fmt::format(", most of all with {}.", shortened(recording.names[totals.main_name], 80));
  const double seconds = std::chrono::duration<double>(totals.busy).count();
  if (totals.bytes == 0 || seconds == 0) return text + '.';
  const double rate = std::min(static_cast<double>(totals.bytes) / seconds, 0x1p63);
  return text + fmt::format(", and moved {} at {}/s.", format_bytes(totals.bytes),
                            format_bytes(static_cast<std::uint64_t>(rate)));
}

}  // namespace

Verdict judge(const Recording& recording, const Totals& totals) {
  if (recording.tracks.empty()) {
    return {"Nothing ran", "The trace holds no kernel and no transfer.",
            "Trace a context that launches a kernel, and let the program close it or end."};
  }
  const auto busiest = std::ranges::max_element(totals.tracks, {}, &TrackTotals::busy);
  if (totals.idle > busiest->busy) {
    return {"Limited by the program itself",
            fmt::format(
                "No device, link or disk had work for {} of the run’s {}. That time went to the program’s "
                "own code, and to starting workers, compiling and planning.",
                format_share(totals.idle, recording.length), format_time(recording.length)),
            "Queue launches without waiting or reading an array after each, give each launch more work, or "
            "profile the program’s own code."};
  }
  const auto& track = recording.tracks[busiest - totals.tracks.begin()];
  const auto cause = cause_on(recording, track, recording.names[busiest->main_name]);
  const auto evidence = describe(recording, track, *busiest);
  if (share_of(busiest->busy, recording.length) >= kClearShare)
    return {fmt::format("Limited by {}", cause.subject), evidence, std::string(cause.cure)};
  return {fmt::format("No single limit; the largest is {}", cause.subject),
          evidence + " Nothing else was busier, so the parts of the run mostly took turns.",
          track.resource == Resource::Device
              ? "Queue several launches before you wait, so that transfers and other devices work meanwhile."
              : std::string(cause.cure)};
}

}  // namespace outspan::trace
