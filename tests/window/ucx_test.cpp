#include <gmock/gmock.h>

#include <future>
#include <numeric>

#include "window/transport.hpp"

namespace outspan::window {
namespace {

using ::testing::HasSubstr;
using Direction = Transfer::Direction;

class Ucx : public ::testing::TestWithParam<Interface> {
protected:
  static constexpr std::uint64_t kBytes = 40 << 20;

  /// Returns the failure's message.
  std::string move(Direction direction, const std::vector<ByteRange>& ranges) {
    const auto outcome = std::make_shared<std::promise<std::string>>();
    origin->start(
        {direction, {}, "the target", window->key(), reinterpret_cast<std::byte*>(local.data()), ranges},
        [outcome](const auto& failure) { outcome->set_value(failure ? failure->message : ""); });
    return outcome->get_future().get();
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

INSTANTIATE_TEST_SUITE_P(Ucx, Ucx, ::testing::Values(Interface{}, Interface{"lo"}));

}  // namespace
}  // namespace outspan::window
