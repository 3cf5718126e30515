#include "device/cpu/slots.hpp"

#include <algorithm>

#include "base/launch.hpp"

namespace outspan::cpu {

SlotId Slots::add(IrType type, bool is_common) {
  return slots_.add({type, ir_.variable(type), is_common, {}});
}

Ir Slots::touch(SlotId id) {
  auto& slot = slots_[id];
  slot.used = {std::min(slot.used.first, now_), now_};
  return slot.address;
}

Ir Slots::read(SlotId id) { return ir_.load(slots_[id].type, touch(id)); }

void Slots::write(SlotId id, Ir value) { ir_.store(value, touch(id)); }

void Slots::begin_loop() { open_loops_.push_back(++now_); }

void Slots::end_loop() {
  loops_.push_back({open_loops_.back(), now_++});
  open_loops_.pop_back();
}

bool Slots::outlives(Period period, const std::vector<std::uint32_t>& times) const {
  // What is set before a loop and used in it must last through all its trips.
  for (const auto& loop : loops_) {
    if (period.first < loop.first && period.last >= loop.first)
      period.last = std::max(period.last, loop.last);
  }
  return std::ranges::any_of(times, [&](auto time) { return period.first <= time && time < period.last; });
}

std::vector<std::pair<IrType, Ir>> Slots::take_common() {
  std::vector<std::pair<IrType, Ir>> common;
  std::erase_if(slots_, [&](const Slot& slot) {
    if (!slot.is_common || !outlives(slot.used, phase_ends_) || outlives(slot.used, suspensions_))
      return false;
    common.emplace_back(slot.type, slot.address);
    return true;
  });
  return common;
}

std::uint32_t Slots::place(Ir frame, std::uint32_t used) {
  const auto bytes_of = [](const Slot& slot) {
    auto* sample = LLVMConstNull(slot.type);
    return static_cast<std::uint32_t>(divide_up(Builder::bits_of(sample), 8)) *
           std::max(Builder::lanes_of(sample), 1U);
  };
  std::erase_if(slots_, [&](const Slot& slot) {
    if (outlives(slot.used, suspensions_) || outlives(slot.used, phase_ends_)) return false;
    // Otherwise LLVM would carry its last value over to the next group.
    ir_.store(LLVMConstNull(slot.type), slot.address);
    return true;
  });
  std::ranges::stable_sort(slots_, {}, bytes_of);
  std::uint32_t alignment = 8;
  for (const auto& slot : slots_) {
    const auto bytes = bytes_of(slot), own_alignment = std::min(bytes, 64U);
    alignment = std::max(alignment, own_alignment);
    used = static_cast<std::uint32_t>(round_up(used, own_alignment));
    LLVMReplaceAllUsesWith(slot.address, ir_.offset(frame, used));
    used += bytes;
  }
  return static_cast<std::uint32_t>(round_up(used, alignment));
}

}  // namespace outspan::cpu
