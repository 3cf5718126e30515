#include "plan/directory.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <span>

namespace outspan {
namespace {

TEST(Directory, NamesExactlyTheHoldersOfPlainRanges) {
  constexpr std::uint64_t kBytes = 64;
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const auto any_range = [&] {
      const auto begin = random() % kBytes;
      return ByteRange{begin, begin + 1 + random() % (kBytes - begin)};
    };
    Directory directory;
    std::vector<std::set<WorkerId>> model(kBytes);
    for (int turn = 0; turn < 100; ++turn) {
      const auto changed = any_range(), asked = any_range();
      const auto worker = static_cast<WorkerId>(random() % 5);
      const bool clears = random() % 3 == 0;
      clears ? directory.clear(changed) : directory.add(worker, changed);
      for (auto& holders : std::span(model).subspan(changed.begin, changed.size()))
        clears ? holders.clear() : static_cast<void>(holders.insert(worker));
      std::set<WorkerId> expected;
      for (const auto& holders : std::span(model).subspan(asked.begin, asked.size()))
        expected.insert(holders.begin(), holders.end());
      ASSERT_EQ(directory.holders(asked), std::vector(expected.begin(), expected.end()));
    }
  }
}

TEST(Directory, KeepsTheHoldersOfAStripsGaps) {
  Directory directory;
  directory.add(WorkerId{3}, ByteRange{0, 1000});
  directory.clear(Region::of({{0, 10, 100, 10}}));
  EXPECT_EQ(directory.holders(ByteRange{150, 160}), std::vector{WorkerId{3}});
}

}  // namespace
}  // namespace outspan
