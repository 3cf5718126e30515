#include "launcher/fleet.hpp"

#include <gtest/gtest.h>

namespace outspan::launcher {
namespace {

TEST(Fleet, NoticesACarrierWhoseSignalWasTaken) {
  const Signals signals;
  std::vector<Link> links(1);
  links[0].nodes = {{"node"}};
  links[0].process = std::make_unique<Subprocess>(Subprocess::Setup{{"true"}});
  auto& carrier = *links[0].process;
  Fleet fleet(std::move(links), signals, std::chrono::hours(1));
  await_input({signals.descriptor()});
  signals.take();
  ASSERT_TRUE(carrier.ending());

  const auto deadline = Clock::now() + std::chrono::seconds(20);
  const auto reports = fleet.wait(deadline);
  EXPECT_LT(Clock::now(), deadline);
  ASSERT_EQ(reports.size(), 1U);
  EXPECT_EQ(reports[0].message.kind, Message::Kind::Gone);
}

}  // namespace
}  // namespace outspan::launcher
