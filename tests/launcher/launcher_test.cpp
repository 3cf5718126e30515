#include <gmock/gmock.h>

#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/orders.hpp"
#include "launcher/secret.hpp"

namespace outspan::launcher {
namespace {

using ::testing::ElementsAre;

NetworkAddress bridge() { return {"docker0", "172.17.0.1", "172.17.0.0/16"}; }

NetworkAddress on(const std::string& interface, int network, int host) {
  const auto prefix = "10." + std::to_string(network) + ".0.";
  return {interface, prefix + std::to_string(host), prefix + "0/24"};
}

TEST(Addresses, AreLoopbackOnlyIfAllShareIt) {
  const Machine here{"a", {on("eth0", 1, 1)}}, there{"b", {on("eth0", 1, 2)}};
  EXPECT_THAT(choose_addresses(here, {here, here}, ""), ElementsAre("127.0.0.1", "127.0.0.1"));
  EXPECT_THAT(choose_addresses(here, {here, there}, ""), ElementsAre("10.1.0.1", "10.1.0.2"));
}

TEST(Addresses, AreOnTheCommonNetworkThatMostPrefer) {
  const Machine login{"a", {bridge(), on("wan", 9, 1), on("eth0", 1, 1), on("ib0", 2, 1)}},
      first{"b", {bridge(), on("own", 3, 2), on("ib0", 2, 2), on("eth0", 1, 2)}},
      second{"c", {bridge(), on("own", 3, 3), on("ib0", 2, 3), on("eth0", 1, 3)}};
  EXPECT_THAT(choose_addresses(login, {first, second}, ""), ElementsAre("10.2.0.2", "10.2.0.3"));
  EXPECT_THAT(choose_addresses(login, {login, first}, "own"), ElementsAre("", "10.3.0.2"));
}

TEST(Addresses, OnRoutedNetworksAreTheLikeliestThatAreUnique) {
  const Machine login{"a", {on("eth0", 1, 1)}}, first{"b", {bridge(), on("eth0", 2, 1), on("eth1", 4, 1)}},
      second{"c", {bridge(), on("eth0", 3, 1)}}, cut_off{"d", {bridge()}};
  EXPECT_THAT(choose_addresses(login, {first, second, cut_off}, ""), ElementsAre("10.2.0.1", "10.3.0.1", ""));
}

TEST(LauncherMessages, OfAnyBytesSurviveAStreamThatNodesAndNoiseShare) {
  std::mt19937 random(1);
  Decoder decoder;
  for (int round = 0; round < 100; ++round) {
    std::map<std::string, Message> sent, heard;
    std::vector<std::vector<std::string>> streams;
    for (const auto& node : {std::string("a"), std::string(255, 'b')}) {
      Message message{Message::Kind::Output, std::vector<std::string>(random() % 4)};
      for (auto& field : message.fields) {
        field.resize(random() % 2 == 0 ? random() % 2 : random() % 2000);
        for (char& letter : field) letter = static_cast<char>(random());
      }
      streams.push_back(split_lines(encode(node, message)));
      sent.emplace(node, message);
    }
    while (!streams[0].empty() || !streams[1].empty()) {
      auto& lines = streams[random() % 2];
      if (lines.empty()) continue;
      ASSERT_LT(lines.front().size(), 1024);
      EXPECT_FALSE(decoder.take("Last login: never"));
      if (auto got = decoder.take("prompt$ " + lines.front())) heard.emplace(got->node, got->message);
      lines.erase(lines.begin());
    }
    ASSERT_EQ(heard, sent);
  }
}

TEST(LauncherMessages, ThatAreDamagedAreSkippedOrRefused) {
  Decoder decoder;
  for (const auto* line : {"#outspan ", "#outspan a", "#outspan a ", "#outspan a .", "#outspan a .ox",
                           "#outspan a .o %", "#outspan a .o %4", "#outspan a .o %zz"})
    EXPECT_FALSE(decoder.take(line)) << line;
  EXPECT_THROW(WorkerOrder::of({Message::Kind::Serve, {"token", "host"}}), WorkerError);
  EXPECT_THROW(WorkerOrder::of({Message::Kind::Serve, {"", "", "0", "x", "0", "0", "0"}}), WorkerError);
}

TEST(SealedToken, OpensOnlyForItsNode) {
  const Keyholder node, other;
  const auto sealed = seal("open sesame", node.public_key());
  EXPECT_EQ(node.unseal(sealed), "open sesame");
  EXPECT_THROW(other.unseal(sealed), WorkerError);
  EXPECT_THROW(node.unseal("00"), WorkerError);
  EXPECT_THROW(seal("open sesame", "no key"), WorkerError);
}

}  // namespace
}  // namespace outspan::launcher
