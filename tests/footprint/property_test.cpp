// For random kernels, launches and caps: footprints hold, and split equals whole.
#include <gmock/gmock.h>

#include <cstring>

#include "plan/tailor.hpp"
#include "support/launches.hpp"
#include "support/random_kernel.hpp"

// Last, as it shares some names with the headers above.
#include <outspan/outspan.hpp>

namespace outspan::testing {
namespace {

using ::testing::HasSubstr;
using Family = RandomKernel::Family;

constexpr ArrayId kOut{0}, kIn{1}, kTable{2}, kIndex{3}, kTotals{4};

/// One random kernel, and arrays for it.
class Subject {
public:
  explicit Subject(unsigned seed) : random(seed), text(seed), kernel(compile(text.source)), bench(kernel) {
    const auto bytes = RandomKernel::kElements * text.element_bytes;
    for (const std::uint64_t size : {bytes, bytes, 256 * text.element_bytes, 0UL, 1024UL})
      std::ranges::generate(memory.emplace_back(size), [this] { return random(); });
    renew_indices();
  }

  void renew_indices() {
    const auto indices = RandomKernel::indices(random);
    const auto* start = reinterpret_cast<const std::uint8_t*>(indices.data());
    memory[raw(kIndex)].assign(start, start + indices.size() * sizeof(int));
  }

  Launch launch_of(const RandomKernel::Sizes& sizes, ArrayId out = kOut, ArrayId in = kIn) const {
    const auto all = [this](ArrayId array) { return Span{array, memory[raw(array)].size()}; };
    return make_launch(
        kernel, sizes.grid, text.block,
        {all(out), all(in), all(kTable), all(kIndex), all(kTotals), sizes.n, sizes.p, sizes.w});
  }

  std::mt19937 random;
  RandomKernel text;
  CompiledKernel kernel;
  Bench bench;
  Memory memory;
};

/// One launch of it, cut for a random cap.
class Trial {
public:
  using Tampering = std::function<void(Footprint&)>;

  explicit Trial(Subject& subject)
      : subject_(subject), sizes_(subject.text.sizes(subject.random)), launch_(subject.launch_of(sizes_)) {
    const auto& kernel = subject.kernel;
    std::optional<Footprints> footprints(std::in_place, kernel.program, launch_, kernel.image.labels);
    Footprints::Summaries summaries;
    for (const auto& [site, indices] : footprints->index_loads(4096))
      summaries[site] = summary_of(indices, subject.memory);
    if (!summaries.empty())
      footprints.emplace(kernel.program, launch_, kernel.image.labels, false, summaries);
    const auto space = space_of(footprints->reach(footprints->extent()));
    CutLimits limits{1 + subject.random() % 3, space / (2 + subject.random() % 8) + 2048};
    while ((cut = cut_launch(*footprints, limits)).shortfall) limits.device_bytes *= 2;
    cap_ = limits.device_bytes;
    whole_ = subject.memory;
    EXPECT_FALSE(subject.bench.run_whole(launch_, whole_)) << describe();
  }

  std::string describe() const {
    return ::testing::PrintToString(
               std::tuple(sizes_.n, sizes_.p, sizes_.w, sizes_.grid, subject_.text.block, cap_)) +
           "\n" + subject_.text.source;
  }

  bool any_piece(const std::function<bool(const Footprint&)>& test) const {
    return std::ranges::any_of(cut.shares, [&](const Cut::Share& share) {
      return std::ranges::any_of(share.parts, test, &Cut::Part::footprint);
    });
  }

  /// Runs each piece as a pool would, and returns the first broken promise; empty if there is none.
  /// What is not staged holds a poison, so the result is wrong if it is read, or taken for written.
  std::string check(const Tampering& tamper = [](Footprint&) {}) {
    auto memory = subject_.memory;
    const auto poison = static_cast<std::uint8_t>(subject_.random());
    Bytes state(cut.carried.block_bytes * volume(launch_.grid), poison);
    for (const auto& share : cut.shares) {
      for (auto part : share.parts) {
        if (space_of(part.footprint) > cap_) return "a piece does not fit";
        tamper(part.footprint);
        if (const auto failure = subject_.bench.run_staged(launch_, cut, part, memory, state, poison))
          return "an access lies outside the footprint: " + failure->message;
      }
    }
    return memory == whole_ ? "" : "split differs from whole";
  }

  Cut cut;

private:
  Subject& subject_;
  RandomKernel::Sizes sizes_;
  Launch launch_;
  std::uint64_t cap_ = 0;
  Memory whole_;
};

TEST(FootprintProperty, AccessesStayInsideMustWritesHappenAndSplitEqualsWhole) {
  const auto seeds = seed_count(120), launches = launches_for_each_seed(3), all = seeds * launches;
  unsigned split = 0, overwriting = 0, packed = 0, carrying = 0, refused = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Subject subject(seed);
    for (unsigned i = 0; i < launches; ++i) {
      Trial trial(subject);
      ASSERT_EQ(trial.check(), "") << "seed " << seed << ": " << trial.describe();
      refused += !subject.text.has_opaque_index && !trial.cut.reason.cause.empty() ? 1 : 0;
      split += trial.cut.pieces() > 1 ? 1 : 0;
      overwriting += trial.any_piece([](const Footprint& own) {
        return own.arrays.contains(kOut) && !own.arrays.at(kOut).overwrites.empty();
      })
                         ? 1
                         : 0;
      packed += std::ranges::any_of(trial.cut.variant.sites, &ptx::Variant::Access::is_packed) ? 1 : 0;
      carrying += trial.any_piece(&Footprint::carries_state) ? 1 : 0;
    }
  }
  // Footprints that claimed nothing would pass everything above.
  EXPECT_LE(refused, all / 25);
  EXPECT_GT(split, all * 2 / 3);
  for (const auto count : {overwriting, packed, carrying}) EXPECT_GT(count, all / 10);
}

/// Through the controller and real workers, with poisoned pools. The launches of a seed follow one another on
/// the same arrays, so each finds them spread and packed as the last one left them.
TEST(FootprintProperty, SplitEqualsWholeOnRealWorkers) {
  const auto seeds = seed_count(30), launches = launches_for_each_seed(4);
  unsigned ran = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Subject subject(seed);
    auto& memory = subject.memory;
    const auto cap = memory[0].size() / (6 + subject.random() % 16) + 8192;
    const auto context = connect({{"workers", std::to_string(1 + seed % 3)},
                                  {"device_memory", std::to_string(cap)},
                                  {"poison", "yes"}});
    const auto kernel = context.buildkernel(subject.text.source, "k");
    std::vector<Array> arrays;
    for (const auto& contents : memory) arrays.push_back(context.array(contents));
    for (unsigned i = 0; i < launches; ++i) {
      const auto sizes = subject.text.sizes(subject.random);
      const auto out = subject.random() % 2, in = 1 - out;
      if (subject.random() % 4 == 0) subject.renew_indices(), arrays[raw(kIndex)].write(memory[raw(kIndex)]);
      const auto &g = sizes.grid, &b = subject.text.block;
      try {
        kernel({g[0], g[1], g[2]}, {b[0], b[1], b[2]})(arrays[out], arrays[in], arrays[2], arrays[3],
                                                       arrays[4], sizes.n, sizes.p, sizes.w);
      } catch (const ErrorWith<OUTSPAN_CAPACITY_ERROR>&) {
        continue;
      }
      ++ran;
      ASSERT_FALSE(subject.bench.run_whole(subject.launch_of(sizes, ArrayId{out}, ArrayId{in}), memory));
      for (const auto array : i % 4 == 3 || i + 1 == launches ? std::vector{0, 1, 4} : std::vector<int>())
        ASSERT_TRUE(arrays[array].read<std::uint8_t>() == memory[array])
            << "seed " << seed << ", launch " << i << "\n"
            << subject.text.source;
    }
  }
  EXPECT_GT(ran, seeds * launches * 2 / 3);
}

TEST(FootprintProperty, CheckFailsWhenAFootprintIsOneByteTooSmall) {
  const auto shrink = [](bool at_end) {
    return [at_end](Footprint& footprint) {
      for (auto& [range, slice] : footprint.sites) {
        if (!range.empty()) at_end ? --range.end : ++range.begin;
      }
    };
  };
  for (unsigned seed = 0; seed < 20; ++seed) {
    Subject subject(seed);
    if (subject.text.has_opaque_index) continue;
    Trial trial(subject);
    for (const bool at_end : {false, true})
      EXPECT_THAT(trial.check(shrink(at_end)), HasSubstr("outside the footprint")) << "seed " << seed;
  }
}

TEST(FootprintProperty, CheckFailsWhenAMustWriteIsOneByteTooLarge) {
  const auto widen = [](Footprint& footprint) {
    for (auto& [array, shape, own] : footprint.slices) {
      if (array != kOut || shape.rows > 1) continue;
      const auto end = shape.hull().end;
      ++shape.width;
      own.writes.add(ByteRange{end, end + 1});
      own.overwrites.add(ByteRange{end, end + 1});
    }
  };
  unsigned caught = 0;
  for (unsigned seed = 0; seed < 10; ++seed) {
    Subject subject(seed);
    caught += Trial(subject).check(widen) == "split differs from whole" ? 1 : 0;
  }
  EXPECT_GE(caught, 5);
}

}  // namespace
}  // namespace outspan::testing
