#include "device/cpu/windows.hpp"

#include <algorithm>
#include <cstring>

#include "base/host_copies.hpp"
#include "device/cpu/runtime.hpp"
#include "ptx/atomics.hpp"

namespace outspan::cpu {
namespace {

using namespace ptx;
using device::Mapping;
using Wide = __int128_t;

constexpr std::uint64_t kLargestScale = 1 << 20;

/// Adds a term to the pointer and the constant. False if it is more than those.
bool absorb(const Program& program, ValueId id, Indexing& indexing) {
  const auto& term = program[id];
  if (term.op == Op::Add) {
    return std::ranges::all_of(term.operands, [&](ValueId part) {
      return is_leaf(program[part].op) && absorb(program, part, indexing);
    });
  }
  if (term.op == Op::Constant) indexing.constant += term.immediate;
  const bool is_pointer = term.op == Op::Parameter || term.op == Op::SpaceBase;
  return is_pointer ? std::exchange(indexing.pointer, id) == kNoValue : term.op == Op::Constant;
}

/// Takes a product of a widened 32-bit number and a constant apart, and leaves anything else.
void find_scale(const Program& program, Indexing& indexing) {
  const auto* term = &program[indexing.index];
  std::uint64_t scale = 1;
  while (term->op == Op::Mul || term->op == Op::Shl) {
    const auto by = program.constant(term->operands[1]).value_or(kLargestScale);
    scale *= term->op == Op::Mul ? std::min(by, kLargestScale) : std::uint64_t{1} << std::min(by, 20UL);
    if (scale == 0 || scale >= kLargestScale) return;
    term = &program[term->operands[0]];
  }
  if ((term->op != Op::SignExtend && term->op != Op::ZeroExtend) || program[term->operands[0]].bits != 32)
    return;
  indexing.index = term->operands[0];
  indexing.scale = scale;
  indexing.is_signed = term->op == Op::SignExtend;
}

std::uint64_t base_of(const Program& program, const Indexing& indexing, const Bytes& parameters) {
  if (indexing.pointer == kNoValue) return indexing.constant;
  const auto& leaf = program[indexing.pointer];
  if (leaf.op == Op::SpaceBase) return space_base(static_cast<Space>(leaf.immediate)) + indexing.constant;
  std::uint64_t pointer = 0;
  std::memcpy(&pointer, &parameters.at(leaf.immediate), sizeof pointer);
  return pointer + indexing.constant;
}

Wide floor_of(Wide dividend, Wide divisor) { return dividend / divisor - (dividend % divisor < 0 ? 1 : 0); }

/// `lead` is counted from the mapping's start so far.
Window with_packing(Window window, const Mapping& mapping) {
  const auto& packing = mapping.packing;
  window.room = mapping.bytes;
  if (packing.is_plain()) return window;
  window.lead += mapping.logical - packing.origin;
  window.room +=
      mapping.logical - packing.origin - packing.removed_before(mapping.logical + mapping.bytes - 1);
  window.reciprocal = packing.reciprocal();
  window.pitch = packing.pitch;
  window.gap = packing.gap;
  window.kept = packing.pitch - packing.gap;
  window.inverse = 1 / static_cast<double>(packing.pitch);
  return window;
}

/// The memory that it takes.
std::span<std::byte> extent_of(const Mapping& mapping) {
  const auto place = [&](std::uint64_t offset) {
    return mapping.address +
           static_cast<std::ptrdiff_t>(offset - mapping.packing.removed_before(mapping.logical + offset));
  };
  return {place(0), place(mapping.bytes - 1) + 1};
}

Window window_of(const Program& program, const Site& site, const Bytes& parameters, const Mapping& mapping) {
  const auto indexing = Indexing::of(program, site);
  auto window = window_onto(mapping, site.bytes);
  window.base = base_of(program, indexing, parameters);
  window.lowest -= window.base;
  if (program[indexing.index].bits == 64 || window.count == 0) return with_packing(window, mapping);
  const Wide start = static_cast<std::int64_t>(window.lowest), scale = indexing.scale;
  const Wide least = indexing.is_signed ? -(Wide{1} << 31) : 0;
  const Wide lowest = std::max(-floor_of(-start, scale), least);
  const Wide highest = std::min(floor_of(start + window.count - 1, scale), least + all_ones(32));
  if (highest < lowest) return {.base = window.base};
  const auto lead = static_cast<std::uint64_t>(lowest * scale - start);
  return with_packing({.lowest = static_cast<std::uint64_t>(lowest),
                       .count = static_cast<std::uint64_t>(highest - lowest + 1),
                       .first = mapping.address + lead,
                       .base = window.base,
                       .lead = lead},
                      mapping);
}

/// Sites whose bytes overlap, directly or through others.
struct Overlap {
  std::span<std::byte> bytes;
  std::vector<SiteId> sites;
};

std::vector<Overlap> overlaps_among(const IdVector<SiteId, Mapping>& mappings) {
  std::vector<SiteId> order;
  for (const auto id : mappings.ids()) {
    if (mappings[id].bytes != 0) order.push_back(id);
  }
  std::ranges::sort(order, {}, [&](SiteId id) { return extent_of(mappings[id]).data(); });
  std::vector<Overlap> overlaps;
  for (const auto id : order) {
    const auto own = extent_of(mappings[id]);
    auto *const begin = own.data(), *const end = begin + own.size();
    if (overlaps.empty() || std::to_address(overlaps.back().bytes.end()) <= begin)
      overlaps.push_back({{begin, end}});
    auto& [bytes, sites] = overlaps.back();
    bytes = {bytes.data(), std::max(std::to_address(bytes.end()), end)};
    sites.push_back(id);
  }
  return overlaps;
}

}  // namespace

Indexing Indexing::of(const Program& program, const Site& site) {
  Indexing indexing{.index = program[site.value].operands[0]};
  if (site.space <= Space::Local) return indexing;
  for (bool has_shrunk = true; has_shrunk && program[indexing.index].op == Op::Add;) {
    has_shrunk = false;
    const auto& terms = program[indexing.index].operands;
    for (std::size_t side = 0; side < 2 && !has_shrunk; ++side) {
      auto simpler = indexing;
      simpler.index = terms[side];
      has_shrunk = absorb(program, terms[1 - side], simpler);
      if (has_shrunk) indexing = simpler;
    }
  }
  find_scale(program, indexing);
  return indexing;
}

Window window_onto(const Mapping& mapping, std::uint32_t bytes) {
  return {mapping.logical, mapping.bytes < bytes ? 0 : mapping.bytes - bytes + 1, mapping.address};
}

Windows::Windows(const Program& program, const Bytes& parameters, const IdVector<SiteId, Mapping>& mappings,
                 std::uint64_t most_private_bytes) {
  bool reads_anywhere = false, writes_anywhere = false;
  for (const auto id : program.sites.ids()) {
    const auto& site = program.sites[id];
    windows_.push_back(site.space > Space::Local ? window_of(program, site, parameters, mappings[id])
                                                 : Window{});
    reads_anywhere |= site.space == Space::Unknown;
    writes_anywhere |= site.space == Space::Unknown && site.writes;
  }
  IdVector<ValueId, bool> used;
  for (const auto& [bytes, sites] : overlaps_among(mappings)) {
    if (std::ranges::none_of(sites, [&](SiteId id) { return program.sites[id].writes; })) {
      for (const auto id : sites) windows_[id].is_read_only = writes_anywhere ? 0 : 1;
    }
    const auto& model = program.sites[sites.front()];
    if (!model.is_atomic() || !neutral_element(model.atomic, model.bytes) || reads_anywhere ||
        bytes.size() > most_private_bytes)
      continue;
    if (used.empty()) used = program.used_values();
    const auto only_contributes = [&](SiteId id) {
      const auto& site = program.sites[id];
      const auto& mapping = mappings[id];
      const auto spans = mapping.logical | mapping.bytes | reinterpret_cast<std::uintptr_t>(mapping.address);
      return site.is_atomic() && site.atomic == model.atomic && site.bytes == model.bytes &&
             !used[site.value] && spans % site.bytes == 0 && mapping.packing.is_plain();
    };
    if (std::ranges::all_of(sites, only_contributes)) make_private(sites, model, bytes);
  }
}

void Windows::make_private(const std::vector<SiteId>& sites, const Site& model, std::span<std::byte> bytes) {
  // The margins keep other threads' data off the copy's cache lines.
  auto& copy =
      copies_.emplace_back(Copy{&model, bytes, std::vector<std::byte>(bytes.size() + 2 * kCacheLine)});
  const auto neutral = neutral_element(model.atomic, model.bytes).value_or(0);
  fill_with_pattern(copy.bytes, std::as_bytes(std::span(&neutral, 1)).first(model.bytes), 0);
  for (const auto id : sites) {
    auto& window = windows_[id];
    if (window.count == 0) continue;
    window.first = copy.bytes.data() + kCacheLine + (window.first - bytes.data());
    window.is_private = 1;
  }
}

void Windows::combine() {
  for (const auto& [site, original, bytes] : copies_) {
    const auto neutral = neutral_element(site->atomic, site->bytes);
    for (std::size_t at = 0; at < original.size(); at += site->bytes) {
      std::uint64_t operand = 0;
      std::memcpy(&operand, &bytes[kCacheLine + at], site->bytes);
      if (operand != neutral) update_once(*site, &original[at], operand);
    }
  }
}

}  // namespace outspan::cpu
