#include <gmock/gmock.h>

#include "support/launches.hpp"

namespace outspan::testing {
namespace {

using ::testing::ElementsAre;

const CompiledKernel& sample() {
  static const auto kernel = compile(R"(__device__ __noinline__ float twice(const float* p) {
    return 2 * p[threadIdx.y]; }
    __global__ void k(float* out, const float* in, int n) {
      for (int i = threadIdx.x; i < n; i += blockDim.x)
        out[i] = twice(in + i); })");
  return kernel;
}

TEST(Ptx, SitesKnowTheirArgumentAndSourceLineAcrossCalls) {
  std::vector<std::tuple<std::uint32_t, bool, std::uint32_t>> sites;
  for (const auto& site : sample().program.sites) {
    EXPECT_EQ(site.space, ptx::Space::Argument);
    sites.emplace_back(site.parameter, site.writes, sample().program[site.value].line);
  }
  EXPECT_THAT(sites, ElementsAre(std::tuple(1, false, 2), std::tuple(0, true, 5)));
  EXPECT_EQ(sample().program.loops.size(), 1);
}

TEST(Ptx, TextThatIsCutShortIsACompileError) {
  auto image = sample().image;
  const auto end = image.text.find("ret;", image.text.find(".entry"));
  for (std::size_t length = 0; length < end; length += 7) {
    image.text = sample().image.text.substr(0, length);
    EXPECT_THROW(image.program(), CompileError) << length;
  }
}

}  // namespace
}  // namespace outspan::testing
