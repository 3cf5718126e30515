// What a GPU may leave unchecked, and what its code must provide for.
#include <gmock/gmock.h>

#include <set>

#include "plan/cutter.hpp"
#include "rewrite/rewrite.hpp"
#include "support/launches.hpp"
#include "support/random_kernel.hpp"

namespace outspan::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::int64_t kCount = 1 << 16;

struct Tailored {
  CompiledKernel kernel;
  Cut cut;
};

/// For `k(float* x, const int* y, int n)` with kCount threads, and as many elements in each array.
Tailored tailored(const std::string& body, std::int64_t n = kCount, std::uint64_t cap = kUnlimited,
                  std::uint64_t resident_threads = 1) {
  auto kernel = compile(R"(__constant__ float table[8] = {1, 2};
    __global__ void k(float* x, const int* y, int n) {
      int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;)" +
                        body + "}");
  const auto launch = make_launch(kernel, {kCount / 64, 1, 1}, {64, 1, 1},
                                  {Span{ArrayId{0}, 4 * kCount}, Span{ArrayId{1}, 4 * kCount}, n});
  auto cut = cut_launch({kernel.program, launch, kernel.image.labels, true},
                        {.device_bytes = cap, .resident_threads = resident_threads});
  return {std::move(kernel), std::move(cut)};
}

/// How many sites have their bounds checked, and how many their alignment.
std::pair<int, int> checks_in(const std::string& body, std::int64_t n = kCount) {
  std::pair<int, int> counts;
  for (const auto& site : tailored(body, n).cut.variant.sites) {
    counts.first += site.checks_bounds ? 1 : 0;
    counts.second += site.checks_alignment ? 1 : 0;
  }
  return counts;
}

TEST(Safety, AnAccessIsProvenUpToTheLastElementAndNoFurther) {
  for (const auto& [body, most] : std::vector<std::pair<std::string, std::int64_t>>{
           {"if (i < n) x[i + 1] = 0;", kCount - 1},
           {"if (i < n) x[kLast - 2 * i] = 0;", kCount / 2},
           {"for (; i < n; i += gridDim.x * blockDim.x) x[i] = 0;", kCount},
           {"if (i < n) ((float4*)x)[i] = float4{};", kCount / 4},
           {"__shared__ float s[40]; if (t < n) s[t] = t; __syncthreads(); x[i] = s[0];", 40},
           {"float v[9] = {}; if (t < n) v[t] = 1; x[i] = v[i % 9];", 9},
           {"__shared__ float s[64]; for (int d = n; d > 0; d >>= 1) { if (t < d) s[t] += s[t + d]; "
            "__syncthreads(); }"
            "x[i] = s[0];",
            32},
           {"if (t < n) x[i] = table[t];", 8}}) {
    const auto text = "const int kLast = " + std::to_string(kCount - 1) + ";" + body;
    EXPECT_EQ(checks_in(text, most), std::pair(0, 0)) << body;
    EXPECT_GT(checks_in(text, most + 1).first, 0) << body;
  }
}

TEST(Safety, OnlyTheAccessThatDependsOnDataIsGuarded) {
  EXPECT_EQ(checks_in("x[i] = x[y[i]];"), std::pair(1, 0));
  EXPECT_EQ(checks_in("x[i] = x[y[i] & 255];"), std::pair(0, 0));
  EXPECT_EQ(checks_in("x[i] = *(float*)((char*)x + (y[i] & 255));"), std::pair(0, 1));
}

TEST(Safety, AVectorMustBeAlignedAsAWhole) {
  EXPECT_EQ(checks_in("if (i < 9) *(float4*)(x + 4 * i + n) = float4{};", 4), std::pair(0, 0));
  EXPECT_GT(checks_in("if (i < 9) *(float4*)(x + 4 * i + n) = float4{};", 2).second, 0);
}

TEST(Safety, WhatIsProvenNeverFaults) {
  unsigned proven = 0, faulted = 0;
  for (unsigned seed = 0; seed < seed_count(60); ++seed) {
    const RandomKernel text(seed);
    const auto kernel = compile(text.source);
    Bench bench(kernel);
    std::mt19937 random(seed);
    const auto sizes = text.sizes(random);
    // Ever smaller arrays, until the kernel runs over their ends.
    for (std::uint64_t elements = RandomKernel::kElements; elements > 0; elements = elements / 2) {
      const auto bytes = elements * text.element_bytes;
      Memory memory{Bytes(bytes), Bytes(bytes), Bytes(256 * text.element_bytes),
                    Bytes(RandomKernel::kElements * sizeof(int)), Bytes(1024)};
      std::vector<Value> values;
      for (std::uint64_t i = 0; i < memory.size(); ++i)
        values.emplace_back(Span{ArrayId{i}, memory[i].size()});
      values.insert(values.end(), {sizes.n, sizes.p, sizes.w});
      const auto launch = make_launch(kernel, sizes.grid, text.block, values);
      const bool is_proven = std::ranges::all_of(
          Footprints(kernel.program, launch, kernel.image.labels, true).safety(), &Safety::is_in_bounds);
      const auto failure = bench.run_whole(launch, memory);
      ASSERT_FALSE(is_proven && failure) << failure->message << "\n" << text.source;
      proven += is_proven ? 1 : 0;
      faulted += failure ? 1 : 0;
      if (failure) break;
    }
  }
  EXPECT_GT(proven, seed_count(60) / 2);
  EXPECT_GT(faulted, seed_count(60) / 2);
}

TEST(Tailor, SitesGetSlicesOfTheirOwnOnlyIfSomePieceHasThemApart) {
  const auto slices_in = [](std::uint64_t cap) {
    std::set<std::uint32_t> slices;
    for (const auto& site :
         tailored("if (i < n / 2) x[i] = x[n - 1 - i] + x[i + 1];", kCount, cap).cut.variant.sites)
      slices.insert(site.slice);
    return slices.size();
  };
  EXPECT_EQ(slices_in(kUnlimited), 1);
  EXPECT_EQ(slices_in(kCount), 2);
}

TEST(Tailor, PiecesGetSmallerOnlyWhileTheyFillTheGpu) {
  const auto pieces_for = [](std::uint64_t threads) {
    return tailored("x[i] = 1;", kCount, kCount, threads).cut.pieces();
  };
  EXPECT_EQ(pieces_for(kCount / 16), 16);
  EXPECT_EQ(pieces_for(kCount / 16 + 1), 8);
}

TEST(Rewrite, KeepsWhatTheAnalysisAbstractsFromAndAddsNoGuardThatIsNotNeeded) {
  const auto [kernel, cut] = tailored(R"(if (i >= n / 4) return;
    const int4 v = __ldg((const int4*)y + i);
    x[i] = __fdividef(v.y, __shfl_sync(v.z, __sinf(v.y), 0));)");
  const auto text = rewrite::Rewriter(kernel.image, 90).rewrite(cut.variant).text;
  for (const auto* spelling : {"ld.global.nc.v4", "div.approx", "sin.approx", "shfl.sync.idx"})
    EXPECT_THAT(text, HasSubstr(spelling));
  EXPECT_THAT(text, Not(HasSubstr("atom")));
}

TEST(Safety, AnApproximateQuotientIsNotTakenForExact) {
  EXPECT_EQ(checks_in("if (i < (int)((float)n / (float)blockDim.x)) x[64 * i] = 0;").first, 0);
  EXPECT_EQ(checks_in("if (i < (int)__fdividef(n, blockDim.x)) x[64 * i] = 0;").first, 1);
}

}  // namespace
}  // namespace outspan::testing
