#include "files/stored_array.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/host_copies.hpp"
#include "base/launch.hpp"
#include "files/transposition.hpp"

namespace outspan {
namespace {

constexpr std::uint64_t kShareBytes = 16 << 20;
/// Numbers are reversed while they are still in the processor's cache.
constexpr std::uint64_t kStretch = 256 << 10;

}  // namespace

StoredArray::StoredArray(InputFile file, FileLayout layout)
    : file_(std::move(file)), layout_(std::move(layout)) {
  if (!layout_.is_fortran) return;
  std::ranges::copy_if(layout_.shape, std::back_inserter(transposed_),
                       [](auto extent) { return extent > 1; });
  if (transposed_.size() < 2) transposed_.clear();
}

std::vector<StoredArray::Share> StoredArray::divide(const std::vector<ByteRange>& ranges) const {
  std::vector<Share> shares;
  // Each part of a range that is transposed would need bytes from all over the file, so it is divided by
  // tiles.
  for (const auto range : transposed_.empty() ? in_chunks(ranges) : ranges) {
    const auto count = divide_up(range.size(), kShareBytes);
    for (std::uint64_t index = 0; index < count; ++index) shares.push_back({range, index, count});
  }
  return shares;
}

void StoredArray::read(const Share& share, std::byte* into, bool is_passing) const {
  if (is_passing && transposed_.empty() && layout_.type.reversals.empty()) {
    file_.read_in_passing(layout_.offset + share.range.begin, {into, share.range.size()});
  } else if (transposed_.empty()) {
    read_run(share.range.begin, {into, share.range.size()});
  } else {
    gather(share, into);
  }
  file_.require_unchanged();
}

void StoredArray::gather(const Share& share, std::byte* into) const {
  const auto bytes = layout_.type.dtype.bytes;
  const auto range = share.range;
  const Transposition transposition(
      transposed_, bytes,
      [this](std::uint64_t position, std::span<std::byte> run) { read_run(position, run); });
  const auto head = range.clipped_to({0, round_up(range.begin, bytes)});
  const auto whole = ByteRange{head.end, range.end}.clipped_to({0, range.end / bytes * bytes});
  if (!whole.empty()) {
    transposition.gather(whole.begin / bytes, whole.end / bytes, into + head.size(), share.index,
                         share.count);
  }
  if (share.index > 0) return;
  for (const auto part : {head, ByteRange{whole.end, range.end}}) {
    if (part.empty()) continue;
    read_run(transposition.position_of(part.begin / bytes) + part.begin % bytes,
             {into + (part.begin - range.begin), part.size()});
  }
}

void StoredArray::read_run(std::uint64_t position, std::span<std::byte> into) const {
  const auto& [dtype, reversals] = layout_.type;
  if (reversals.empty()) return file_.read_unchecked(layout_.offset + position, into);
  const auto read_native = [&](std::uint64_t at, std::span<std::byte> window) {
    file_.read_unchecked(layout_.offset + at, window);
    reverse_numbers(layout_.type.reversals, layout_.type.dtype.bytes, at, window);
  };
  const ByteRange run{position, position + into.size()};
  // A number that an edge may cut is read once more, whole.
  const auto mend = [&, element = dtype.bytes](std::uint64_t edge, ByteRange done) {
    if (edge % element == 0) return;
    const auto around = [&](std::uint64_t reach) {
      return ByteRange{edge - std::min(edge, reach), edge + reach}.clipped_to(
          {edge - edge % element, round_up(edge, element)});
    };
    std::array<std::byte, 4 * kWidestNumber> buffer{};
    const auto read = around(2 * kWidestNumber), sound = around(kWidestNumber).clipped_to(done);
    read_native(read.begin, std::span(buffer).first(read.size()));
    std::memcpy(&into[sound.begin - run.begin], &buffer[sound.begin - read.begin], sound.size());
  };
  for (auto at = run.begin; at < run.end; at += kStretch) {
    const auto stretch = run.clipped_to({at, at + kStretch});
    read_native(at, into.subspan(at - run.begin, stretch.size()));
    mend(stretch.begin, stretch);
    mend(stretch.end, stretch);
  }
}

}  // namespace outspan
