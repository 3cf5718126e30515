#include "window/neighbour.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <utility>

namespace outspan::window {

Neighbour Neighbour::self(const std::uint64_t& stamp) {
  return {static_cast<std::uint64_t>(getpid()), reinterpret_cast<std::uintptr_t>(&stamp), stamp};
}

bool Neighbour::read(std::uint64_t address, std::span<std::byte> into) const {
  std::uint64_t found = ~stamp;
  // One call reads one process, so the stamp vouches for the bytes.
  const std::array<iovec, 2> here{{{&found, sizeof found}, {into.data(), into.size()}}};
  const std::array<iovec, 2> there{
      {{std::bit_cast<void*>(stamp_address), sizeof found}, {std::bit_cast<void*>(address), into.size()}}};
  const auto count =
      process_vm_readv(static_cast<pid_t>(process), here.data(), here.size(), there.data(), there.size(), 0);
  return std::cmp_equal(count, sizeof found + into.size()) && found == stamp;
}

}  // namespace outspan::window
