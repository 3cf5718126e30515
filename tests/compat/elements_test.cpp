#include <gmock/gmock.h>

#include <random>
#include <thread>

#include "compat/polyglot.hpp"
#include "support/random_kernel.hpp"

namespace outspan::compat {
namespace {

constexpr const char* kAdd = R"(__global__ void k(int* out, const int* in, int first, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[first + i] = in[first + i] + 1; })";
constexpr std::int64_t kCount = 9000;

struct Program {
  explicit Program(const OptionTexts& options) : languages(options) {}

  ObjectPtr array() {
    return *languages.eval("controller", "int[" + std::to_string(kCount) + "]").as<ObjectPtr>();
  }
  void add(const ObjectPtr& out, const ObjectPtr& in, std::int64_t first, std::int64_t count) const {
    call(call(kernel, List{count / 128 + 1, std::int64_t{128}}), List{out, in, first, count});
  }

  Polyglot languages;
  Value kernel = call(languages.eval("controller", "buildkernel"), List{std::string(kAdd), std::string("k")});
};

/// Single elements, launches and copies, in random order, beside the same on plain vectors.
void compare_with_vectors(Program& program, unsigned seed) {
  std::mt19937 random(seed);
  const std::array arrays{program.array(), program.array(), program.array()};
  std::vector model(3, std::vector<std::int64_t>(kCount));
  for (int step = 0; step < 120; ++step) {
    const auto own = random() % 3, other = random() % 3;
    const auto first = static_cast<std::int64_t>(random() % kCount);
    const auto count =
        static_cast<std::int64_t>(random() % (random() % 2 == 0 ? 3 : kCount)) % (kCount - first) + 1;
    const auto& array = arrays.at(own);
    const auto action = random() % 8;
    if (action < 3) program.add(array, arrays.at(other), first, count);
    if (action == 3) {
      call(array->member("copyFrom"), List{arrays.at(other), count});
      for (std::int64_t i = 0; i < count; ++i) model[own][i] = model[other][i];
    }
    for (auto i = first; i < first + count; ++i) {
      if (action < 3) model[own][i] = model[other][i] + 1;
      if (action == 4 || action == 5)
        array->set(i, model[own][i] = static_cast<std::int64_t>(random() % 1000));
      if (action == 5 || action == 6) {
        ASSERT_EQ(*array->get(i).as<std::int64_t>(), model[own][i]) << "seed " << seed << ", step " << step;
      }
    }
  }
  for (std::size_t own = 0; own < 3; ++own) {
    for (std::int64_t i = 0; i < kCount; ++i)
      ASSERT_EQ(*arrays.at(own)->get(i).as<std::int64_t>(), model[own][i]) << seed;
  }
}

TEST(Elements, KeepProgramOrderWithLaunchesOnEveryKindOfContext) {
  for (const OptionTexts& options :
       {OptionTexts{}, OptionTexts{{"outspan.device_memory", "32KiB"}, {"outspan.poison", "on"}},
        OptionTexts{{"outspan.workers", "2"}, {"controller.WorkerSelectionPolicy", "round-robin"}}}) {
    Program program(options);
    const auto work = [&](unsigned parity) {
      for (auto seed = parity; seed < testing::seed_count(2); seed += 2) compare_with_vectors(program, seed);
    };
    {
      const std::jthread one(work, 0), other(work, 1);
    }
    program.languages.close();
  }
}

TEST(Elements, WrittenByOneThreadSurviveTheLaunchesOfAnother) {
  Program program(OptionTexts{{"outspan.workers", "2"}});
  const auto array = program.array();
  constexpr std::int64_t kShared = 100, kLaunches = 50;
  {
    const std::jthread launching([&] {
      for (int i = 0; i < kLaunches; ++i) program.add(array, array, 0, kShared);
    });
    for (auto i = kShared; i < kCount; ++i) array->set(i, i);
  }
  for (std::int64_t i = 0; i < kCount; ++i)
    ASSERT_EQ(*array->get(i).as<std::int64_t>(), i < kShared ? kLaunches : i);
}

TEST(Elements, OfAClosedContextAreRefused) {
  Program program({});
  const auto array = program.array();
  array->set(0, 1.0);
  program.languages.close();
  EXPECT_THROW(array->get(0), ArgumentError);
  EXPECT_THROW(array->set(0, 2.0), ArgumentError);
}

TEST(JavaScript, HoldsArraysAndFunctionsWithoutLeaks) {
  Program program({});
  const auto array = program.array();
  const auto fill =
      program.languages.eval("js", "(list, f) => { kept = [list, f]; list[0][1] = f(2); return () => 1; }");
  call(fill, List{List{array}, program.languages.eval("js", "x => x * x")});
  EXPECT_EQ(*array->get(1).as<std::int64_t>(), 4);
  EXPECT_THAT([&] { call(fill, List{Value(List{})}); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("Index 0")));
}

}  // namespace
}  // namespace outspan::compat
