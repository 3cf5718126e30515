#include "plan/policy.hpp"

#include <gmock/gmock.h>

namespace outspan {
namespace {

using Rule = PolicySettings::Rule;
using Parents = PolicySettings::Parents;

Policy::Use reads(std::uint64_t array, std::uint64_t bytes = 100) { return {ArrayId{array}, bytes, false}; }
Policy::Use writes(std::uint64_t array, std::uint64_t bytes = 100) { return {ArrayId{array}, bytes, true}; }

/// Among three places.
struct Chooser : Policy {
  explicit Chooser(PolicySettings settings) : Policy(std::move(settings), 3) {}

  Place launch(const std::vector<Use>& uses) {
    const auto choice = choose({0, 1, 2}, uses);
    record(choice, {choice.place}, uses);
    return choice.place;
  }
  /// As if the array had been written on the host and then read in these places.
  void put(std::uint64_t array, const std::vector<Place>& places) {
    use_on_host(ArrayId{array}, true);
    for (const auto place : places) record({place}, {place}, {reads(array)});
    synchronize();
  }
};

TEST(Policy, StepsRunThroughTheVectorAndTheWorkersIndependently) {
  Chooser chooser({.rule = Rule::Steps, .steps = {2, 1}});
  std::string places;
  for (int i = 0; i < 9; ++i) places += std::to_string(chooser.launch({}));
  EXPECT_EQ(places, "001220112");
}

TEST(Policy, ANewArrayIsEverywhereForGroutAndOnTheHostForGrcuda) {
  Chooser grout({.rule = Rule::LargestShare}), grcuda({.rule = Rule::LargestShare, .is_among_devices = true});
  for (std::uint64_t array = 0; array < 3; ++array) {
    EXPECT_EQ(grout.launch({writes(array)}), 0);
    EXPECT_EQ(grcuda.launch({writes(array)}), array);
  }
}

TEST(Policy, AShareMustExceedTheThresholdAndOnlyFallbacksRotate) {
  Chooser chooser({.rule = Rule::LargestShare});
  const auto with = [&](const std::vector<Policy::Use>& uses) {
    chooser.put(0, {2});
    chooser.put(1, {});
    return chooser.launch(uses);
  };
  EXPECT_EQ(with({reads(0, 90), reads(1, 10)}), 0);
  EXPECT_EQ(with({reads(0, 91), reads(1, 9)}), 2);
  EXPECT_EQ(with({reads(0, 90), reads(0, 90), reads(1, 10)}), 2);
  EXPECT_EQ(with({}), 1);
}

TEST(Policy, AWriteLeavesOnlyTheWriterEvenIfTheArrayIsAlsoRead) {
  Chooser chooser({.rule = Rule::LargestShare});
  chooser.record({1}, {1}, {writes(0), reads(0)});
  EXPECT_EQ(chooser.launch({reads(0)}), 1);
  chooser.use_on_host(ArrayId{0}, false);
  EXPECT_EQ(chooser.launch({reads(0)}), 1);
  chooser.distribute(ArrayId{0});
  EXPECT_EQ(chooser.launch({reads(0)}), 0);
}

TEST(Policy, MinminTakesTheFastestHolderAndMinmaxTheSlowest) {
  for (const auto& [rule, expected] : {std::pair(Rule::FastestLink, 2), std::pair(Rule::SlowestLink, 1)}) {
    Chooser chooser({.rule = rule,
                     .is_among_devices = true,
                     .threshold = 0.1,
                     .bandwidths = {{{kHost, 1}, 10}, {{0, 1}, 10}, {{kHost, 2}, 1}, {{0, 2}, 50}}});
    chooser.put(0, {1, 2});
    chooser.put(1, {0});
    EXPECT_EQ(chooser.launch({reads(0, 1000), reads(1, 100)}), expected);
  }
}

TEST(Policy, StreamAwareTakesTheDeviceWithFewestPendingChains) {
  Chooser chooser({.rule = Rule::FewestStreams, .is_among_devices = true});
  for (const auto& [array, expected] : {std::pair(0, 0), {0, 0}, {1, 1}, {2, 2}, {3, 0}, {4, 1}})
    EXPECT_EQ(chooser.launch({writes(array)}), expected);
  chooser.synchronize();
  EXPECT_EQ(chooser.launch({writes(2)}), 0);
}

TEST(Policy, ALaunchWithPendingParentsGoesWhereTheParentRuleSays) {
  for (const auto& [parents, expected] : {std::pair(Parents::First, "010002"),
                                          {Parents::FirstUnclaimed, "010120"},
                                          {Parents::AmongUnclaimed, "010112"},
                                          {Parents::Early, "012012"}}) {
    Chooser chooser({.rule = Rule::RoundRobin, .is_among_devices = true, .parents = parents});
    std::string places;
    for (const auto& uses : std::vector<std::vector<Policy::Use>>{
             {writes(0)}, {writes(1)}, {reads(0), reads(1)}, {reads(0), reads(1)}, {reads(0), reads(1)}})
      places += std::to_string(chooser.launch(uses));
    chooser.use_on_host(ArrayId{1}, false);
    EXPECT_EQ(places + std::to_string(chooser.launch({reads(1)})), expected);
  }
}

}  // namespace
}  // namespace outspan
