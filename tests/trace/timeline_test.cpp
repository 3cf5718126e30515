#include "trace/timeline.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "base/error.hpp"
#include "files/input_file.hpp"
#include "trace/events.hpp"
#include "trace/totals.hpp"

namespace outspan::trace {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

Span upload(nanoseconds begin, nanoseconds end) {
  return {1, Resource::Link, "to device 0", "upload", begin, end, 4096, "scale", 7};
}

class TimelineTest : public ::testing::Test {
protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  /// Those of that phase, from a file that must be complete.
  std::vector<EventText> events(std::string_view phase) const {
    std::vector<EventText> found;
    EXPECT_TRUE(read_events(path, [&](const EventText& event) {
      if (event.phase == phase) found.push_back(event);
    }));
    return found;
  }

  const fs::path folder = fs::temp_directory_path() / ("outspan-timeline-" + std::to_string(getpid()));
  const fs::path path = folder / "trace.json";
};

TEST_F(TimelineTest, IsCompleteAtTheStartAfterEachFlushAndAtTheEnd) {
  {
    Timeline timeline(path);
    EXPECT_EQ(events("X").size(), 0);
    for (std::size_t count = 1; count <= 3; ++count) {
      timeline.add(upload(1us, 2us));
      timeline.flush();
      EXPECT_EQ(events("X").size(), count);
    }
    timeline.add(upload(1us, 2us));
  }
  EXPECT_EQ(events("X").size(), 4);
}

TEST_F(TimelineTest, WritesExactMicrosecondsAndLeavesOutAnAbsentCap) {
  {
    Timeline timeline(path);
    timeline.add(upload(1'000'005ns, 1'000'075ns));
    timeline.level(1, "host memory", 2us, 10, 20);
    timeline.level(1, "spill file", 3us, 30, kUnlimited);
  }
  EXPECT_THAT(
      read_text(path),
      AllOf(HasSubstr(R"("ts":1000.005,"dur":0.070,"args":{"bytes":4096,"kernel":"scale","launch":7})"),
            HasSubstr(R"("name":"host memory","pid":1,"ts":2.000,"args":{"bytes":10,"cap":20})"),
            HasSubstr(R"("name":"spill file","pid":1,"ts":3.000,"args":{"bytes":30})")));
}

TEST_F(TimelineTest, IsReadBackAsItWasWritten) {
  const std::string odd = "k<\"a\\b\">\n\xc3\xa9";
  {
    Timeline timeline(path);
    timeline.name_process(1, odd);
    timeline.add(upload(5ns, 100h + 1ns));
    timeline.add({1, Resource::Device, "device 10", odd, 1us, 2us, 0, odd, 7});
    timeline.add({1, Resource::Device, "device 2", odd, 1us, 2us, 0, odd, 7});
    timeline.level(2, "host memory", 1us, 10, 20);
  }
  const auto recording = read_recording(path);
  EXPECT_THAT(recording.processes, ElementsAre(std::pair(1, odd), std::pair(2, "process 2")));
  ASSERT_EQ(recording.tracks.size(), 3);
  EXPECT_EQ(recording.tracks[0].name, "device 2");
  EXPECT_EQ(recording.names[recording.tracks[0].spans[0].kernel], odd);
  EXPECT_EQ(recording.tracks[2].resource, Resource::Link);
  EXPECT_EQ(recording.tracks[2].spans[0].begin, 5ns);
  EXPECT_EQ(recording.length, 100h + 1ns);
  EXPECT_EQ(recording.gauges.at(0).cap, 20);
}

TEST_F(TimelineTest, OpensALaneOnlyForAnOverlap) {
  {
    Timeline timeline(path);
    for (const auto& span : {upload(0us, 2us), upload(2us, 4us), upload(3us, 5us), upload(6us, 7us)})
      timeline.add(span);
  }
  const auto spans = events("X");
  EXPECT_EQ(spans.at(1).thread, spans.at(0).thread);
  EXPECT_NE(spans.at(2).thread, spans.at(0).thread);
  EXPECT_EQ(spans.at(3).thread, spans.at(0).thread);
  EXPECT_EQ(events("M").back().arguments.name, "to device 0 (2)");

  const auto totals = add_up(read_recording(path));
  ASSERT_EQ(totals.tracks.size(), 1);
  EXPECT_EQ(totals.tracks[0].busy, 6us);
  EXPECT_EQ(totals.idle, 1us);
}

TEST_F(TimelineTest, NeverOverlapsSpansOnOneThread) {
  {
    Timeline timeline(path);
    std::mt19937 random(1);
    for (int i = 0; i < 5000; ++i) {
      const std::chrono::microseconds end(100 + 10 * i + random() % 50), length(random() % 100);
      auto span = upload(end - length, end);
      span.process = random() % 2;
      timeline.add(span);
    }
  }
  std::map<std::string, double> ends;
  for (const auto& span : events("X")) {
    ASSERT_GE(std::stod(span.time), ends[span.thread]);
    ends[span.thread] = std::stod(span.time) + std::stod(span.duration);
  }
  EXPECT_LT(ends.size(), 40);
}

TEST_F(TimelineTest, MendsTimesFromASkewedClock) {
  {
    Timeline timeline(path);
    timeline.add(upload(-5us, 1us));
    timeline.add(upload(9us, 8us));
  }
  const auto spans = events("X");
  EXPECT_EQ(spans.at(0).time + " " + spans.at(0).duration, "0.000 1.000");
  EXPECT_EQ(spans.at(1).time + " " + spans.at(1).duration, "9.000 0.000");
}

TEST_F(TimelineTest, WritesUnaskedAfterManyEventsOrASecond) {
  Timeline timeline(path);
  timeline.add(upload(0s, 1ms));
  EXPECT_EQ(events("X").size(), 0);
  timeline.add(upload(1s, 2s));
  EXPECT_EQ(events("X").size(), 2);
  for (int i = 0; i < 10'000; ++i) timeline.add(upload(2s + i * 1us, 2s + i * 1us));
  EXPECT_GT(events("X").size(), 7500);
}

TEST_F(TimelineTest, RefusesWhatItCannotWrite) {
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  for (const auto& bad : {folder / "missing" / "trace.json", folder, folder / "pipe"}) {
    EXPECT_THAT([&] { const Timeline timeline(bad); },
                ThrowsMessage<ArgumentError>(AllOf(HasSubstr(bad.string()), HasSubstr("Set trace to"))));
  }
}

TEST_F(TimelineTest, AFullDiskWarnsOnceAndLeavesCompleteJson) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{2000, usual.rlim_max};
  ::testing::internal::CaptureStderr();
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  {
    Timeline timeline(path);
    for (int i = 0; i < 100; ++i) {
      timeline.add(upload(i * 1us, i * 1us));
      timeline.flush();
    }
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  const auto warnings = ::testing::internal::GetCapturedStderr();
  EXPECT_THAT(warnings, HasSubstr("ends early"));
  EXPECT_EQ(std::ranges::count(warnings, '\n'), 1);
  EXPECT_GT(events("X").size(), 5);
}

TEST_F(TimelineTest, AForkedCopyWritesNothing) {
  Timeline timeline(path);
  timeline.add(upload(1us, 2us));
  const auto child = fork();
  if (child == 0) {
    timeline.flush();
    _exit(0);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_THAT(read_text(path), Not(HasSubstr("upload")));
}

TEST_F(TimelineTest, IsReadUpToWhereverItWasCut) {
  {
    Timeline timeline(path);
    timeline.name_process(1, "\"local\"");
    timeline.add(upload(1us, 2us));
    timeline.add(upload(2us, 3us));
  }
  const auto text = read_text(path);
  const auto first_end = text.find("7}}") + 3, second_end = text.rfind("7}}") + 3;
  for (auto size = text.size() - 2; size >= text.find("}}") + 2; --size) {
    fs::resize_file(path, size);
    const auto recording = read_recording(path);
    ASSERT_TRUE(recording.is_cut_short) << size;
    ASSERT_EQ(recording.length, size >= second_end ? 3us : size >= first_end ? 2us : 0us) << size;
  }
}

}  // namespace
}  // namespace outspan::trace
