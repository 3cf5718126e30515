// For random kernels, launches and caps: footprints hold, and split equals whole.
#include <gmock/gmock.h>

#include "plan/cutter.hpp"
#include "support/launches.hpp"
#include "support/random_kernel.hpp"

// Last, as it shares some names with the headers above.
#include <outspan/outspan.hpp>

namespace outspan::testing {
namespace {

using ::testing::HasSubstr;

constexpr ArrayId kOut{0}, kIn{1}, kTable{2};

class Trial {
public:
  using Tampering = std::function<void(Footprint&)>;

  explicit Trial(unsigned seed)
      : random_(seed), text_(seed), kernel_(compile(text_.source)), bench_(kernel_) {
    const auto bytes = text_.elements * text_.element_bytes;
    for (const auto size : {bytes, bytes, 256 * text_.element_bytes})
      std::ranges::generate(start_.emplace_back(size), [this] { return random_(); });
    launch_ = make_launch(
        kernel_, text_.grid, text_.block,
        {Span{kOut, bytes}, Span{kIn, bytes}, Span{kTable, start_[2].size()}, text_.n, text_.p, text_.w});
    const Footprints footprints(kernel_.program, launch_, kernel_.image.labels);
    limits_ = {1 + random_() % 3, bytes / (2 + random_() % 12) + 2 * start_[2].size()};
    while ((cut_ = cut_launch(footprints, limits_)).shortfall) limits_.device_bytes *= 2;
    whole_ = start_;
    EXPECT_FALSE(bench_.run_whole(launch_, whole_)) << text_.source;
  }

  const RandomKernel& text() const { return text_; }
  const Cut& cut() const { return cut_; }

  /// Runs each piece as a pool would, and returns the first broken promise; empty if there is none.
  std::string check_footprints(const Tampering& tamper = [](Footprint&) {}) {
    auto memory = start_;
    for (const auto& share : cut_.shares) {
      for (auto [piece, footprint] : share.parts) {
        tamper(footprint);
        if (auto problem = run_piece(piece, footprint, memory); !problem.empty()) return problem;
      }
    }
    return memory == whole_ ? "" : "split differs from whole";
  }

  /// The same launch through the controller and real workers, with poisoned pools.
  bool matches_whole_on_workers() const {
    const auto context = connect({{"workers", std::to_string(limits_.workers)},
                                  {"device_memory", std::to_string(limits_.device_bytes)},
                                  {"poison", "yes"}});
    const auto out = context.array(start_[0]);
    const auto &g = text_.grid, &b = text_.block;
    context.buildkernel(text_.source, "k")({g[0], g[1], g[2]}, {b[0], b[1], b[2]})(
        out, context.array(start_[1]), context.array(start_[2]), text_.n, text_.p, text_.w);
    return out.read<std::uint8_t>() == whole_[0];
  }

private:
  static void copy(const Region& bytes, const Bytes& from, Bytes& to) {
    for (const auto range : bytes.ranges())
      std::copy_n(from.data() + range.begin, range.size(), to.data() + range.begin);
  }

  /// Twice, on opposite poisons: a byte that is not staged and not written then differs between the runs.
  std::string run_piece(const Piece& piece, const Footprint& footprint, Memory& memory) {
    std::vector<Memory> results;
    for (const std::uint8_t poison : {0x00, 0xff}) {
      auto pool = memory;
      for (auto& array : pool) std::ranges::fill(array, poison);
      for (const auto& [array, own] : footprint.arrays)
        copy(own.needed(), memory[raw(array)], pool[raw(array)]);
      if (const auto failure = bench_.run(launch_, piece, footprint.sites, pool))
        return "an access lies outside the footprint: " + failure->message;
      auto& result = results.emplace_back(memory);
      for (const auto& [array, own] : footprint.arrays)
        copy(own.writes, pool[raw(array)], result[raw(array)]);
    }
    memory = results[0];
    return results[0] == results[1] ? "" : "a must-write byte is not written, or an unstaged byte is read";
  }

  std::mt19937 random_;
  RandomKernel text_;
  CompiledKernel kernel_;
  Bench bench_;
  Memory start_, whole_;
  Launch launch_;
  CutLimits limits_;
  Cut cut_;
};

TEST(FootprintProperty, AccessesStayInsideMustWritesHappenAndSplitEqualsWhole) {
  const auto seeds = seed_count(150);
  unsigned split = 0, overwriting = 0, refused = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Trial trial(seed);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + trial.text().source);
    EXPECT_EQ(trial.check_footprints(), "");
    refused += !trial.text().has_opaque_index && !trial.cut().reason.empty() ? 1 : 0;
    split += trial.cut().pieces() > 1 ? 1 : 0;
    const auto& total = trial.cut().shares[0].total;
    overwriting += total.contains(kOut) && !total.at(kOut).overwrites.empty() ? 1 : 0;
  }
  // Footprints that claimed nothing would pass everything above.
  EXPECT_LE(refused, seeds / 100);
  EXPECT_GT(split, seeds / 2);
  EXPECT_GT(overwriting, seeds / 10);
}

TEST(FootprintProperty, SplitEqualsWholeOnRealWorkers) {
  for (unsigned seed = 0; seed < seed_count(30); ++seed) {
    const Trial trial(seed);
    EXPECT_TRUE(trial.matches_whole_on_workers()) << "seed " << seed << "\n" << trial.text().source;
  }
}

TEST(FootprintProperty, CheckFailsWhenAFootprintIsOneByteTooSmall) {
  const auto shrink = [](bool at_end) {
    return [at_end](Footprint& footprint) {
      for (auto& [array, range] : footprint.sites) {
        if (!range.empty()) at_end ? --range.end : ++range.begin;
      }
    };
  };
  for (unsigned seed = 0; seed < 20; ++seed) {
    Trial trial(seed);
    if (trial.text().has_opaque_index) continue;
    for (const bool at_end : {false, true})
      EXPECT_THAT(trial.check_footprints(shrink(at_end)), HasSubstr("outside the footprint"))
          << "seed " << seed;
  }
}

TEST(FootprintProperty, CheckFailsWhenAMustWriteIsOneByteTooLarge) {
  const auto widen = [](Footprint& footprint) {
    if (!footprint.arrays.contains(kOut)) return;
    auto& own = footprint.arrays.at(kOut);
    const auto end = own.writes.ranges().back().end;
    own.writes.add(ByteRange{end, end + 1});
    own.overwrites.add(ByteRange{end, end + 1});
  };
  for (unsigned seed = 0; seed < 10; ++seed)
    EXPECT_THAT(Trial(seed).check_footprints(widen), HasSubstr("must-write"));
}

}  // namespace
}  // namespace outspan::testing
