#pragma once
#include "wire/codec.hpp"

/// What travels on a data connection. One side sends requests, and the other answers each in turn.
namespace outspan::window::sealed {

/// The most that one request moves.
inline constexpr std::uint64_t kChunkBytes = 256 << 10, kChunkRows = 4096;
inline constexpr std::uint32_t kLongestMessage = 2 * kChunkBytes;

/// What a window's key holds.
struct WindowKey {
  std::uint64_t window = 0, bytes = 0;
};

/// The caller's first message. Only workers move data, so a controller calls in order to answer.
struct Introduction {
  WorkerId caller{}, called{};
};

/// A put is followed by the bytes of its rows.
struct Request {
  bool is_put = false;
  std::uint64_t window = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> rows;  ///< The offset in the window, and the length.
};

/// When a get is done, the bytes of its rows follow.
enum class Answer : std::uint8_t { Done, NoWindow, OutOfBounds };

void serialize(auto& archive, WindowKey& key) { archive(key.window, key.bytes); }
void serialize(auto& archive, Introduction& message) { archive(message.caller, message.called); }
void serialize(auto& archive, Request& request) { archive(request.is_put, request.window, request.rows); }

}  // namespace outspan::window::sealed

template <>
inline auto outspan::wire::first_and_last() -> std::pair<window::sealed::Answer, window::sealed::Answer> {
  return {window::sealed::Answer::Done, window::sealed::Answer::OutOfBounds};
}
