#include "trace/timeline.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/launch.hpp"
#include "base/text.hpp"
#include "trace/format.hpp"

namespace outspan::trace {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr std::size_t kBufferBytes = 256 << 10;
/// So that a killed process loses little of a slow run.
constexpr nanoseconds kFlushInterval = 1s;
/// Viewers take a thread with its process's number for that process's main thread.
constexpr std::uint64_t kFirstThread = 1'000'000;

/// Appends `key` as it is, and then the value in JSON.
void put(std::string& text, std::string_view key, std::uint64_t number) {
  const fmt::format_int digits(number);
  text.append(key).append(digits.data(), digits.size());
}

/// In microseconds, and exact: rounding could make neighbours overlap.
void put(std::string& text, std::string_view key, nanoseconds time) {
  const auto count = static_cast<std::uint64_t>(time.count());
  put(text, key, count / 1000);
  text += '.';
  for (const unsigned unit : {100U, 10U, 1U}) text += static_cast<char>('0' + count / unit % 10);
}

void put(std::string& text, std::string_view key, std::string_view value) {
  const auto is_plain = [](unsigned char letter) { return letter >= ' ' && letter != '"' && letter != '\\'; };
  text += key;
  if (std::ranges::all_of(value, is_plain)) {
    text.append(1, '"').append(value).append(1, '"');
  } else {
    text += json_string(value);
  }
}

/// Leaves the event open for further keys.
void start_event(std::string& text, std::string_view phase, std::string_view name, std::uint32_t process) {
  put(text, ",\n{\"ph\":", phase);
  put(text, R"(,"name":)", name);
  put(text, R"(,"pid":)", process);
}

bool write_at(int file, std::string_view text, std::uint64_t offset) {
  while (!text.empty()) {
    const auto count = pwrite(file, text.data(), text.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    text.remove_prefix(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
  return true;
}

}  // namespace

Timeline::Timeline(const std::filesystem::path& path) : path_(path), owner_(getpid()) {
  pending_ = fmt::format(
      "{{\"traceEvents\":[\n{{\"ph\":\"M\",\"name\":\"{}\",\"pid\":0,\"args\":{{\"format\":{}}}}}", kMarker,
      kFormat);
  // Without O_NONBLOCK, a named pipe would wait for a reader before it could be refused.
  file_ = FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0666));
  if (!file_ || !write_pending()) {
    throw ArgumentError(
        fmt::format("Cannot write the trace '{}': {}. Set trace to a regular file in a folder that exists, "
                    "has room, and that you may write to.",
                    path.string(), system_reason()));
  }
}

Timeline::~Timeline() { flush(); }

void Timeline::name_process(std::uint32_t process, std::string_view name) {
  if (!file_) return;
  start_event(pending_, "M", "process_name", process);
  put(pending_, R"(,"args":{"name":)", name);
  pending_ += "}}";
  flush_if_due(flushed_at_);
}

void Timeline::add(const Span& span) {
  if (!file_) return;
  const auto begin = std::max(span.begin, 0ns), end = std::max(span.end, begin);
  auto& lane = free_lane(span, begin);
  lane.end = end;
  start_event(pending_, "X", span.name, span.process);
  put(pending_, R"(,"tid":)", lane.thread);
  put(pending_, R"(,"cat":)", kCategories.at(static_cast<std::size_t>(span.resource)));
  put(pending_, R"(,"ts":)", begin);
  put(pending_, R"(,"dur":)", end - begin);
  put(pending_, R"(,"args":{"bytes":)", span.bytes);
  if (!span.kernel.empty()) {
    put(pending_, R"(,"kernel":)", span.kernel);
    put(pending_, R"(,"launch":)", span.launch);
  }
  pending_ += "}}";
  flush_if_due(end);
}

void Timeline::level(std::uint32_t process, std::string_view name, nanoseconds time, std::uint64_t bytes,
                     std::uint64_t cap) {
  if (!file_) return;
  start_event(pending_, "C", name, process);
  put(pending_, R"(,"ts":)", std::max(time, 0ns));
  put(pending_, R"(,"args":{"bytes":)", bytes);
  if (cap != kUnlimited) put(pending_, R"(,"cap":)", cap);
  pending_ += "}}";
  flush_if_due(time);
}

void Timeline::flush() noexcept {
  if (getpid() != owner_) file_ = FileDescriptor();
  if (!file_ || pending_.empty() || write_pending()) return;
  const auto reason = system_reason();
  // The brackets fitted there before, so even a full disk leaves complete JSON.
  if (ftruncate(file_.get(), static_cast<off_t>(written_ + kClosing.size())) == 0)
    write_at(file_.get(), kClosing, written_);
  file_ = FileDescriptor();
  warn_once("The trace '" + path_.string() + "' ends early, as it cannot be written: " + reason +
            ". Free some disk space, or trace to another disk.");
}

Timeline::Lane& Timeline::free_lane(const Span& span, nanoseconds begin) {
  auto& tracks = tracks_[span.process];
  auto track = tracks.find(span.track);
  if (track == tracks.end()) track = tracks.try_emplace(std::string(span.track)).first;
  auto& lanes = track->second;
  const auto free = std::ranges::find_if(lanes, [&](const Lane& lane) { return lane.end <= begin; });
  if (free != lanes.end()) return *free;

  const auto thread = kFirstThread + lanes_++;
  start_event(pending_, "M", "thread_name", span.process);
  put(pending_, R"(,"tid":)", thread);
  put(pending_, R"(,"args":{"name":)",
      lanes.empty() ? track->first : fmt::format("{} ({})", span.track, lanes.size() + 1));
  put(pending_, R"(,"track":)", span.track);
  pending_ += "}}";
  return lanes.emplace_back(Lane{.thread = thread});
}

void Timeline::flush_if_due(nanoseconds now) {
  if (pending_.size() < kBufferBytes && now < flushed_at_ + kFlushInterval) return;
  flushed_at_ = std::max(flushed_at_, now);
  flush();
}

/// Each write ends with the closing brackets, and the next one starts on top of them.
bool Timeline::write_pending() {
  const auto events = pending_.size();
  const bool succeeded = write_at(file_.get(), pending_.append(kClosing), written_);
  if (succeeded) written_ += events;
  pending_.clear();
  return succeeded;
}

}  // namespace outspan::trace
