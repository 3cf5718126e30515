#include <gmock/gmock.h>

#include <atomic>
#include <outspan/outspan.hpp>
#include <thread>

namespace outspan {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

constexpr const char* kIncrement =
    "__global__ void k(int* x) { ++x[blockIdx.x * blockDim.x + threadIdx.x]; }";

TEST(ApiWindows, ThreadsGetPutAndMapBetweenLaunches) {
  constexpr int kCount = 1 << 17;
  const auto cu = connect({{"device_memory", "256KiB"}});
  const auto increment = cu.buildkernel(kIncrement, "k")(kCount / 128, 128);
  const auto work = [&](int first) {
    const auto x = cu.zeros<int>({kCount});
    for (int value = first; value < first + 3; ++value) {
      increment(x);
      const auto put = x.put_async(std::vector(kCount, value));
      increment(x);
      const auto get = x.get_async<int>();
      x.get_async<int>();
      increment(x);
      const auto mapping = x.mapped<int>();
      EXPECT_TRUE(put.test());
      EXPECT_TRUE(get.wait() == std::vector(kCount, value + 1));
      EXPECT_EQ(mapping(kCount - 1), value + 2);
      EXPECT_THROW(increment(x), ArgumentError);
    }
  };
  const std::jthread one(work, 0), other(work, 100);
}

TEST(ApiWindows, AnAttachedMappingIsTheSameMemoryUntilItCloses) {
  const auto cu = connect();
  const auto x = cu.zeros<float>({2, 3});
  const auto own = x.slice(1, INT64_MIN, -1).mapped<float>();
  const auto guest = attach<float>(own.share());
  EXPECT_THAT(guest.shape(), ElementsAre(2, 3));
  EXPECT_THAT(guest.strides(), ElementsAre(-12, 4));
  EXPECT_THROW(attach<double>(own.share()), ArgumentError);
  EXPECT_THROW(guest.share(), ArgumentError);
  guest(0, 2) = 1;
  own(1, 0) = 2;
  own.close();
  guest.close();  // Only a socket orders its thread with this one, which ThreadSanitizer cannot see.
  guest(0, 0) = own(0, 1) = 9;
  EXPECT_THROW(own.share(), ArgumentError);
  EXPECT_THAT(x.read<float>(), ElementsAre(2, 0, 0, 0, 0, 1));

  const auto read_only = x.mapped<const float>();
  EXPECT_THROW(attach<float>(read_only.share()), ArgumentError);
  *const_cast<float*>(read_only.data()) = 5;
  EXPECT_EQ(x[0][0].item<float>(), 2);
}

TEST(ApiWindows, AGetGivesItsBufferBackExactlyOnce) {
  const auto cu = connect();
  const auto x = cu.array<int>({1, 2, 3});
  std::array<int, 5> memory{};
  std::atomic<int> releases = 0;
  const std::int64_t stride = -8;
  outspan_destination buffer{&memory.back(), 8, &stride,
                             [](void* count) { ++*static_cast<std::atomic<int>*>(count); }, &releases};
  outspan_request* request = nullptr;
  EXPECT_EQ(outspan_array_get_async(x.handle(), &buffer, &request), OUTSPAN_ARGUMENT_ERROR);
  EXPECT_EQ(outspan_array_get_async(nullptr, &buffer, &request), OUTSPAN_ARGUMENT_ERROR);
  EXPECT_EQ(outspan_array_get_async(x.handle(), nullptr, &request), OUTSPAN_ARGUMENT_ERROR);
  EXPECT_EQ(releases, 2);
  EXPECT_THAT(memory, Each(0));
  buffer.bytes = 12;
  ASSERT_EQ(outspan_array_get_async(x.handle(), &buffer, &request), OUTSPAN_OK);
  Request(request).wait();
  EXPECT_EQ(releases, 3);
  EXPECT_THAT(memory, ElementsAre(3, 0, 2, 0, 1));
}

}  // namespace
}  // namespace outspan
