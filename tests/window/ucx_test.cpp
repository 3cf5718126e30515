#include <gmock/gmock.h>

#include <numeric>

#include "support/transfers.hpp"

namespace outspan::window {
namespace {

using ::testing::HasSubstr;
using Direction = Transfer::Direction;

class Ucx : public ::testing::TestWithParam<Interface> {
protected:
  static constexpr std::uint64_t kBytes = 40 << 20;

  /// Returns the failure's message.
  std::string move(Direction direction, const std::vector<ByteRange>& ranges) {
    return message_of(start(
        *origin,
        {direction, {}, "the target", window->key(), reinterpret_cast<std::byte*>(local.data()), ranges}));
  }

  Bytes local = Bytes(kBytes, 1), remote = Bytes(kBytes, 2);
  std::unique_ptr<Transport> target = open_ucx(GetParam()), origin = open_ucx(GetParam());
  std::unique_ptr<Window> window = target->expose(std::as_writable_bytes(std::span(remote)));
};

TEST_P(Ucx, GetAndPutMoveExactlyTheirRanges) {
  ASSERT_EQ(move(Direction::Get, {{1, 2}, {7, kBytes - 3}}), "");
  Bytes expected(kBytes, 2);
  for (const std::uint64_t kept : {0UL, 2UL, 3UL, 4UL, 5UL, 6UL, kBytes - 3, kBytes - 2, kBytes - 1})
    expected[kept] = 1;
  EXPECT_TRUE(local == expected);

  std::iota(local.begin(), local.begin() + 9000, 0);
  ASSERT_EQ(move(Direction::Put, {{0, 9000}, {kBytes - 3, kBytes}}), "");
  const auto sent = std::exchange(local, Bytes(kBytes));
  ASSERT_EQ(move(Direction::Get, {{0, kBytes}}), "");
  EXPECT_TRUE(local == sent);
}

TEST_P(Ucx, RangeOutsideTheWindowMovesNothing) {
  EXPECT_THAT(move(Direction::Get, {{0, 1}, {kBytes - 1, kBytes + 1}}), HasSubstr("outside its window"));
  EXPECT_EQ(local[0], 1);
}

TEST_P(Ucx, LostPeerFailsItsTransfers) {
  ASSERT_EQ(move(Direction::Get, {{0, 1}}), "");
  origin->lose({});
  EXPECT_THAT(move(Direction::Get, {{0, 1}}), HasSubstr("the target"));
}

TEST(UcxOverTcp, StalledTransferFails) {
  std::vector<std::byte> local(100), remote(100);  // UCX may answer after the window has gone.
  // Over shared memory, the target's thread would not be needed.
  setenv("UCX_TLS", "tcp", 1);
  const auto target = open_ucx("lo"), origin = open_ucx("lo");
  unsetenv("UCX_TLS");
  const auto window = target->expose(remote);
  Transfer get{Direction::Get, {}, "the target", window->key(), local.data(), {{0, 100}}};
  ASSERT_EQ(message_of(start(*origin, get)), "");
  const Freeze frozen(*target);
  get.patience = std::chrono::milliseconds(200);
  const auto failure = start(*origin, get).get().value_or(Failure{});
  EXPECT_EQ(failure.kind, ErrorKind::Worker);
  EXPECT_THAT(failure.message, HasSubstr("the target failed: nothing has moved for 0.2 s"));
}

INSTANTIATE_TEST_SUITE_P(Ucx, Ucx, ::testing::Values(Interface{}, Interface{"lo"}));

}  // namespace
}  // namespace outspan::window
