#pragma once
#include <cstdint>

namespace outspan::wire {

/// The first byte of the fuzzer's input: what reads the rest.
enum class Reader : std::uint8_t {
  Hello,
  Welcome,
  Order,
  Report,
  Request,
  Frames,
  SealedFrames,
  Handshake,
  Envelope
};

}  // namespace outspan::wire
