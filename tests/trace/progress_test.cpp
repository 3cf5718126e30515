#include "trace/progress.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/ioctl.h>

#include <array>
#include <cstdlib>

#include "base/posix.hpp"
#include "base/text.hpp"

namespace outspan::trace {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

/// What has been written to `input`. A terminal passes it on a little later, so a mark shows where it ends.
std::string drain(const FileDescriptor& input, const FileDescriptor& output) {
  EXPECT_EQ(write(input.get(), "$", 1), 1);
  std::string text;
  for (char letter = 0; read(output.get(), &letter, 1) == 1 && letter != '$';) text += letter;
  return text;
}

class ProgressOnTerminal : public ::testing::Test {
protected:
  void SetUp() override {
    ASSERT_EQ(unlockpt(screen.get()), 0);
    terminal = FileDescriptor(open(ptsname(screen.get()), O_WRONLY | O_NOCTTY | O_CLOEXEC));
    ASSERT_TRUE(terminal);
    resize(64);
  }
  void resize(unsigned short columns) const {
    const winsize size{.ws_row = 24, .ws_col = columns};
    ASSERT_EQ(ioctl(screen.get(), TIOCSWINSZ, &size), 0);
  }
  std::string shown() const { return drain(terminal, screen); }

  FileDescriptor screen{posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)}, terminal;
};

TEST_F(ProgressOnTerminal, AShortWaitWritesNothing) {
  ProgressBar(terminal.get()).show(1999ms, 1, 2);
  EXPECT_EQ(shown(), "");
}

TEST_F(ProgressOnTerminal, ShowsTheShareAndTheTimeLeftAndThenErasesThem) {
  const std::string line = "outspan: [#####---------------] 25% in 0:30, about 1:30 left";
  {
    ProgressBar bar(terminal.get());
    bar.show(30s, 1, 4);
    EXPECT_EQ(shown(), '\r' + line);
  }
  EXPECT_EQ(shown(), '\r' + std::string(line.size(), ' ') + '\r');
}

TEST_F(ProgressOnTerminal, ShowsOnlyTheTimeUntilSomethingHasFinished) {
  ProgressBar bar(terminal.get());
  bar.show(2s, 0, 4);
  bar.show(1h + 2min + 3s, 0, 0);
  EXPECT_EQ(shown(), "\routspan: waiting for 0:02\routspan: waiting for 1:02:03");
}

TEST_F(ProgressOnTerminal, AShorterLineCoversTheLastOne) {
  ProgressBar bar(terminal.get());
  bar.show(2s, 1, 4);
  const auto first = shown();
  bar.show(3s, 0, 4);
  EXPECT_EQ(shown().size(), first.size());
}

TEST_F(ProgressOnTerminal, RedrawsFiveTimesASecond) {
  ProgressBar bar(terminal.get());
  for (auto waited = 0ms; waited < 4s; ++waited) bar.show(waited, waited.count(), 4000);
  EXPECT_EQ(std::ranges::count(shown(), '\r'), 10);
}

TEST_F(ProgressOnTerminal, FitsATerminalThatShrinks) {
  ProgressBar bar(terminal.get());
  for (unsigned short columns = 120; columns > 4; --columns) {
    resize(columns);
    bar.show(200s - columns * 1s, 29, 100);
    const auto line = shown().substr(1);
    EXPECT_LT(line.size(), columns);
    EXPECT_THAT(line, HasSubstr("29%"));
  }
}

TEST_F(ProgressOnTerminal, BoundsOddCounts) {
  ProgressBar bar(terminal.get());
  bar.show(2s, 5, 4);
  EXPECT_THAT(shown(), EndsWith("#] 100% in 0:02, about 0:00 left"));
  bar.show(3s, 1, ~std::uint64_t{0});
  EXPECT_THAT(shown(), EndsWith("-] 0% in 0:03, about 99:59:59 left"));
}

TEST(ProgressInLog, WritesFewPlainLines) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const FileDescriptor output(ends[0]), input(ends[1]);
  {
    ProgressBar bar(input.get());
    for (auto waited = 0s; waited < 20s; ++waited) bar.show(waited, waited.count(), 20);
  }
  EXPECT_THAT(split_lines(drain(input, output)),
              ElementsAre("outspan: 10% in 0:02, about 0:18 left", "outspan: 60% in 0:12, about 0:08 left"));
}

}  // namespace
}  // namespace outspan::trace
