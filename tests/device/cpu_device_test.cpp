#include <gmock/gmock.h>

#include <future>

#include "support/launches.hpp"

namespace outspan::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(CpuDevice, EventsOrderCommands) {
  constexpr std::uint64_t kBytes = (3 << 20) + 5;
  Bytes host(kBytes);
  std::promise<void> done;
  const auto device = device::open_cpu_device(3, kBytes);
  auto* pool = device->pool();
  const auto gate = std::make_shared<Event>();
  auto last = gate;
  for (std::uint8_t value = 1; value <= 9; ++value)
    last = device->enqueue(device::Clear{{{pool, kBytes}}, value * 0x01010101U}, {last}, [](const auto&) {});
  device->enqueue(device::Copy{device::Copy::Direction::FromDevice,
                               {{reinterpret_cast<std::byte*>(host.data()), pool, kBytes}}},
                  {last}, [&](const auto&) { done.set_value(); });
  EXPECT_EQ(pool[0], std::byte{0});
  gate->signal();
  done.get_future().get();
  EXPECT_EQ(std::ranges::count(host, 9), kBytes);
}

TEST(CpuDevice, PieceRunsItsOwnBlocksAndTripsWithTheLaunchsGrid) {
  const auto kernel = compile(R"(__global__ void k(char* x, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) x[i] = gridDim.x; })");
  const auto launch = make_launch(kernel, {2, 1, 1}, {2, 1, 1}, {Span{{}, 12}, 12});
  auto piece = Piece::whole(launch.grid);
  piece.axes[0] = piece.axes[Piece::kTripAxis] = {1, 2};
  Memory memory{Bytes(12)};
  EXPECT_FALSE(Bench(kernel).run_anywhere(launch, piece, memory));
  EXPECT_THAT(memory[0], ElementsAre(0, 0, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0));
}

TEST(CpuDevice, AtomicsFromManyThreadsAreAllCounted) {
  const auto kernel = compile("__global__ void k(unsigned* x) { atomicAdd(x, 1); }");
  Memory memory{Bytes(4)};
  EXPECT_FALSE(Bench(kernel).run_whole(make_launch(kernel, {1024, 1, 1}, {64, 1, 1}, {Span{{}, 4}}), memory));
  EXPECT_THAT(memory[0], ElementsAre(0, 0, 1, 0));
}

TEST(CpuDevice, OverrunWritesNothingBeyondItsArray) {
  const auto kernel = compile("__global__ void k(char* x) { x[blockIdx.x * 64 + threadIdx.x] = 1; }");
  Memory memory{Bytes(4096)};
  const auto failure =
      Bench(kernel).run_whole(make_launch(kernel, {64, 1, 1}, {64, 1, 1}, {Span{{}, 1000}}), memory);
  EXPECT_THAT(failure.value_or(Failure{}).message, HasSubstr("of 'x', which has 1000 bytes"));
  EXPECT_THAT(std::span(memory[0]).subspan(1000), Each(0));
}

}  // namespace
}  // namespace outspan::testing
