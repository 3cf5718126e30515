#include "plan/planner.hpp"

#include <gmock/gmock.h>

#include <random>

#include "support/launches.hpp"

namespace outspan::testing {
namespace {

using ::testing::ElementsAre;

constexpr ArrayId kA{0}, kB{1};
constexpr std::uint64_t kBytes = 64 << 10;

/// A planner with two arrays and a stencil. No step is ever run.
class PretendCluster {
public:
  PretendCluster(std::size_t workers, std::uint64_t device_bytes, std::uint64_t host_bytes = kUnlimited)
      : PretendCluster(workers, {DeviceInfo{"CPU", device_bytes, device_bytes, true}}, host_bytes) {}

  PretendCluster(std::size_t workers, const std::vector<DeviceInfo>& devices,
                 std::uint64_t host_bytes = kUnlimited)
      : planner(cluster_of(workers, devices, host_bytes)) {
    planner.add_kernel({}, std::make_shared<ptx::Image>(kernel().image));
    for (const auto array : {kA, kB}) planner.add_array(array, kBytes, base_of(array), false);
  }

  Steps stencil(ArrayId out, ArrayId in) {
    const auto launch = make_launch(kernel(), {kBytes / 256, 1, 1}, {64, 1, 1},
                                    {Span{out, kBytes}, Span{in, kBytes}, std::int64_t{kBytes / 4}});
    const auto limits = planner.limits();
    const auto cut = cut_launch({kernel().program, launch, kernel().image.labels, limits.has_gpu()}, limits);
    const std::array queue{planner.admit({launch, std::make_shared<Cut>(cut)})};
    return planner.launch(queue).front().steps;
  }

  Planner planner;

private:
  static Cluster cluster_of(std::size_t workers, const std::vector<DeviceInfo>& devices,
                            std::uint64_t host_bytes) {
    Cluster cluster;
    for (std::size_t i = 0; i < workers; ++i) cluster.add_worker({"pretend", host_bytes}, devices);
    return cluster;
  }

  static const CompiledKernel& kernel() {
    static const auto compiled = compile(R"(__global__ void k(int* out, const int* in, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      out[i] = in[max(i - 1, 0)] + in[min(i + 1, n - 1)]; })");
    return compiled;
  }
};

DeviceInfo gpu(std::uint64_t capacity, std::uint64_t pool_bytes, std::vector<std::uint32_t> peers = {}) {
  return {"GPU", capacity, pool_bytes, false, 90, kMostSharedBytes, 1024, std::move(peers)};
}

template <class Order>
std::vector<ByteRange> ranges_of(const Steps& steps, WorkerId executor) {
  Region bytes;
  for (const auto& step : steps) {
    const auto* order = std::get_if<Order>(&step.action);
    if (order == nullptr || step.executor != executor) continue;
    bytes.add(Region::of(order->part.strips));
  }
  return bytes.ranges();
}

TEST(Plan, StencilSendsOnlyItsHaloBetweenWorkers) {
  PretendCluster cluster(2, kBytes / 4);
  cluster.stencil(kB, kA);
  const auto steps = cluster.stencil(kA, kB);
  EXPECT_THAT(ranges_of<step::Fetch>(steps, WorkerId{0}), ElementsAre(ByteRange{kBytes / 2, kBytes / 2 + 4}));
  EXPECT_THAT(ranges_of<step::Fetch>(steps, WorkerId{1}), ElementsAre(ByteRange{kBytes / 2 - 4, kBytes / 2}));
}

TEST(Plan, SixtyFourWorkersShareALaunchEvenly) {
  PretendCluster cluster(64, kBytes / 8);
  cluster.stencil(kB, kA);
  cluster.stencil(kA, kB);
  const auto counts = cluster.planner.statistics();
  EXPECT_EQ(counts.bytes_between_workers, 63 * 2 * 4);
  for (const auto& worker : counts.workers) EXPECT_EQ(worker.pieces, 2);
}

TEST(Plan, UncappedLocalWorkerMovesNothing) {
  PretendCluster cluster(1, kUnlimited);
  cluster.stencil(kB, kA);
  EXPECT_EQ(cluster.stencil(kA, kB).size(), 2);  // the run, and its conclusion
  EXPECT_EQ(cluster.planner.access(kA, {.reads = ByteRange{0, kBytes}}).steps.size(), 1);
}

TEST(Plan, DataThatFitsStaysOnTheDeviceAndAReadTakesOnlyItsBytes) {
  PretendCluster cluster(1, 2 * kBytes);
  for (int i = 0; i < 3; ++i) cluster.stencil(kB, kA), cluster.stencil(kA, kB);
  const auto steps = cluster.planner.access(kA, {.reads = ByteRange{40, 44}}).steps;
  EXPECT_THAT(ranges_of<step::Download>(steps, WorkerId{0}), ElementsAre(ByteRange{40, 44}));
  EXPECT_EQ(cluster.planner.statistics().bytes_to_device, 0);
}

TEST(Plan, AReadWaitsOnlyForTheWritersOfItsBytes) {
  PretendCluster cluster(1, kUnlimited);
  static_cast<void>(cluster.planner.fill(kA, {0, 100}, {1}));
  const auto high = cluster.planner.fill(kA, {100, 200}, {1}).steps;
  const auto read = cluster.planner.access(kA, {.reads = ByteRange{150, 160}}).steps;
  EXPECT_THAT(read.back().after, ElementsAre(high.front().id, high.back().id));
}

TEST(Plan, LaunchBeyondHostMemoryChangesNothingUntilItHasDiskSpace) {
  PretendCluster cluster(2, kBytes / 4, kBytes / 2);
  EXPECT_THROW(cluster.stencil(kB, kA), NeedsDisk);
  EXPECT_EQ(cluster.planner.statistics().workers.front().peak_host_bytes, 0);
  EXPECT_EQ(cluster.planner.fill(kA, {0, 8}, {1}).steps.front().id, StepId{0});
}

/// Runs steps in any order that their prerequisites allow, and returns the most bytes that a worker's
/// uploads and downloads have had in its host memory at once.
std::uint64_t peak_of(Steps steps, std::mt19937& random) {
  std::map<WorkerId, PageSet> memories;
  std::uint64_t peak = 0;
  StepSet left;
  for (const auto& step : steps) left.insert(step.id);
  while (!steps.empty()) {
    // The newest that is ready, most of the time.
    auto step = steps.rbegin() + static_cast<std::ptrdiff_t>(random() % 4 == 0 ? random() % steps.size() : 0);
    while (std::ranges::any_of(step->after, [&](StepId id) { return left.contains(id); })) ++step;
    auto& memory = memories[step->executor];
    std::visit(Overloaded{[&](const step::Evict& order) {
                            for (const auto range : order.pages) memory[order.array].remove(range);
                          },
                          [](const step::Move&) {},
                          [&](const auto& order) {
                            if constexpr (requires { order.part; })
                              memory[order.part.array].add(pages_of(Region::of(order.part.strips)));
                          }},
               step->action);
    peak = std::max(peak, bytes_of(memory));
    left.erase(step->id);
    steps.erase(std::prev(step.base()));
  }
  return peak;
}

TEST(Plan, NoOrderOfItsStepsExceedsHostMemory) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto cap = kPageBytes * (4 + random() % 4);
    PretendCluster cluster(2, kBytes / 8 + random() % (kBytes / 4), cap);
    Steps all;
    for (int launches = 0; launches < 4;) {
      try {
        std::ranges::move(launches % 2 == 0 ? cluster.stencil(kB, kA) : cluster.stencil(kA, kB),
                          std::back_inserter(all));
        ++launches;
      } catch (const NeedsDisk& need) {
        for (const auto& step : cluster.planner.reserve(need).steps)
          cluster.planner.succeed(all.emplace_back(step));
      }
    }
    EXPECT_GT(cluster.planner.statistics().bytes_from_disk, 0);
    EXPECT_THAT(peak_of(std::move(all), random),
                ::testing::AllOf(::testing::Gt(cap / 2), ::testing::Le(cap)));
  }
}

/// Runs stencils whose pieces take as many seconds for all of an array as `slowness` says of each worker and
/// launch. Returns worker 0's part of each launch.
std::vector<double> parts_over_time(int launches, const std::function<double(WorkerId, int)>& slowness) {
  PretendCluster cluster(2, kBytes);
  std::vector<double> parts(launches);
  std::int64_t clock = 0;
  for (int i = 0; i < launches; ++i) {
    for (const auto& step : i % 2 == 0 ? cluster.stencil(kB, kA) : cluster.stencil(kA, kB)) {
      if (const auto* run = std::get_if<step::Run>(&step.action)) {
        const auto part = static_cast<double>(run->piece.axes[0].size()) / run->launch.grid[0];
        const auto duration = static_cast<std::int64_t>(1e9 * part * slowness(step.executor, i));
        if (step.executor == WorkerId{0}) parts[i] += part;
        if (step.is_timed) cluster.planner.measure(step, duration, clock += duration);
      }
      cluster.planner.finish(step.id);
    }
  }
  return parts;
}

TEST(Plan, AFasterWorkerGetsItsDueAndKeepsIt) {
  const auto parts = parts_over_time(40, [](WorkerId worker, int) { return worker == WorkerId{0} ? 1 : 3; });
  EXPECT_EQ(parts.front(), 0.5);
  EXPECT_THAT(std::span(parts).subspan(4), ::testing::Each(0.75));
}

TEST(Plan, SharesFollowAWorkerThatRecovers) {
  const auto parts =
      parts_over_time(40, [](WorkerId worker, int i) { return worker == WorkerId{0} && i < 20 ? 7 : 1; });
  EXPECT_EQ(parts[19], 0.125);
  EXPECT_EQ(parts.back(), 0.5);
}

TEST(Plan, NoiseStallsAndBriefRunsLeaveAPartitionAlone) {
  std::mt19937 random(0);  // NOLINT(cert-msc51-cpp, cert-msc32-c, bugprone-random-generator-seed)
  const auto noise = [&](WorkerId, int) { return std::uniform_real_distribution(0.7, 1.3)(random); };
  const auto stall = [](WorkerId worker, int i) { return worker == WorkerId{0} && i == 5 ? 100 : 1; };
  const auto brief = [](WorkerId worker, int) { return worker == WorkerId{0} ? 1e-4 : 1e-3; };
  EXPECT_THAT(parts_over_time(100, noise), ::testing::Each(0.5));
  EXPECT_THAT(parts_over_time(100, stall), ::testing::Each(0.5));
  EXPECT_THAT(parts_over_time(100, brief), ::testing::Each(0.5));
}

TEST(Plan, LostWorkerTakesItsOwnBytesAndGetsNoMoreSteps) {
  PretendCluster cluster(2, kBytes / 4);
  cluster.stencil(kB, kA);
  const auto lost = cluster.planner.lose(WorkerId{1});
  ASSERT_EQ(lost.size(), 1);
  EXPECT_THAT(lost.at(kB).ranges(), ElementsAre(ByteRange{kBytes / 2, kBytes}));
  for (const auto& step : cluster.stencil(kB, kA)) EXPECT_NE(step.executor, WorkerId{1});
}

TEST(Plan, PeersCopyOnlyTheHaloAndNothingGoesThroughTheHost) {
  PretendCluster cluster(
      1, {gpu(kBytes * 7 / 4, kBytes * 7 / 4, {1}), gpu(kBytes * 7 / 4, kBytes * 7 / 4, {0})});
  for (int i = 0; i < 2; ++i) cluster.stencil(kB, kA), cluster.stencil(kA, kB);
  const auto before = cluster.planner.statistics();
  const auto steps = cluster.stencil(kB, kA);
  EXPECT_THAT(ranges_of<step::Move>(steps, WorkerId{0}),
              ElementsAre(ByteRange{kBytes / 2 - 4, kBytes / 2 + 4}));
  EXPECT_EQ(cluster.planner.statistics().bytes_to_device, before.bytes_to_device);
  EXPECT_EQ(cluster.planner.statistics().bytes_from_device, before.bytes_from_device);
}

TEST(Plan, ALaunchThatFitsOneGpuRunsWholeWhereItsDataIs) {
  PretendCluster cluster(1, {gpu(2 * kBytes, 2 * kBytes), gpu(2 * kBytes, 2 * kBytes)});
  for (int i = 0; i < 3; ++i) cluster.stencil(kB, kA), cluster.stencil(kA, kB);
  EXPECT_EQ(cluster.planner.statistics().devices.front().pieces, 6);
  EXPECT_EQ(cluster.planner.statistics().pieces, 6);
}

TEST(Plan, APoolGrowsBeforeAnyStepUsesItAndShrinksIfItCannot) {
  for (const auto granted : {4 * kBytes, kBytes / 2}) {
    PretendCluster cluster(1, {gpu(100 * kBytes, kBytes / 4)});
    try {
      cluster.stencil(kB, kA);
      FAIL() << "The launch was planned in memory that the pool does not have.";
    } catch (const NeedsRoom& need) {
      EXPECT_EQ(need.bytes, 2 * kBytes);
      const auto request = cluster.planner.grow(need).steps.front();
      EXPECT_EQ(request.id, StepId{0});
      cluster.planner.grown(request.id, granted);
    }
    cluster.stencil(kB, kA);
    const bool was_enough = granted >= 2 * kBytes;
    EXPECT_EQ(cluster.planner.limits().device_bytes, was_enough ? 100 * kBytes : granted);
    EXPECT_EQ(cluster.planner.statistics().pieces == 1, was_enough);
    EXPECT_LE(cluster.planner.statistics().devices.front().peak_bytes, granted);
    EXPECT_NE(cluster.planner.restore_capacities(), was_enough);
  }
}

TEST(Plan, AGpuThatIsNearlyFullDoesNotMakeItsNeighboursPiecesSmall) {
  const PretendCluster cluster(1, {gpu(1024, 1024), gpu(kBytes, kBytes), gpu(kBytes / 2, kBytes / 2)});
  EXPECT_EQ(cluster.planner.limits().devices, 2);
  EXPECT_EQ(cluster.planner.limits().device_bytes, kBytes / 2);
}

TEST(Plan, PrerequisitesPointBackAndPiecesStayInsideThePool) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const std::uint64_t cap = 1024 + random() % kBytes;
    PretendCluster cluster(1 + random() % 5, cap);
    for (int launch = 0; launch < 4; ++launch) {
      for (const auto& step : cluster.stencil(ArrayId{random() % 2}, ArrayId{random() % 2})) {
        for (const auto earlier : step.after) ASSERT_LT(earlier, step.id);
        const auto* run = std::get_if<step::Run>(&step.action);
        if (run == nullptr) continue;
        for (const auto& [array, range, base, place] : run->sites)
          ASSERT_TRUE((place && ByteRange{0, cap}.contains({place->of(range.begin), place->of(range.end)})));
      }
    }
  }
}

}  // namespace
}  // namespace outspan::testing
