#include "base/host_copies.hpp"

#include <cstring>

#include "base/pages.hpp"

namespace outspan {

void fill_with_pattern(std::span<std::byte> target, std::span<const std::byte> pattern, std::uint64_t phase) {
  constexpr std::size_t kCached = 16 << 10;
  auto done = std::min(target.size(), pattern.size());
  for (std::size_t i = 0; i < done; ++i) target[i] = pattern[(phase + i) % pattern.size()];
  for (auto run = done; done < target.size();) {
    const auto count = std::min(run, target.size() - done);
    std::memcpy(target.data() + done, target.data(), count);
    done += count;
    if (run < kCached) run = done;
  }
}

std::optional<std::uint32_t> repeated_word(const Bytes& pattern, std::uint64_t origin) {
  std::uint32_t word = 0;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != pattern[(i + sizeof word) % pattern.size()]) return std::nullopt;
  }
  fill_with_pattern(std::as_writable_bytes(std::span(&word, 1)), std::as_bytes(std::span(pattern)),
                    (0 - origin) % sizeof word);
  return word;
}

std::vector<ByteRange> in_chunks(const std::vector<ByteRange>& ranges) {
  std::vector<ByteRange> chunks;
  for (auto rest : ranges) {
    for (; !rest.empty(); rest.begin = chunks.back().end)
      chunks.push_back({rest.begin, std::min(rest.end, round_up(rest.begin + 1, kHugePageBytes))});
  }
  return chunks;
}

std::vector<Strip> in_chunks(const std::vector<Strip>& strips) {
  constexpr std::uint64_t kLeastCostOfRow = 256;
  std::vector<Strip> chunks;
  for (const auto& strip : strips) {
    const auto rows = std::max<std::uint64_t>(kHugePageBytes / std::max(strip.width, kLeastCostOfRow), 1);
    for (std::uint64_t row = 0; row < strip.rows; row += rows) {
      if (rows > 1 && strip.rows > 1) {
        chunks.push_back(
            {Strip::of(strip.row(row)).begin, strip.width, strip.pitch, std::min(rows, strip.rows - row)});
      } else {
        std::ranges::transform(in_chunks(std::vector{strip.row(row)}), std::back_inserter(chunks), Strip::of);
      }
    }
  }
  return chunks;
}

}  // namespace outspan
