#include <gmock/gmock.h>

#include <csignal>
#include <numeric>
#include <outspan/outspan.hpp>
#include <thread>

namespace outspan {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kRotate = R"(__global__ void k(int* out, const int* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[n - 1 - i] + 1; })";
constexpr const char* kSpin = "__global__ void k(volatile int* x) { while (*x == 0) *x = 0; }";

TEST(Api, ThreadsShareTwoCappedWorkers) {
  constexpr int kCount = 1 << 15;
  const auto cu = connect({{"workers", "2"}, {"device_memory", "64KiB"}, {"poison", "yes"}});
  const auto rotate = cu.buildkernel(kRotate, "k")(kCount / 128, 128);
  const auto work = [&](int first) {
    std::vector<int> values(kCount);
    std::iota(values.begin(), values.end(), first);
    const auto a = cu.array(values), b = cu.zeros<int>({kCount});
    for (int i = 0; i < 5; ++i) rotate(b, a, kCount), rotate(a, b, kCount);
    std::iota(values.begin(), values.end(), first + 10);
    EXPECT_TRUE(a.copy().read<int>() == values);
  };
  {
    const std::jthread one(work, 0), other(work, 1000);
  }
  EXPECT_EQ(cu.counter("launches"), 20);
  cu.close();
}

TEST(Api, AModulesKernelsShareVariablesThatOutliveIt) {
  const auto cu = connect();
  auto module = std::optional(cu.buildmodule(R"(__constant__ int step = 1; __device__ int sum[2] = {FIRST};
    template <int At> __global__ void add() { sum[At] += step; printf("%d;", sum[At]); })",
                                             {"-DFIRST=5"}));
  const auto first = module->kernel("add<0>")(1, 1), second = module->kernel("add<1>")(1, 1);
  const auto step = module->variable<int>("step"), sum = module->variable<int>("sum");
  EXPECT_THROW(module->variable<double>("step"), ArgumentError);
  module.reset();
  ::testing::internal::CaptureStdout();
  first();
  step.fill(10);
  second(), first();
  EXPECT_THAT(sum.read<int>(), ElementsAre(16, 10));
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), "6;10;16;");
}

TEST(Api, ViewsStructsAndFiles) {
  struct Step {
    char times;
    double by;
  };
  const auto cu = connect();
  const auto x = cu.zeros<double>({2, 3});
  x[1].fill(1.0);
  cu.buildkernel(
      "struct S { char times; double by; }; __global__ void k(double* x, S s, int* none) {"
      "  if (!none) x[threadIdx.x] += s.times * s.by; }",
      "k")(1, 2)(x.reshape({-1}).slice(2, 4), Step{3, 0.5}, nullptr);
  const auto path = ::testing::TempDir() + "outspan-api-" + std::to_string(getpid());
  x.slice(INT64_MAX, INT64_MIN, -1).save(path);
  EXPECT_THAT(cu.load(path).read<double>(), ElementsAre(2.5, 1, 1, 0, 0, 1.5));
  EXPECT_EQ(std::remove(path.c_str()), 0);
}

TEST(Api, EachCauseHasItsOwnException) {
  const auto cu = connect({{"device_memory", "1KiB"}});
  const auto x = cu.zeros<int>({1024});
  const auto rotate = cu.buildkernel(kRotate, "k");
  EXPECT_THROW(cu.buildkernel("nonsense", "k"), CompileError);
  EXPECT_THROW(rotate(1, 1)(x, x, 1LL << 31), ArgumentError);
  EXPECT_THROW(x.read<float>(), ArgumentError);
  EXPECT_THROW(x[1024], IndexError);
  EXPECT_THROW(rotate(1, 1024)(x, x, 1024), CapacityError);
  rotate(1, 1)(x, x, 0);
  EXPECT_THROW(x.read<int>(), KernelError);
  x.fill(4);
  EXPECT_THAT(x.read<int>(), Each(4));
}

TEST(Api, NullPointersAreErrors) {
  const auto cu = connect();
  outspan_array* array = nullptr;
  EXPECT_EQ(outspan_sync(nullptr), OUTSPAN_ARGUMENT_ERROR);
  EXPECT_EQ(outspan_zeros(cu.handle(), "int", nullptr, 1, &array), OUTSPAN_ARGUMENT_ERROR);
  EXPECT_THAT(outspan_last_error(), HasSubstr("`shape` is NULL"));
  EXPECT_EQ(outspan_zeros(cu.handle(), "int", nullptr, 0, nullptr), OUTSPAN_ARGUMENT_ERROR);
  EXPECT_EQ(outspan_array_read(cu.zeros<int>({1}).handle(), nullptr, 4), OUTSPAN_ARGUMENT_ERROR);
  EXPECT_EQ(outspan_launch(nullptr, nullptr, nullptr, 0), OUTSPAN_ARGUMENT_ERROR);
  EXPECT_EQ(array, nullptr);
}

TEST(Api, InterruptEndsAWaitAndCloseEndsTheKernel) {
  const auto cu = connect();
  cu.buildkernel(kSpin, "k")(1, 1)(cu.zeros<int>({1}));
  outspan_set_interrupt_check([] { return 1; });
  EXPECT_EQ(outspan_sync(cu.handle()), OUTSPAN_INTERRUPTED);
  outspan_set_interrupt_check(nullptr);
  EXPECT_EQ(outspan_close(cu.handle()), OUTSPAN_OK);
  EXPECT_THROW(cu.sync(), ArgumentError);
}

TEST(Api, WhatAKilledWorkerWasDoingIsDoneAgain) {
  constexpr int kCount = 1 << 17, kLaunches = 20;
  for (const auto* workers : {"1", "2"}) {
    const auto cu =
        connect({{"workers", workers}, {"device_memory", "256KiB"}, {"checkpoint_interval", "0"}});
    const auto stats = cu.stats_json();
    const auto add =
        cu.buildkernel("__global__ void k(int* x) { ++x[blockIdx.x * 256 + threadIdx.x]; }", "k");
    const auto x = cu.zeros<int>({kCount});
    for (int launch = 0; launch < kLaunches; ++launch) {
      add(kCount / 256, 256)(x);
      if (launch % 4 == 0) cu.sync();
      if (launch == kLaunches / 2) {
        ASSERT_EQ(kill(std::stoi(stats.substr(stats.find("\"pid\":") + 6)), SIGKILL), 0);
      }
    }
    EXPECT_EQ(x.read<int>(), std::vector(kCount, kLaunches));
  }
}

TEST(Api, KilledWorkerFailsWhatItWasDoing) {
  const auto cu = connect({{"recovery", "off"}});
  const auto stats = cu.stats_json();
  const auto x = cu.zeros<int>({1});
  cu.buildkernel(kSpin, "k")(1, 1)(x);
  ASSERT_EQ(kill(std::stoi(stats.substr(stats.find("\"pid\":") + 6)), SIGKILL), 0);
  EXPECT_THROW(x.item<int>(), WorkerError);
}

}  // namespace
}  // namespace outspan
