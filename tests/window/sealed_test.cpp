#include <gmock/gmock.h>

#include <numeric>

#include "support/open_lobby.hpp"
#include "support/transfers.hpp"
#include "window/messages.hpp"
#include "window/sealed_transport.hpp"

namespace outspan::window {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using Direction = Transfer::Direction;

constexpr std::uint64_t kBytes = 6 << 20;
constexpr WorkerId kOrigin{0}, kOther{1};

enum class Target : std::uint8_t { LocalWorker, RemoteWorker, Controller };

class Sealed : public ::testing::TestWithParam<Target> {
protected:
  Sealed() {
    const auto key = wire::random_key();
    const auto first = origin_port.address.text(), second = target_port.address.text();
    if (GetParam() == Target::LocalWorker) {
      origin = open_sealed({key, kOrigin});
      target = open_sealed({key, kOther});
    } else {
      origin = open_sealed({key, kOrigin, {first, second}}, &origin_port);
      target = peer == kController ? open_sealed({key, peer, {first}})
                                   : open_sealed({key, peer, {first, second}}, &target_port);
    }
    window = target->expose(memory_of(remote));
    EXPECT_EQ(move(Direction::Put, {{0, 1}}), "");
    remote[0] = 2;
  }

  Transfer transfer(Direction direction, const std::vector<ByteRange>& ranges) {
    return {direction,
            {peer, "the target", window->key()},
            Layout::of(ranges),
            memory_of(local),
            Layout::of(ranges)};
  }
  Outcome begin(Direction direction, const std::vector<ByteRange>& ranges = {{0, kBytes}}) {
    return start(*origin, transfer(direction, ranges));
  }
  std::string move(Direction direction, const std::vector<ByteRange>& ranges) {
    auto message = message_of(begin(direction, ranges));
    const Freeze after_its_accesses(*target);
    return message;
  }
  /// Gives messages the time to reach a frozen transport.
  static void settle() { std::this_thread::sleep_for(50ms); }

  const WorkerId peer = GetParam() == Target::Controller ? kController : kOther;
  Bytes local = Bytes(kBytes, 1), remote = Bytes(kBytes, 2);
  wire::OpenLobby origin_port, target_port;
  std::unique_ptr<Transport> origin, target;
  std::unique_ptr<Window> window;
};

TEST_P(Sealed, GetAndPutMoveExactlyTheirRanges) {
  std::vector<ByteRange> ranges{{1, 2}, {2, 2}, {7, kBytes / 2}};
  for (auto at = kBytes - 100'000; at < kBytes; at += 10) ranges.push_back({at + 7, at + 10});
  std::iota(remote.begin(), remote.end(), 0);
  auto fetched = local, delivered = Bytes(kBytes, 9);
  for (const auto range : ranges) {
    for (auto* expected : {&fetched, &delivered})
      std::copy_n(&remote[range.begin], range.size(), &(*expected)[range.begin]);
  }
  ASSERT_EQ(move(Direction::Get, ranges), "");
  EXPECT_TRUE(local == fetched);
  std::ranges::fill(remote, 9);
  ASSERT_EQ(move(Direction::Put, ranges), "");
  EXPECT_TRUE(remote == delivered);
}

TEST_P(Sealed, WindowMayStartWithinItsArray) {
  window = target->expose(memory_of(remote).subspan(100, 10));
  auto put = transfer(Direction::Put, {{108, 110}});
  put.in_window = Layout::of(put.in_local.strips(), 100);
  local[109] = 7;
  ASSERT_EQ(message_of(start(*origin, put)), "");
  window.reset();
  EXPECT_THAT(std::span(remote).subspan(107, 4), ::testing::ElementsAre(2, 1, 7, 2));
}

TEST_P(Sealed, ShortTransferDoesNotWaitForALongOne) {
  std::optional<Freeze> frozen(*target);
  auto whole = begin(Direction::Get, {{1, kBytes}});
  std::promise<bool> was_first;
  origin->start(transfer(Direction::Get, {{0, 1}}),
                [&](const auto&) { was_first.set_value(whole.wait_for(0s) == std::future_status::timeout); });
  frozen.reset();
  EXPECT_TRUE(was_first.get_future().get());
  EXPECT_EQ(message_of(std::move(whole)), "");
}

TEST_P(Sealed, ClosedWindowIsNeverTouched) {
  std::optional<Freeze> frozen(*target);
  auto put = begin(Direction::Put);
  window.reset();
  window = target->expose(memory_of(remote));
  frozen.reset();
  EXPECT_THAT(message_of(std::move(put)), HasSubstr("closed that window"));
  EXPECT_TRUE(remote == Bytes(kBytes, 2));
}

TEST_P(Sealed, PutsOfALostPeerDoNotLandThoughTheyHaveArrived) {
  std::optional<Freeze> frozen(*target);
  auto put = begin(Direction::Put);
  settle();
  target->lose(kOrigin);
  frozen.reset();
  EXPECT_THAT(message_of(std::move(put)), HasSubstr("the target"));
  EXPECT_TRUE(remote == Bytes(kBytes, 2));
}

TEST_P(Sealed, AnswersOfALostPeerDoNotLandThoughTheyHaveArrived) {
  std::optional<Freeze> frozen_target(*target);
  auto get = begin(Direction::Get, {{0, 100}});
  settle();
  std::optional<Freeze> frozen_origin(*origin);
  frozen_target.reset();
  settle();
  origin->lose(peer);
  frozen_origin.reset();
  EXPECT_THAT(message_of(std::move(get)), HasSubstr("lost"));
  EXPECT_THAT(move(Direction::Get, {{0, 1}}), HasSubstr("lost"));
  EXPECT_TRUE(local == Bytes(kBytes, 1));
}

TEST_P(Sealed, LossFencesAStreamOfPuts) {
  std::vector<Outcome> puts(40);
  for (auto& put : puts) put = begin(Direction::Put);
  puts.front().wait();
  target->lose(kOrigin);
  std::ranges::fill(remote, 3);
  for (const auto& put : puts) put.wait();
  EXPECT_TRUE(remote == Bytes(kBytes, 3));
}

TEST_P(Sealed, StalledPutFailsAndDoesNotLandLater) {
  auto put = transfer(Direction::Put, {{0, kBytes}});
  put.window.patience = 200ms;
  std::optional<Freeze> frozen(*target);
  const auto failure = start(*origin, put).get().value_or(Failure{});
  EXPECT_EQ(failure.kind, ErrorKind::Worker);
  EXPECT_THAT(failure.message, HasSubstr("the target failed: nothing has moved for 0.2 s"));
  settle();
  frozen.reset();
  settle();
  window.reset();
  EXPECT_TRUE(remote == Bytes(kBytes, 2));
}

TEST_P(Sealed, BrokenConnectionFailsItsTransfers) {
  const auto get = transfer(Direction::Get, {{0, kBytes}});
  window.reset();
  target.reset();
  const auto failure = start(*origin, get).get().value_or(Failure{});
  EXPECT_EQ(failure.kind, ErrorKind::Worker);
  EXPECT_THAT(failure.message, HasSubstr("the target failed: it closed the connection"));
}

INSTANTIATE_TEST_SUITE_P(Sealed, Sealed,
                         ::testing::Values(Target::LocalWorker, Target::RemoteWorker, Target::Controller));

/// A worker whose peer is played by the test.
class SealedCaller : public ::testing::Test {
protected:
  Outcome get(const std::vector<ByteRange>& ranges, std::chrono::milliseconds patience = 30s) {
    const RemoteWindow window{kOther, "the target", wire::Encoder()(WindowKey{1, kBytes}).take(), patience};
    return start(*origin, {Direction::Get, window, Layout::of(ranges), memory_of(local), Layout::of(ranges)});
  }
  /// Returns after the introduction.
  std::unique_ptr<wire::Channel> answer_call() {
    auto channel = call.get();
    channel->receive(wire::soon());
    return channel;
  }
  /// Of a request that has only one.
  static Place next_place(wire::Channel& channel) {
    const auto request = channel.receive(wire::soon());
    Place place;
    EXPECT_LT(request.size(), 2 * sizeof place);
    std::memcpy(&place, std::span(request).last(sizeof place).data(), sizeof place);
    return place;
  }

  static constexpr std::uint64_t kChunkBytes = kMessageBytes - sizeof(Place);
  Bytes local = Bytes(kBytes, 1);
  const wire::Key key = wire::random_key();
  wire::OpenLobby origin_port, target_port;
  const std::vector<std::string> addresses{origin_port.address.text(), target_port.address.text()};
  std::future<std::unique_ptr<wire::Channel>> call = target_port.await({key});
  std::unique_ptr<Transport> origin = open_sealed({key, kOrigin, addresses}, &origin_port);
};

TEST_F(SealedCaller, ShortRowsShareOneMessage) {
  std::vector<ByteRange> rows;
  for (std::uint64_t at = 0; rows.size() < 1000; at += 100) rows.push_back({at, at + 8});
  get(rows);
  EXPECT_EQ(next_place(*answer_call()).rows, 1000);
}

TEST_F(SealedCaller, AsksForLittleUntilItIsAnswered) {
  get({{0, kBytes}});
  const auto channel = answer_call();
  for (int chunk = 0; chunk < 8; ++chunk) EXPECT_EQ(next_place(*channel).width, kChunkBytes);
  EXPECT_THROW(channel->receive(wire::Clock::now() + 100ms), wire::TimedOut);
  channel->send(Bytes(1 + kChunkBytes));
  EXPECT_EQ(next_place(*channel).begin, 8 * kChunkBytes);
}

TEST_F(SealedCaller, SlowTransferIsNoStall) {
  auto outcome = get({{0, 8 * kChunkBytes}}, 1s);
  const auto channel = answer_call();
  for (int chunk = 0; chunk < 8; ++chunk) {
    std::this_thread::sleep_for(180ms);
    channel->send(Bytes(1 + next_place(*channel).width));
  }
  EXPECT_EQ(message_of(std::move(outcome)), "");
}

TEST_F(SealedCaller, AnswerOfAWrongLengthIsNotApplied) {
  auto outcome = get({{0, 10}});
  const auto channel = answer_call();
  next_place(*channel);
  channel->send(Bytes(1 + 11));
  EXPECT_THAT(message_of(std::move(outcome)), HasSubstr("bytes after its end"));
  EXPECT_EQ(local[0], 1);
}

TEST_F(SealedCaller, AnotherContextIsTurnedAway) {
  try {
    open_sealed({wire::random_key(), kController, {addresses.front()}});
    ADD_FAILURE() << "It was let in.";
  } catch (const WorkerError& error) {
    EXPECT_THAT(error.what(), HasSubstr("does not serve this context"));
  }
}

TEST_F(SealedCaller, CallThatReachesAnotherWorkerMovesNothing) {
  Bytes remote(kBytes, 2);
  wire::OpenLobby port;
  const auto third = open_sealed({key, WorkerId{2}, addresses}, &port);
  const auto window = third->expose(memory_of(remote));
  origin.reset();
  origin = open_sealed({key, kOrigin, {addresses.front(), port.address.text()}}, &origin_port);
  EXPECT_THAT(message_of(get({{0, 10}})), HasSubstr("closed the connection"));
  EXPECT_EQ(local[0], 1);
}

}  // namespace
}  // namespace outspan::window
