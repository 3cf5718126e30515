// usage: bench_window tcp|local|allocate
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <list>

#include "measures.hpp"
#include "window/shared_memory.hpp"
#include "window/transport.hpp"
#include "wire/codec.hpp"

namespace bench {
namespace {

using namespace outspan;
using Direction = window::Transfer::Direction;

/// One end of a connection with another process.
struct Line {
  FileDescriptor socket;

  void send(const Bytes& message) const {
    require(::send(socket.get(), message.data(), message.size(), 0) > 0, "sending");
  }
  /// Empty once the other end has hung up.
  Bytes receive() const {
    Bytes message(4096);
    message.resize(std::max<ssize_t>(recv(socket.get(), message.data(), message.size(), 0), 0));
    return message;
  }
  /// It waits as Open MPI's processes do, without sleeping.
  Bytes receive_eagerly() const {
    for (pollfd wanted{socket.get(), POLLIN, 0}; poll(&wanted, 1, 0) == 0;) sched_yield();
    return receive();
  }
};

/// A process that runs until its line is hung up.
class Child : public Line {
public:
  explicit Child(const std::function<void(const Line&)>& work) {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0, "socketpair");
    process_ = fork();
    require(process_ >= 0, "fork");
    socket = FileDescriptor(ends[process_ == 0 ? 0 : 1]);
    close(ends[process_ == 0 ? 1 : 0]);
    if (process_ != 0) return;
    work(*this);
    _exit(0);
  }
  ~Child() {
    shutdown(socket.get(), SHUT_RDWR);
    waitpid(process_, nullptr, 0);
  }

private:
  pid_t process_;
};

class OutspanOrigin final : public Origin {
public:
  OutspanOrigin(const window::Interface& interface, Bytes key)
      : transport_(window::open_ucx(interface)), window_{WorkerId{1}, "the target", std::move(key)} {}

  void get(std::size_t offset, std::span<std::byte> into) override { transport_->get(window_, offset, into); }
  void put(std::size_t offset, std::span<std::byte> bytes) override {
    transport_->put(window_, offset, bytes);
    transport_->flush(window_.peer);
  }
  void put_scattered(std::span<Word> words, std::size_t first) override {
    for (std::size_t i = 0; i < words.size(); ++i)
      transport_->put(window_, scattered(first + i) * sizeof(Word), std::as_bytes(words.subspan(i, 1)));
    transport_->flush(window_.peer);
  }
  void get_strided(std::span<Word> words) override { move_strided(Direction::Get, words); }
  void put_strided(std::span<Word> words) override { move_strided(Direction::Put, words); }

private:
  void move_strided(Direction direction, std::span<Word> words) {
    const auto layout = window::Layout::box({0, sizeof(Word)}, {{kStridedWords, 2 * sizeof(Word)}});
    transport_->start({direction, window_, layout, std::as_writable_bytes(words), layout}).wait();
  }

  std::unique_ptr<window::Transport> transport_;
  window::RemoteWindow window_;
};

void transfer(bool is_over_tcp) {
  if (is_over_tcp) setenv("UCX_TLS", "tcp", 1);
  const auto interface = is_over_tcp ? window::Interface("lo") : std::nullopt;
  const Child target([&](const Line& line) {
    const auto transport = window::open_ucx(interface);
    const auto window = transport->expose(new_buffer());
    line.send(window->key());
    line.receive();
  });
  OutspanOrigin origin(interface, target.receive());
  measure_transfers(origin, is_over_tcp);
}

/// Maps each memory that it is told of, and keeps it until the next message.
void attach(const Line& line) {
  for (Bytes order; !(order = line.receive_eagerly()).empty();) {
    std::string file;
    std::uint64_t bytes = 0, own = 0;
    wire::Decoder{order}(file, bytes, own);
    {
      const window::SharedMemory memory{FileDescriptor(open(file.c_str(), O_RDWR))};
      const auto pages = memory.map(0, bytes);
      pages.data()[own] = std::byte{1};
      line.send({1});
      line.receive_eagerly();
    }
    line.send({1});
  }
}

double allocate(const std::list<Child>& others, std::uint64_t bytes) {
  const auto share = bytes / kAttachedProcesses;
  std::optional<window::SharedMemory> memory;
  Pages pages;
  const auto seconds = seconds_of([&] {
    pages = memory.emplace(window::SharedMemory::create()).map(0, bytes);
    const auto file = fmt::format("/proc/{}/fd/{}", getpid(), memory->descriptor());
    for (std::uint64_t own = 0; const auto& other : others)
      other.send(wire::Encoder()(file, bytes, own += share).take());
    *pages.data() = std::byte{1};
    for (const auto& other : others) other.receive_eagerly();
  });
  for (std::uint64_t own = 0; own < bytes; own += share)
    require(pages.data()[own] == std::byte{1}, "sharing");
  for (const auto& other : others) other.send({1}), other.receive_eagerly();
  return seconds;
}

void run(const std::string& part) {
  if (part != "allocate") return transfer(part == "tcp");
  std::list<Child> others;
  while (std::ssize(others) + 1 < kAttachedProcesses) others.emplace_back(attach);
  measure_allocations(kLargeAllocation, [&](std::size_t bytes) { return allocate(others, bytes); });
}

}  // namespace
}  // namespace bench

int main(int count, char** words) try {
  bench::run(count > 1 ? words[1] : "tcp");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
