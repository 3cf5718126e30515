#include "controller/ledger.hpp"

#include <gmock/gmock.h>

namespace outspan {
namespace {

constexpr ArrayId kA{0}, kB{1};
constexpr ByteRange kAll{0, 64};

Effects overwriting(ArrayId array) { return {{array, {{}, kAll, kAll}}}; }

/// Launch 1 overwrites A in steps 0 and 2, and launch 2 overwrites B in step 1. They conclude as 3 and 4.
Ledger with_interleaved_launches() {
  Ledger ledger;
  ledger.open(StepId{3}, overwriting(kA), 1);
  ledger.interleave({{StepId{0}}, {StepId{2}}, {StepId{3}}}, StepId{4});
  ledger.open(StepId{4}, overwriting(kB), 2);
  ledger.interleave({{StepId{1}}, {StepId{4}}}, StepId{4});
  return ledger;
}

TEST(Ledger, AnInterleavedStepFailsItsOwnLaunch) {
  auto ledger = with_interleaved_launches();
  ledger.fail({StepId{1}, WorkerId{0}, {}, step::Run{}}, {ErrorKind::Kernel, "it trapped"});
  ledger.conclude(StepId{3});
  ledger.conclude(StepId{4});
  EXPECT_FALSE(ledger.is_spoilt(kA, kAll));
  EXPECT_TRUE(ledger.is_spoilt(kB, kAll));
  EXPECT_THAT([&] { ledger.raise_unseen(); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("Launch 2")));
}

TEST(Ledger, ALaunchDoesNotHealItsOwnBytesThatAnEarlierOneFailedToSave) {
  auto ledger = with_interleaved_launches();
  ledger.fail({StepId{2}, WorkerId{0}, {}, step::Download{{kB, {Strip::of(kAll)}}}},
              {ErrorKind::Worker, "the copy failed"});
  ledger.conclude(StepId{3});
  ledger.conclude(StepId{4});
  EXPECT_TRUE(ledger.is_spoilt(kB, kAll));

  ledger.open(StepId{5}, overwriting(kB), 3);
  ledger.conclude(StepId{5});
  EXPECT_FALSE(ledger.is_spoilt(kB, kAll));
}

}  // namespace
}  // namespace outspan
