#include "window/layout.hpp"

#include <gmock/gmock.h>

namespace outspan::window {
namespace {

using ::testing::ElementsAre;

TEST(Layout, RegularRangesBecomeOneStrip) {
  const auto layout =
      Layout::of(std::vector<ByteRange>{{0, 2}, {2, 4}, {10, 14}, {14, 14}, {20, 24}, {7, 9}});
  EXPECT_THAT(layout.strips(), ElementsAre(Strip{0, 4, 10, 3}, Strip{7, 2}));
  EXPECT_EQ(layout.bytes(), 14);
  EXPECT_TRUE(layout.fits(24));
  EXPECT_FALSE(layout.fits(23));
}

TEST(Layout, BoxTakesAStripForEachPlaneAtMost) {
  EXPECT_THAT(Layout::box({1, 3}, {{3, 10}, {2, 100}}).strips(),
              ElementsAre(Strip{1, 2, 10, 3}, Strip{101, 2, 10, 3}));
  EXPECT_THAT(Layout::box({1, 3}, {{3, 10}, {2, 30}}).strips(), ElementsAre(Strip{1, 2, 10, 6}));
  EXPECT_THAT(Layout::box({0, 8}, {{4, 8}, {5, 32}}).strips(), ElementsAre(Strip{0, 160}));
  EXPECT_EQ(Layout::box({0, 8}, {{4, 16}, {0, 64}}).bytes(), 0);
}

TEST(Layout, NothingHoldsWhatWrapsAround) {
  constexpr auto kHalf = std::uint64_t{1} << 63;
  for (const auto& strip : {Strip{-1, 2}, Strip{2, kUnlimited}, Strip{0, 1, kHalf, 3}, Strip{0, 4, 0, kHalf}})
    EXPECT_FALSE(Layout::of({strip}).fits(kUnlimited));
  EXPECT_FALSE(Layout::of({Strip{99, 2}}, 100).fits(kUnlimited));
  EXPECT_FALSE(Layout::box({0, 1}, {{2, 2}, {3, kHalf}}).fits(kUnlimited));
}

TEST(Layout, CursorTakesWholeRowsWhereItCan) {
  const auto layout = Layout::of({Strip{0, 4, 10, 5}});
  Layout::Cursor cursor(layout);
  EXPECT_EQ(cursor.take(3), (Strip{0, 3}));
  EXPECT_EQ(cursor.take(100), (Strip{3, 1}));
  EXPECT_EQ(cursor.take(9), (Strip{10, 4, 10, 2}));
  cursor.skip(5);
  EXPECT_EQ(cursor.run(), (ByteRange{41, 44}));
  cursor.skip(3);
  EXPECT_TRUE(cursor.is_at_end());
}

}  // namespace
}  // namespace outspan::window
