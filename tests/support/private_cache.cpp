// No test uses the user's disk cache: they share the one that ./dev names, or have none.
#include <gtest/gtest.h>

#include <cstdlib>

namespace outspan::testing {
namespace {

class PrivateCache : public ::testing::Environment {
  void SetUp() override {
    if (std::getenv("TEST_KERNEL_CACHE") == nullptr) setenv("OUTSPAN_CACHE_SIZE", "0", 1);
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const auto* const kPrivateCache = ::testing::AddGlobalTestEnvironment(new PrivateCache);

}  // namespace
}  // namespace outspan::testing
