#pragma once
#include <cstdint>
#include <span>

namespace outspan::window {

/// A process that may be on this machine, and whose memory the system may let this one read. Its stamp is a
/// random word in that memory, which tells it from a process that has its number later or elsewhere.
struct Neighbour {
  std::uint64_t process = 0, stamp_address = 0, stamp = 0;

  /// This process, for as long as `stamp` keeps its value.
  static Neighbour self(const std::uint64_t& stamp);

  /// One copy, by the kernel. If it fails, `into` may hold anything.
  [[nodiscard]] bool read(std::uint64_t address, std::span<std::byte> into) const;
  bool is_readable() const { return read(0, {}); }
};

}  // namespace outspan::window
