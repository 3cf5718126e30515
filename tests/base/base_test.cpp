#include <gmock/gmock.h>

#include <atomic>
#include <bitset>
#include <future>
#include <random>

#include "base/event.hpp"
#include "base/host_copies.hpp"
#include "base/region.hpp"
#include "base/text.hpp"
#include "base/thread_pool.hpp"

namespace outspan {
namespace {

using ::testing::ElementsAre;
using Bits = std::bitset<256>;

Bits bits_of(const Region& region) {
  Bits bits;
  for (const auto range : region.ranges()) {
    for (auto i = range.begin; i < range.end; ++i) bits.set(i);
  }
  return bits;
}

Bits bits_of(const Strip& strip) {
  Bits bits;
  for (std::uint64_t row = 0; row < strip.rows; ++row) {
    for (std::uint64_t i = 0; i < strip.width; ++i) {
      if (const auto at = strip.begin + static_cast<std::int64_t>(row * strip.pitch + i); at >= 0)
        bits.set(at);
    }
  }
  return bits;
}

TEST(Region, AgreesWithASetOfBytes) {
  std::mt19937 random(1);
  std::array<Region, 2> regions;
  for (int i = 0; i < 6000; ++i) {
    const std::uint64_t pitch = std::array{8, 8, 12, 16}.at(random() % 4),
                        rows = random() % 2 == 0 ? 1 : 1 + random() % 8;
    const Strip strip{static_cast<std::int64_t>(random() % 110) - 10, random() % (rows == 1 ? 40 : 10), pitch,
                      rows};
    auto& region = regions.at(random() % 2);
    if (random() % 30 == 0) region = {};
    const auto before = bits_of(region), change = bits_of(strip), hull = bits_of(Strip::of(strip.hull()));
    ASSERT_EQ(region.contains(strip.hull()), (before & hull) == hull);
    const bool adds = random() % 2 == 0;
    adds ? region.add_strip(strip) : region.remove(Region::of({strip}));
    const auto now = bits_of(region);
    ASSERT_EQ(now, adds ? before | change : before & ~change);
    ASSERT_EQ(region.bytes(), now.count());
    ASSERT_EQ(Region::of(region.strips()), region);
    ASSERT_TRUE(region.empty() || (region.hull().begin == region.ranges().front().begin &&
                                   region.hull().end == region.ranges().back().end));
    const auto &left = regions[0], &right = regions[1];
    ASSERT_EQ(bits_of(left & right), bits_of(left) & bits_of(right));
    ASSERT_EQ(bits_of(left - right), bits_of(left) & ~bits_of(right));
    ASSERT_EQ(left == right, bits_of(left) == bits_of(right));
  }
}

TEST(Region, StripsOfABillionRowsJoinIntoOneRange) {
  constexpr std::uint64_t kRows = 1'000'000'000, kPitch = 1000;
  Region all;
  for (const std::int64_t column : {0, 500, 250, 750}) {
    all.add_strip({column + 123, 250, kPitch, kRows});
    EXPECT_LE(all.strips().size(), 8);
  }
  EXPECT_THAT(all.ranges(), ElementsAre(ByteRange{123, 123 + kRows * kPitch}));
}

TEST(Text, SizesArePowersOf1024) {
  EXPECT_EQ(parse_bytes("4096"), 4096);
  EXPECT_EQ(parse_bytes("512MiB"), 512 << 20);
  EXPECT_EQ(parse_bytes("8G"), 8ULL << 30);
  EXPECT_EQ(parse_bytes(" 1.5 gb"), 3 << 29);
  for (const auto* text : {"", "MiB", "-1", "1 mile", "nan", "inf", "1e30", "1km"})
    EXPECT_FALSE(parse_bytes(text)) << text;
}

TEST(Text, ListsSplitOutsideBracketsAndQuotes) {
  EXPECT_THAT(split_list("a<b, c>, d(e, f)"), ElementsAre("a<b, c>", "d(e, f)"));
  EXPECT_THAT(split_list("'<f4', 'a,(', (1, 2)", Syntax::Python), ElementsAre("'<f4'", "'a,('", "(1, 2)"));
}

TEST(HostCopies, PatternKeepsItsPhase) {
  const std::array pattern{std::byte{0}, std::byte{1}, std::byte{2}};
  std::vector<std::byte> target(100'001);
  fill_with_pattern(target, pattern, 5);
  for (std::size_t i = 0; i < target.size(); ++i) ASSERT_EQ(target[i], pattern.at((i + 5) % 3));
}

TEST(Event, ActionRunsOnceAfterAllEvents) {
  std::vector<EventPtr> events(8);
  std::ranges::generate(events, [] { return std::make_shared<Event>(); });
  std::atomic<int> runs = 0;
  {
    std::vector<std::jthread> threads;
    for (std::size_t i = 1; i < events.size(); ++i) threads.emplace_back([&, i] { events[i]->signal(); });
    after_all(events, [&] { ++runs; });
  }
  EXPECT_EQ(runs, 0);
  events[0]->signal();
  EXPECT_EQ(runs, 1);
}

TEST(ThreadPool, RunsEachChunkOnceAndThenFinishes) {
  std::vector<int> visits(1000);
  std::promise<std::ptrdiff_t> visited_once;
  ThreadPool pool(4);
  pool.submit(
      visits.size(), [&](std::uint64_t chunk) { ++visits[chunk]; },
      [&] { visited_once.set_value(std::ranges::count(visits, 1)); });
  EXPECT_EQ(visited_once.get_future().get(), 1000);
}

TEST(ThreadPool, ShortJobOvertakesAnEndlessOne) {
  std::promise<void> done;
  ThreadPool pool(1);
  pool.submit(~0ULL, [](std::uint64_t) {}, [] {});
  pool.submit([&] { done.set_value(); });
  EXPECT_EQ(done.get_future().wait_for(std::chrono::minutes(1)), std::future_status::ready);
}

}  // namespace
}  // namespace outspan
