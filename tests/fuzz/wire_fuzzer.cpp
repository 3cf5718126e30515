// Any bytes from a peer are refused, or are exactly what an honest one would have sent.
#include "wire_fuzzer.hpp"

#include <sys/socket.h>

#include <cstdlib>

#include "window/envelope.hpp"
#include "window/open_windows.hpp"
#include "wire/handshake.hpp"
#include "wire/messages.hpp"

namespace outspan::wire {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

template <class Message>
void read_message(const Bytes& bytes) {
  require(encode(decode<Message>(bytes)) == bytes);
}

/// The sanitizer watches the window's edges.
void answer_request(const Bytes& bytes) {
  const std::vector<std::byte> zeroes(1000);
  auto memory = zeroes;
  window::OpenWindows windows;
  const auto open = windows.expose(memory);
  const auto check = [&](window::Message answer) {
    require(std::move(answer).joined().at(0) == raw(window::Answer::Done) || memory == zeroes);
  };
  windows.serve({bytes}, check);
  constexpr std::size_t kTailBytes = 8;  // A put's data may also come apart from its head.
  if (const std::span all(bytes); all.size() > kTailBytes)
    windows.serve({all.first(all.size() - kTailBytes), all.last(kTailBytes)}, check);
}

void read_envelope(const Bytes& bytes) {
  window::Envelope envelope;
  Decoder{bytes}(envelope).finish();
  require(Encoder()(envelope).take() == bytes);
  std::vector<std::byte> memory(1000);
  window::OpenWindows windows;
  const auto open = windows.expose(memory);
  windows.use(envelope.place, [&](std::byte* start) { std::memset(start, 1, envelope.place.width); });
}

/// A channel, and the socket at its other end.
struct Link {
  Link() {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
    far = FileDescriptor(ends[0]);
    channel.emplace(FileDescriptor(ends[1]), kLongestGreeting);
  }

  /// Sends the bytes in a few parts, and returns the messages that come before any refusal.
  std::vector<Bytes> receive(std::span<const std::uint8_t> bytes) {
    std::vector<Bytes> messages;
    try {
      while (!bytes.empty()) {
        const auto count = std::min<std::size_t>(bytes.size(), 1 + bytes.size() / 3);
        require(::send(far.get(), bytes.data(), count, 0) == static_cast<ssize_t>(count));
        bytes = bytes.subspan(count);
        while (auto message = channel->receive()) messages.push_back(std::move(*message));
      }
    } catch (const ConnectionLost&) {  // NOLINT(bugprone-empty-catch): most inputs end so
    }
    return messages;
  }

  /// What the channel puts on the wire for these messages, of which there are few enough for the socket.
  Bytes send(const std::vector<Bytes>& messages) {
    for (const auto& message : messages) channel->post(message);
    require(!channel->flush());
    Bytes bytes(1 << 16);
    bytes.resize(std::max<ssize_t>(recv(far.get(), bytes.data(), bytes.size(), MSG_DONTWAIT), 0));
    return bytes;
  }

  FileDescriptor far;
  std::optional<Channel> channel;
};

void read_frames(const Bytes& bytes) {
  Link link;
  const auto messages = link.receive(bytes);
  for (const auto& message : messages) require(message.size() <= kLongestGreeting);
  const auto again = link.send(messages);
  require(std::ranges::mismatch(again, bytes).in1 == again.end());
}

/// The input is the damage that is done to a sealed stream. What still arrives is unaltered.
void read_sealed_frames(const Bytes& damage) {
  start_sodium();
  const std::vector<Bytes> sent{{1, 2, 3}, {}, {1, 2, 3}, Bytes(40, 4)};
  Link sender, receiver;
  sender.channel->seal({.outgoing = {1}});
  receiver.channel->seal({.incoming = {1}});
  auto stream = sender.send(sent);
  const auto intact = stream;
  for (std::size_t i = 0; i < std::min(damage.size(), stream.size()); ++i) stream[i] ^= damage[i];
  const auto received = receiver.receive(stream);
  require(std::ranges::mismatch(received, sent).in1 == received.end());
  require((received == sent) == (stream == intact));
}

void shake_hands_without_token(const Bytes& bytes) {
  Link link;
  const std::array<Token, 2> tokens{{{random_key()}, {random_key()}}};
  Handshake handshake(*link.channel, bytes.size() % 2 == 0 ? Side::Worker : Side::Controller);
  try {
    for (const auto& message : link.receive(bytes)) require(!handshake.hear(message, tokens));
  } catch (const Refused&) {         // NOLINT(bugprone-empty-catch): as it should
  } catch (const ConnectionLost&) {  // NOLINT(bugprone-empty-catch): likewise
  }
}

void read(Reader reader, const Bytes& bytes) {
  switch (reader) {
    case Reader::Hello: return read_message<Hello>(bytes);
    case Reader::Welcome: return read_message<Welcome>(bytes);
    case Reader::Order: return read_message<Order>(bytes);
    case Reader::Report: return read_message<Report>(bytes);
    case Reader::Request: return answer_request(bytes);
    case Reader::Envelope: return read_envelope(bytes);
    case Reader::Frames: return read_frames(bytes);
    case Reader::SealedFrames: return read_sealed_frames(bytes);
    case Reader::Handshake: return shake_hands_without_token(bytes);
  }
}

}  // namespace
}  // namespace outspan::wire

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    if (size > 0) outspan::wire::read(outspan::wire::Reader{data[0]}, {data + 1, data + size});
  } catch (const outspan::wire::DamagedMessage&) {  // NOLINT(bugprone-empty-catch): most inputs end so
  }
  return 0;
}
