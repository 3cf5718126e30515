// What is sent, and when, over a link that the test plays.
#include "window/pipeline.hpp"

#include <gmock/gmock.h>

#include <thread>

#include "support/transfers.hpp"
#include "window/open_windows.hpp"
#include "window/small_puts.hpp"

namespace outspan::window {
namespace {

using Direction = Transfer::Direction;

class Pipelines : public ::testing::Test, public Link {
protected:
  static constexpr std::uint64_t kBytes = 4 << 20, kMostInFlight = 3;

  void reach(const RemoteWindow& /*window*/) override {}
  std::size_t most_in_flight() const override { return kMostInFlight; }
  void send(Ticket ticket, Message request) override { sent.emplace(ticket, std::move(request)); }
  void disconnect() override { sent.clear(); }

  void start(Direction direction, const Layout& layout) {
    pipeline.start(Transfer{direction, target, layout, memory_of(local), layout}, note());
    pipeline.send();
  }
  Completion note() {
    return [this](const auto& failure) { endings.push_back(failure.value_or(Failure{}).message); };
  }
  void answer(Ticket ticket) {
    const auto request = std::move(sent.extract(ticket).mapped());
    windows.serve({request.head, request.tail}, [&](const Message& reply) {
      pipeline.take_answer(ticket, MessageView{reply.head, reply.tail});
    });
    pipeline.send();
    pipeline.conclude();
  }

  Bytes local = Bytes(kBytes, 1), remote = Bytes(kBytes, 2);
  OpenWindows windows;
  std::unique_ptr<Window> window = windows.expose(memory_of(remote));
  RemoteWindow target{{}, "the target", window->key()};
  std::map<Ticket, Message> sent;
  std::vector<std::string> endings;
  Pipeline pipeline{*this};
};

TEST_F(Pipelines, KeepFewChunksInFlightAndTakeAnswersInAnyOrder) {
  for (std::uint64_t at = 0; at < kBytes; at += kBytes / 4)
    start(Direction::Get, ByteRange{at, at + kBytes / 4});
  EXPECT_EQ(sent.size(), kMostInFlight);
  while (!sent.empty()) {
    ASSERT_LE(sent.size(), kMostInFlight);
    answer(sent.rbegin()->first);
  }
  EXPECT_EQ(endings, std::vector<std::string>(4));
  EXPECT_TRUE(local == remote);
}

TEST_F(Pipelines, SendLongRunsFromTheirPlaceAndAStripAsOnePlace) {
  start(Direction::Put, ByteRange{5, 5 + kLongRunBytes});
  EXPECT_EQ(sent.at(0).tail.data(), &local[5]);
  start(Direction::Put, Layout::box({0, 8}, {{10'000, 100}}));
  EXPECT_LT(sent.at(1).head.size(), 80'000 + 2 * sizeof(Place));
  EXPECT_EQ(sent.size(), 2);
}

TEST_F(Pipelines, LetNothingOvertakeGatheredPuts) {
  SmallPuts puts([&](const RemoteWindow& to, Message put, Completion completion) {
    pipeline.start(to, std::move(put), std::move(completion));
  });
  for (std::uint64_t at = 0; at < 1000; ++at) puts.add(target, at, memory_of(local).first(1));
  EXPECT_FALSE(pipeline.is_busy());
  puts.send(target.peer);
  start(Direction::Get, ByteRange{0, 1});
  ASSERT_EQ(sent.size(), 1);
  answer(0);
  EXPECT_EQ(std::ranges::count(remote, 1), 1000);
  EXPECT_EQ(sent.size(), 1);
}

TEST_F(Pipelines, FlushWaitsOnlyForEarlierTransfers) {
  start(Direction::Get, ByteRange{0, 1});
  pipeline.after_all(note());
  start(Direction::Get, ByteRange{1, 2});
  pipeline.conclude();
  EXPECT_EQ(endings.size(), 0);
  answer(0);
  EXPECT_EQ(endings.size(), 2);
}

TEST_F(Pipelines, HoldBackSmallPutsToAPeerThatHasFallenBehind) {
  constexpr int kMostUnanswered = 4;
  std::promise<void> is_full;
  std::vector<Completion> unanswered;
  std::atomic<int> messages = 0;
  SmallPuts puts([&](const RemoteWindow&, const Message& put, const Completion& completion) {
    EXPECT_LT(put.head.size(), kMessageBytes + sizeof(Place));
    if (messages < kMostUnanswered) unanswered.push_back(completion);
    if (++messages == kMostUnanswered) is_full.set_value();
  });
  const std::jthread writer([&] {
    while (messages <= kMostUnanswered) puts.add(target, 0, memory_of(local).first(1000));
  });
  is_full.get_future().wait();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_EQ(messages, kMostUnanswered);
  unanswered.front()({});
}

TEST_F(Pipelines, ServingSideRefusesPlacesThatWrapAroundOrAskTooMuch) {
  const auto ask = [&](const std::vector<Place>& places) {
    Bytes answer;
    windows.serve({request(Direction::Get, places).head},
                  [&](Message reply) { answer = std::move(reply).joined(); });
    return answer;
  };
  EXPECT_EQ(ask({{1, kBytes - 2, 0, 2}}), (Bytes{raw(Answer::Done), 2, 2}));
  for (const auto& place : {Place{1, kUnlimited, 0, 2}, Place{1, 1, kUnlimited, 1, 2},
                            Place{1, 0, kBytes, 1, 2}, Place{1, 0, 1, 0, ~0U}})
    EXPECT_EQ(ask({{1, 0, 0, 1}, place}), Bytes{raw(Answer::OutOfBounds)});
  EXPECT_EQ(ask({{2, 0, 0, 1}}), Bytes{raw(Answer::NoWindow)});
  EXPECT_THROW(ask({{1, 0, 0, 2, kMessageBytes}}), wire::DamagedMessage);
}

}  // namespace
}  // namespace outspan::window
