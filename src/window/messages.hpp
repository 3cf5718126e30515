#pragma once
#include "window/spare_buffers.hpp"
#include "window/transfer.hpp"
#include "wire/codec.hpp"

/// What all transports send: requests on windows, and an answer to each.
namespace outspan::window {

/// The most that a message's places and data take together. It fits one of UCX's segments over TCP, so UCX
/// need not put it together again.
inline constexpr std::uint64_t kMessageBytes = 240 << 10;
/// A run of at least this length is worth a message of its own, and is not packed.
inline constexpr std::uint64_t kLongRunBytes = 32 << 10;
/// The head before a tail must fit the header of one of UCX's messages.
inline constexpr std::size_t kMostPlacesBeforeTail = 3;

inline constexpr const char* kOutsideWindow = "A transfer reaches outside its window. Please report it.";

/// How every window's key begins.
struct WindowKey {
  std::uint64_t window = 0, bytes = 0;

  /// Throws InternalError.
  static WindowKey of(const Bytes& key) {
    WindowKey start;
    if (key.size() < sizeof start) throw InternalError("A window's key is damaged. Please report it.");
    std::memcpy(&start, key.data(), sizeof start);
    return start;
  }
};
void serialize(auto& archive, WindowKey& key) { archive(key.window, key.bytes); }

/// A strip of a window, as it travels.
struct Place {
  std::uint64_t window = 0, begin = 0, pitch = 0;
  std::uint32_t width = 0, rows = 1;

  static Place of(std::uint64_t window, const Strip& strip) {
    return {window, static_cast<std::uint64_t>(strip.begin), strip.pitch,
            static_cast<std::uint32_t>(strip.width), static_cast<std::uint32_t>(strip.rows)};
  }
  Strip strip() const { return {static_cast<std::int64_t>(begin), width, pitch, rows}; }
  std::uint64_t bytes() const { return std::uint64_t{width} * rows; }
};

/// A message that has arrived. Its data follows the rest of the head, or else is all of the tail.
struct MessageView {
  std::span<const std::uint8_t> head, tail;

  /// `rest` has read the head up to the data. Throws DamagedMessage unless there is exactly that much.
  std::span<const std::uint8_t> data(wire::Decoder& rest, std::uint64_t bytes) const {
    wire::Decoder apart(tail);
    const auto found = (tail.empty() ? rest : apart).take(bytes);
    rest.finish();
    apart.finish();
    return found;
  }
};

/// A message to be sent. The tail is a run that leaves straight from its place, after a short head.
struct Message {
  Bytes head;
  std::span<const std::uint8_t> tail;

  void send_from(const std::byte* run, std::uint64_t bytes) {
    tail = {reinterpret_cast<const std::uint8_t*>(run), bytes};
  }
  /// The room that ends the head.
  std::span<std::uint8_t> packed(std::uint64_t bytes) { return std::span(head).last(bytes); }
  Bytes joined() && {
    if (tail.empty()) return std::move(head);
    auto whole = take_buffer(head.size() + tail.size());
    std::copy_n(tail.data(), tail.size(), std::ranges::copy(head, whole.data()).out);
    return whole;
  }
};

/// A put is followed by the data of its places, in their order. The head ends with room for `packed_bytes`.
inline Message request(Transfer::Direction direction, std::span<const Place> places,
                       std::uint64_t packed_bytes = 0) {
  const auto start =
      wire::Encoder()(direction == Transfer::Direction::Put, std::uint64_t{places.size()}).take();
  Message message{take_buffer(start.size() + places.size_bytes() + packed_bytes)};
  std::copy_n(reinterpret_cast<const std::uint8_t*>(places.data()), places.size_bytes(),
              std::ranges::copy(start, message.head.data()).out);
  return message;
}

/// When a get is done, its data follows.
enum class Answer : std::uint8_t { Done, NoWindow, OutOfBounds, Unreadable };

}  // namespace outspan::window

template <>
inline auto outspan::wire::first_and_last() -> std::pair<window::Answer, window::Answer> {
  return {window::Answer::Done, window::Answer::Unreadable};
}
