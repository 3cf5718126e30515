#include <gtest/gtest.h>

#include "split/patterns.hpp"
#include "support/launches.hpp"

namespace outspan::testing {
namespace {

TEST(SplitBenchmark, EveryKernelCompilesAndTakesItsArguments) {
  for (const auto& pattern : bench::patterns()) {
    EXPECT_EQ(compile(pattern.source).parameters.size(), pattern.arrays.size() + pattern.scalars.size())
        << pattern.name;
  }
}

}  // namespace
}  // namespace outspan::testing
