// Atomics that need locking, and accesses whose space only the run can tell, a lane at a time.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "device/cpu/runtime.hpp"
#include "device/cpu/windows.hpp"
#include "ptx/atomics.hpp"

namespace outspan::cpu {
namespace {

using device::Mapping;
using ptx::AtomicOp;
using ptx::Space;
using ptx::updated;

template <class T>
T read(const void* from, std::size_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(from) + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void write(void* to, T value, std::size_t index = 0) {
  std::memcpy(static_cast<std::byte*>(to) + index * sizeof(T), &value, sizeof(T));
}

std::byte* locate(const Mapping& mapping, std::uint64_t address, std::uint64_t bytes) {
  const auto offset = address - mapping.logical;
  if (mapping.bytes < bytes || offset > mapping.bytes - bytes || !mapping.packing.keeps(address, bytes))
    return nullptr;
  return mapping.address + static_cast<std::ptrdiff_t>(offset - mapping.packing.removed_before(address));
}

/// Applies the operands of `lanes`, which share one address, in one indivisible step.
template <class T>
void update(std::byte* place, bool is_contended, AtomicOp operation, Mask lanes, Exchange& exchange) {
  std::array<T, kMostLanes> olds;
  const std::atomic_ref cell(*reinterpret_cast<T*>(place));
  for (T seen = cell.load();;) {
    T value = seen;
    for (auto rest = lanes; rest != 0; rest &= rest - 1) {
      const auto lane = std::countr_zero(rest);
      olds[lane] = value;
      value = updated(operation, value, read<T>(exchange.second.data(), lane),
                      read<T>(exchange.third.data(), lane));
    }
    if (!is_contended) cell.store(value, std::memory_order_relaxed);
    if (!is_contended || value == seen || cell.compare_exchange_weak(seen, value)) break;
  }
  for (; lanes != 0; lanes &= lanes - 1)
    write(exchange.second.data(), olds[std::countr_zero(lanes)], std::countr_zero(lanes));
}

struct Place {
  std::byte* address = nullptr;
  Space space = Space::Unknown;
};

Place resolve(const Gang& gang, std::uint32_t index, unsigned lane, const Exchange& exchange) {
  const auto& site = gang.program->sites[ptx::SiteId{index}];
  auto address = exchange.first[lane];
  auto space = site.space;
  for (const auto candidate : {Space::Shared, Space::Local}) {
    if (space != Space::Unknown || (address - space_base(candidate)) >> 32 != 0) continue;
    space = candidate;
    address -= space_base(candidate);
  }
  if (space == Space::Shared)
    return {locate({0, gang.shared_bytes, exchange.shared}, address, site.bytes), space};
  if (space == Space::Local) {
    if (address + site.bytes > gang.program->local_bytes) return {};
    return {exchange.local + (address / 4 * gang.lanes + lane) * 4 + address % 4, space};
  }
  if (space != Space::Unknown) return {locate(gang.sites[index], address, site.bytes), space};
  if (site.writes && address >> kArrayAddressBits == 0) return {};  // constants and parameters
  for (const auto& mapping : *gang.everything) {
    if (auto* found = locate(mapping, address, site.bytes)) {
      gang.windows[index] = window_onto(mapping, site.bytes);
      return {found, Space::Argument};
    }
  }
  return {};
}

/// The lanes at the start of `mask` that have one address.
Mask leading_run(Mask mask, const Exchange& exchange) {
  const auto address = exchange.first[std::countr_zero(mask)];
  auto rest = mask;
  while (rest != 0 && exchange.first[std::countr_zero(rest)] == address) rest &= rest - 1;
  return mask & ~rest;
}

template <class T>
std::uint32_t access_anything(Gang* gang, std::uint32_t index, Mask mask, Exchange* exchange) {
  const auto& site = gang->program->sites[ptx::SiteId{index}];
  if (site.is_atomic() && site.space == Space::Argument) {
    // A locked instruction waits for all before it, so its cache misses would not overlap.
    for (auto rest = mask; rest != 0; rest &= rest - 1)
      __builtin_prefetch(locate(gang->sites[index], exchange->first[std::countr_zero(rest)], sizeof(T)), 1);
  }
  while (mask != 0) {
    const unsigned lane = std::countr_zero(mask);
    const auto address = exchange->first[lane];
    const auto [place, space] = resolve(*gang, index, lane, *exchange);
    const auto fail = [&](bool is_misaligned) {
      gang->fault = {site.value, address, is_misaligned};
      gang->fault_lane = lane;
      return 0U;
    };
    if (place == nullptr) return fail(false);
    if (site.is_atomic() || space == Space::Local) {
      if (address % sizeof(T) != 0) return fail(true);
      if (site.is_atomic() && space == Space::Local) return fail(false);
    }
    const auto lanes = site.is_atomic() ? leading_run(mask, *exchange) : Mask{1} << lane;
    mask &= ~lanes;
    if (site.is_atomic()) {
      const bool keeps_subnormals = site.atomic == AtomicOp::FlushedFAdd && space == Space::Shared;
      update<T>(place, space != Space::Shared, keeps_subnormals ? AtomicOp::FAdd : site.atomic, lanes,
                *exchange);
      continue;
    }
    auto* value = reinterpret_cast<std::byte*>(exchange->second.data()) + lane * sizeof(T);
    for (std::size_t at = 0; at < sizeof(T); at += 4) {
      auto* word = place + at * (space == Space::Local ? gang->lanes : 1);
      std::memcpy(site.writes ? word : value + at, site.writes ? value + at : word,
                  std::min<std::size_t>(sizeof(T), 4));
    }
  }
  return 1;
}

}  // namespace

AccessFunction* access_function(const ptx::Site& site) {
  return ptx::with_width(site.bytes, []<class T>(T) -> AccessFunction* { return access_anything<T>; });
}

void update_once(const ptx::Site& site, std::byte* place, std::uint64_t operand) {
  ptx::with_width(site.bytes, [&]<class T>(T) {
    const std::atomic_ref cell(*reinterpret_cast<T*>(place));
    for (T seen = cell.load();
         !cell.compare_exchange_weak(seen, updated<T>(site.atomic, seen, static_cast<T>(operand), 0));) {
    }
  });
}

}  // namespace outspan::cpu
