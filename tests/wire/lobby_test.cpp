#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/resource.h>

#include "support/open_lobby.hpp"

namespace outspan::wire {
namespace {

using namespace std::chrono_literals;

const Token kToken{{1}}, kOtherToken{{2}};

/// Returns once the lobby has greeted it.
std::unique_ptr<Channel> stranger_at(const OpenLobby& lobby) {
  auto channel = std::make_unique<Channel>(connect_to(lobby.address, soon()));
  channel->receive(soon());
  return channel;
}

bool is_dropped(Channel& channel, Clock::duration within = 20s) {
  try {
    channel.receive(Clock::now() + within);
  } catch (const TimedOut&) {
    return false;
  } catch (const ConnectionLost&) {
    return true;
  }
  return false;
}

std::unique_ptr<Channel> enter(const OpenLobby& lobby, const Token& token) {
  auto channel = std::make_unique<Channel>(connect_to(lobby.address, soon()));
  shake_hands(*channel, Side::Controller, token, soon());
  return channel;
}

TEST(Lobby, EachTokenLeadsToItsOwnPlaceUntilItIsForgotten) {
  OpenLobby lobby;
  auto first = lobby.await(kToken), second = lobby.await(kOtherToken);
  const auto caller = enter(lobby, kOtherToken);
  caller->send(Bytes{7});
  EXPECT_EQ(second.get()->receive(soon()), Bytes{7});
  EXPECT_EQ(first.wait_for(0s), std::future_status::timeout);
  lobby.forget(kToken);
  EXPECT_THROW(enter(lobby, kToken), Refused);
}

TEST(Lobby, SilentCallerHasOnlyItsTime) {
  OpenLobby lobby(200ms);
  EXPECT_TRUE(is_dropped(*stranger_at(lobby)));
}

TEST(Lobby, LongMessageIsNotWaitedFor) {
  OpenLobby lobby;
  const auto stranger = stranger_at(lobby);
  const std::uint32_t length = kLongestGreeting + 1;
  ::send(stranger->descriptor(), &length, sizeof length, 0);
  EXPECT_TRUE(is_dropped(*stranger));
}

TEST(Lobby, RefusalsDoNotFloodTheLog) {
  OpenLobby lobby;
  lobby.await(kToken);
  const auto start = Clock::now();
  for (int attempt = 0; attempt < 20; ++attempt) EXPECT_THROW(enter(lobby, kOtherToken), Refused);
  EXPECT_GE(lobby.complaints, 1);
  EXPECT_LE(lobby.complaints, 1 + (Clock::now() - start) / 1s);
}

TEST(Lobby, CrowdFromOneHostPushesOutOnlyItsOwn) {
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit room_for_64{256, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &room_for_64), 0);
  OpenLobby lobby;
  lobby.await(kToken);

  FileDescriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in from{AF_INET, 0, {htonl(INADDR_LOOPBACK + 1)}},
      to{AF_INET, htons(lobby.address.port), {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(bind(socket.get(), reinterpret_cast<const sockaddr*>(&from), sizeof from), 0);
  EXPECT_EQ(connect(socket.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to), 0);
  Channel slow(std::move(socket));

  std::vector<std::unique_ptr<Channel>> crowd(100);
  for (auto& stranger : crowd) stranger = stranger_at(lobby);
  EXPECT_TRUE(is_dropped(*crowd.front()));
  EXPECT_FALSE(is_dropped(*crowd.back(), 10ms));
  EXPECT_NO_THROW(shake_hands(slow, Side::Controller, kToken, soon()));
  setrlimit(RLIMIT_NOFILE, &usual);
}

}  // namespace
}  // namespace outspan::wire
