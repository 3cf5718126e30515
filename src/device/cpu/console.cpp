#include "device/cpu/console.hpp"

#include <bit>

#include "device/formatting.hpp"

namespace outspan::cpu {
namespace {

using ptx::Space;

/// All the memory that one thread can name by a generic address.
class LaneMemory {
public:
  LaneMemory(const Gang& gang, const Exchange& exchange, unsigned lane)
      : gang_(gang), exchange_(exchange), lane_(lane) {}

  /// Up to `most` bytes, as far as they exist. A string also ends before a zero. Nothing for a bad address.
  std::optional<std::string> read(std::uint64_t address, std::uint64_t most, bool is_string) const {
    std::string bytes;
    for (; bytes.size() < most; ++address) {
      const auto* byte = find(address);
      if (byte == nullptr && bytes.empty()) return std::nullopt;
      if (byte == nullptr || (is_string && *byte == std::byte{0})) break;
      bytes += static_cast<char>(*byte);
    }
    return bytes;
  }

private:
  const std::byte* find(std::uint64_t address) const {
    if (const auto at = address - space_base(Space::Local); at < gang_.program->local_bytes)
      return exchange_.local + (at / 4 * gang_.lanes + lane_) * 4 + at % 4;
    if (const auto at = address - space_base(Space::Shared); at < gang_.shared_bytes)
      return exchange_.shared + at;
    for (const auto& mapping : *gang_.everything) {
      if (const auto at = address - mapping.logical; at < mapping.bytes) return mapping.address + at;
    }
    return nullptr;
  }

  const Gang& gang_;
  const Exchange& exchange_;
  unsigned lane_;
};

std::int32_t print_lane(const Gang& gang, const Exchange& exchange, unsigned lane) {
  const auto address = exchange.first[lane];
  if (address == 0) return ptx::kNullFormat;
  const LaneMemory memory(gang, exchange, lane);
  const auto literal = literal_at(*gang.program, address);
  const auto text = literal ? std::string(*literal) : memory.read(address, ptx::kLongestField, true);
  if (!text) return ptx::kUnreadableFormat;
  const auto format = ptx::parse_format(*text);
  if (exchange.third[lane] != 0 && !gang.console->is_full()) {
    const auto arguments = memory.read(exchange.second[lane], format.argument_bytes, false).value_or("");
    const auto read_string = [&](std::uint32_t, std::uint64_t pointer, std::uint32_t most_bytes) {
      return memory.read(pointer, most_bytes, true);
    };
    gang.console->add(gang.first, device::formatted(*gang.program, *text, format, arguments, read_string));
  }
  return static_cast<std::int32_t>(format.arguments);
}

}  // namespace

void Console::add(const Dim3& first_block, std::string_view text) {
  if (text.empty()) return;
  const std::scoped_lock lock(mutex_);
  bytes_ += text.size();
  if (bytes_ > kMostPrintedBytes) {
    is_full_ = true;
  } else {
    texts_[{first_block[2], first_block[1], first_block[0]}] += text;
  }
}

Printed Console::take() {
  const std::scoped_lock lock(mutex_);
  Printed printed{.is_cut = is_full_};
  for (const auto& [block, text] : std::exchange(texts_, {})) printed.text += text;
  return printed;
}

std::uint32_t print_lanes(Gang* gang, std::uint32_t needs_results, Mask mask, Exchange* exchange) noexcept {
  // Once the console is full, a kernel that prints in every thread should still end soon.
  if (gang->console->is_full() && needs_results == 0) return 1;
  for (; mask != 0; mask &= mask - 1) {
    const unsigned lane = std::countr_zero(mask);
    exchange->first[lane] = static_cast<std::uint32_t>(print_lane(*gang, *exchange, lane));
  }
  return 1;
}

}  // namespace outspan::cpu
