#include <gmock/gmock.h>

#include "support/launches.hpp"

namespace outspan::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr ArrayId kOut{0}, kIn{1};

/// Ten blocks of 100 threads, on arrays of 1000 ints. The body is on line 3.
Footprints footprints_of(const std::string& body, std::int64_t n = 1000) {
  const auto kernel = compile(
      "__global__ void k(int* out, int* in, int n) {\nint i = blockIdx.x * blockDim.x + threadIdx.x;\n" +
      body + "}");
  const auto launch = make_launch(kernel, {10, 1, 1}, {100, 1, 1}, {Span{kOut, 4000}, Span{kIn, 4000}, n});
  return {kernel.program, launch, kernel.image.labels};
}

ArrayFootprint of_block(const Footprints& footprints, std::uint64_t block, ArrayId array) {
  auto piece = footprints.extent();
  piece.axes[0] = {block, block + 1};
  return footprints.of(piece).arrays[array];
}

TEST(Footprint, GuardEndsTheLastBlock) {
  const auto footprints = footprints_of("if (i < n) out[i] = in[n - 1 - i];", 950);
  EXPECT_THAT(of_block(footprints, 9, kOut).overwrites.ranges(), ElementsAre(ByteRange{3600, 3800}));
  EXPECT_THAT(of_block(footprints, 9, kIn).reads.ranges(), ElementsAre(ByteRange{0, 200}));
  EXPECT_TRUE(of_block(footprints, 9, kOut).needed().empty());
  EXPECT_TRUE(of_block(footprints, 9, kIn).writes.empty());
}

TEST(Footprint, StoreThatDependsOnDataIsOnlyAMayWrite) {
  const auto out = of_block(footprints_of("if (in[i] > 0) out[i] = 1;"), 2, kOut);
  EXPECT_THAT(out.needed().ranges(), ElementsAre(ByteRange{800, 1200}));
  EXPECT_TRUE(out.overwrites.empty());
}

TEST(Footprint, OnlyStoresWithoutGapsOverwrite) {
  EXPECT_EQ(of_block(footprints_of("out[2 * i] = 1; out[2 * i + 1] = n;"), 1, kOut).overwrites.bytes(), 800);
  EXPECT_EQ(of_block(footprints_of("out[2 * i] = 1;"), 1, kOut).overwrites.bytes(), 0);
}

TEST(Footprint, GridStrideLoopIsCutBetweenTrips) {
  EXPECT_EQ(footprints_of("for (; i < n; i += blockDim.x * gridDim.x) out[i % 1000] = 1;", 7500)
                .extent()
                .trips()
                .end,
            8);
}

TEST(Footprint, ObstacleNamesArgumentLineAndCause) {
  EXPECT_EQ(footprints_of("out[in[i]] = 1;").obstacle().cause, "'out' is indexed by loaded data at line 3");
  EXPECT_THAT(footprints_of("out[i] = atomicAdd(in, 1);").obstacle().cause, HasSubstr("atomic on 'in'"));
  EXPECT_THAT(footprints_of("out[i] = 1; __threadfence();").obstacle().cause, HasSubstr("fence"));
  EXPECT_EQ(footprints_of("atomicAdd(out, in[i]);").obstacle().cause, "");
}

TEST(Footprint, OnlyScalarsThatSteerKeyACut) {
  const auto kernel =
      compile("__global__ void k(int* x, int value, int n) { if (threadIdx.x < n) x[0] = value; }");
  EXPECT_THAT(steering_parameters(kernel.program, false).ranges(),
              ElementsAre(ByteRange{0, 8}, ByteRange{12, 16}));
}

}  // namespace
}  // namespace outspan::testing
