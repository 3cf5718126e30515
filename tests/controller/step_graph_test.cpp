#include "controller/step_graph.hpp"

#include <gmock/gmock.h>

namespace outspan {
namespace {

using ::testing::ElementsAre;

std::vector<std::uint64_t> released(StepGraph& graph) {
  std::vector<std::uint64_t> ids;
  while (const auto* step = graph.next()) ids.push_back(raw(step->id));
  return ids;
}

TEST(StepGraph, OnlyOtherProcessesStepsMustFinishFirst) {
  constexpr WorkerId kA{0}, kB{1};
  StepGraph graph;
  graph.add({StepId{0}, kA, {}});
  graph.add({StepId{1}, kA, {StepId{0}}});
  graph.add({StepId{2}, kB, {StepId{0}}});
  graph.add({StepId{3}, kB, {StepId{2}}});
  graph.add({StepId{4}, kB, {}});
  EXPECT_THAT(released(graph), ElementsAre(0, 4, 1));
  graph.finish(StepId{0});
  EXPECT_THAT(released(graph), ElementsAre(2, 3));
  EXPECT_THAT(graph.handed_to(kA), ElementsAre(StepId{1}));
}

}  // namespace
}  // namespace outspan
