#include "cluster/crew.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include "wire/handshake.hpp"

namespace outspan::cluster {
namespace {

using namespace std::chrono_literals;
using wire::Clock;

constexpr auto kAnswerTime = 8s, kStartTime = 60s, kLeaveTime = 2s;
/// A worker drops its callers when it restarts between two contexts.
constexpr int kMostCalls = 3;

void await_welcome(Member& member) {
  member.welcome = wire::decode<wire::Welcome>(member.channel->receive(Clock::now() + kStartTime));
  if (const auto& refusal = member.welcome.refusal)
    throw Error({refusal->kind, fmt::format("Worker {} cannot serve. {}", member.name, refusal->message)});
}

void call_worker(Member& member, const wire::Address& address, const wire::Token& token, const Bytes& hello) {
  for (int calls = 1;; ++calls) {
    const auto deadline = Clock::now() + kAnswerTime;
    member.channel = std::make_unique<wire::Channel>(connect_to(address, deadline), wire::kLongestGreeting);
    try {
      shake_hands(*member.channel, wire::Side::Controller, token, deadline);
      member.channel->send(hello);
      return await_welcome(member);
    } catch (const wire::ConnectionLost&) {
      if (calls == kMostCalls || Clock::now() > deadline) throw;
    }
  }
}

}  // namespace

Crew Crew::start(unsigned count, wire::Hello hello, const window::SharedMemory& memory) {
  Crew crew;
  crew.given_hello_ = hello;
  hello.shares_memory = count == 1;
  for (unsigned i = 0; i < count; ++i) hello.names.push_back(fmt::format("local:{}", i));
  hello.siblings = count;
  const std::vector<std::string> command{installation_root() / "bin" / "outspan", "worker", "--for-parent"};
  for (const auto& name : hello.names) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw WorkerError("Cannot connect to a new worker: " + system_reason() + ". Raise `ulimit -n`.");
    const FileDescriptor theirs(ends[1]);
    auto& member =
        crew.members.emplace_back(Member{name, std::make_unique<wire::Channel>(FileDescriptor(ends[0]))});
    member.process = std::make_unique<ChildProcess>(command, std::vector{theirs.get(), memory.descriptor()});
    member.channel->send(wire::encode(hello));
    ++hello.rank;
    hello.id = successor(hello.id);
  }
  for (auto& member : crew.members) {
    try {
      await_welcome(member);
    } catch (const wire::ConnectionLost& loss) {
      throw WorkerError(fmt::format("Worker {} did not start: {}, and {}. Run `outspan doctor`.", member.name,
                                    loss.what(), member.process->stop()));
    }
  }
  return crew;
}

Crew Crew::call(const std::vector<wire::Address>& addresses, wire::Hello hello,
                const std::optional<std::filesystem::path>& token_file) {
  const auto token = wire::Token::read(token_file);
  Crew crew;
  std::ranges::transform(addresses, std::back_inserter(hello.names), &wire::Address::text);
  if (hello.context_key) crew.membership = {*hello.context_key, kController, hello.names};
  for (const auto& address : addresses) {
    Member member{address.text()};
    hello.id = crew.members.end_id();
    try {
      call_worker(member, address, token, wire::encode(hello));
    } catch (const wire::Refused& refusal) {
      throw WorkerError(fmt::format("Worker {} {}", member.name, refusal.what()));
    } catch (const wire::ConnectionLost& loss) {
      throw WorkerError(
          fmt::format("Worker {0} cannot be reached: {1}. Start it there with `outspan worker {0}`.",
                      member.name, loss.what()));
    }
    // Loopback reaches no worker on another machine.
    if (crew.interface.value_or("lo") == "lo")
      crew.interface = wire::interface_of(member.channel->descriptor());
    crew.members.push_back(std::move(member));
  }
  return crew;
}

Member Crew::start_successor(const window::SharedMemory& memory) const {
  auto crew = start(1, given_hello_, memory);
  return std::move(crew.members.front());
}

void Crew::dismiss() noexcept {
  for (const auto& member : members) {
    if (member.channel) member.channel->hang_up();
  }
  const auto deadline = Clock::now() + kLeaveTime;
  for (auto& member : members) {
    if (member.channel && !member.process) {
      pollfd closed{member.channel->descriptor(), POLLRDHUP, 0};
      while (Clock::now() < deadline && poll(&closed, 1, 50) <= 0) continue;
    }
    member.process.reset();
    member.channel.reset();
  }
}

}  // namespace outspan::cluster
