#include <gmock/gmock.h>
#include <sys/socket.h>

#include <future>

#include "wire/handshake.hpp"
#include "wire/messages.hpp"

namespace outspan::wire {
namespace {

using ::testing::HasSubstr;

Clock::time_point soon() { return Clock::now() + std::chrono::seconds(30); }

struct Pair {
  Pair() {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
    controller = std::make_unique<Channel>(FileDescriptor(ends[0]));
    worker = std::make_unique<Channel>(FileDescriptor(ends[1]), kLongestGreeting);
  }

  /// What each side complains of, together.
  std::string shake(const Token& theirs, std::string_view their_version = OUTSPAN_VERSION) const {
    const auto attempt = [](Channel& channel, Side side, const Token& token, std::string_view version) {
      try {
        shake_hands(channel, side, token, soon(), version);
        return std::string();
      } catch (const Refused& refusal) {
        return std::string(refusal.what());
      }
    };
    auto other =
        std::async(std::launch::async, [&] { return attempt(*worker, Side::Worker, theirs, their_version); });
    const auto own = attempt(*controller, Side::Controller, {{1}, "ours"}, OUTSPAN_VERSION);
    return own + other.get();
  }

  std::unique_ptr<Channel> controller, worker;
};

TEST(Channel, MessagesOfAnySizeArriveWholeAndInOrder) {
  const Pair pair;
  ASSERT_EQ(pair.shake({{1}}), "");
  const std::vector<Bytes> messages{{}, Bytes(5 << 20, 7), {1, 2, 3}, Bytes(70'000, 9)};
  auto receiver = std::async(std::launch::async, [&] {
    std::vector<Bytes> received(messages.size());
    for (auto& message : received) message = pair.worker->receive(soon());
    pair.worker->send({});
    return received;
  });
  for (const auto& message : messages) pair.controller->send(message);
  pair.controller->receive(soon());
  EXPECT_TRUE(receiver.get() == messages);
}

TEST(Channel, SealedMessageCannotBeReadOrReplayed) {
  const Pair pair;
  ASSERT_EQ(pair.shake({{1}}), "");
  const Bytes message(40, 's');
  pair.controller->send(message);
  std::string seen(100, '\0');
  seen.resize(static_cast<std::size_t>(recv(pair.worker->descriptor(), seen.data(), seen.size(), MSG_PEEK)));
  EXPECT_THAT(seen, Not(HasSubstr("ssssssss")));
  ::send(pair.controller->descriptor(), seen.data(), seen.size(), 0);
  EXPECT_EQ(pair.worker->receive(soon()), message);
  EXPECT_THROW(pair.worker->receive(soon()), ConnectionLost);
}

TEST(Channel, AlteredMessageEndsTheConnection) {
  const Pair pair;
  ASSERT_EQ(pair.shake({{1}}), "");
  pair.controller->send(Bytes(40));
  Bytes frame(100);
  frame.resize(static_cast<std::size_t>(recv(pair.worker->descriptor(), frame.data(), frame.size(), 0)));
  frame.back() ^= 1;
  ::send(pair.controller->descriptor(), frame.data(), frame.size(), 0);
  EXPECT_THAT([&] { pair.worker->receive(soon()); },
              ::testing::ThrowsMessage<ConnectionLost>(HasSubstr("altered")));
}

TEST(Channel, StrangerGetsOnlyAFewBytesAndSeconds) {
  const Pair pair;
  EXPECT_THROW(pair.worker->receive(Clock::now()), TimedOut);
  pair.controller->send(Bytes(kLongestGreeting + 1));
  EXPECT_THROW(pair.worker->receive(soon()), ConnectionLost);
}

TEST(Handshake, BothSidesRefuseAnotherToken) {
  EXPECT_THAT(Pair().shake({{2}, "theirs"}), AllOf(HasSubstr("token in ours"), HasSubstr("token in theirs")));
}

TEST(Handshake, WorkerWithoutTheTokenCannotEchoTheProof) {
  const Pair pair;
  const std::array<Token, 1> token{{{{1}}}};
  Handshake controller(*pair.controller, Side::Controller);
  const Handshake impostor(*pair.worker, Side::Worker);
  pair.worker->receive(soon());
  EXPECT_FALSE(controller.hear(pair.controller->receive(soon()), token));
  EXPECT_THROW(controller.hear(pair.worker->receive(soon()), token), Refused);
}

TEST(Handshake, VersionMismatchNamesBoth) {
  EXPECT_THAT(Pair().shake({{1}}, "99.1"), HasSubstr("runs Outspan 99.1, but this is " OUTSPAN_VERSION));
}

TEST(Messages, StepSurvivesAndATruncatedOneIsRefused) {
  auto bytes = encode(Order{Step{
      StepId{7}, WorkerId{1}, {StepId{3}}, step::Fetch{{ArrayId{2}, {{4, 5}}}, kController, {.key = {5}}}}});
  const auto step = std::get<Step>(decode<Order>(bytes));
  EXPECT_EQ(step.after, std::vector{StepId{3}});
  EXPECT_EQ(std::get<step::Fetch>(step.action).part.ranges(), (std::vector{ByteRange{4, 9}}));
  bytes.pop_back();
  EXPECT_ANY_THROW(decode<Order>(bytes));
}

}  // namespace
}  // namespace outspan::wire
