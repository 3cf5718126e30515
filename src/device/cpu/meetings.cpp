#include "device/cpu/meetings.hpp"

#include <algorithm>
#include <bit>

#include "device/cpu/lockstep.hpp"

namespace outspan::cpu {

using namespace ptx;

namespace {

bool is_present(const Seat& seat) { return seat.has_ended == 0; }
bool is_seated(const Seat& seat) { return seat.awaited != kNoValue; }

void release(std::span<Seat> seats) {
  for (auto& seat : seats) seat.awaited = kNoValue;
}

template <class Test>
std::uint32_t lanes_where(std::span<Seat> lanes, Test test) {
  std::uint32_t found = 0;
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) found |= (test(lanes[lane]) ? 1U : 0U) << lane;
  return found;
}

}  // namespace

Meetings::Meetings(const Program& program, unsigned groups, bool has_single_threads)
    : program_(&program), seats_(groups), seats_per_warp_(has_single_threads ? kWarpSize : 1) {}

bool Meetings::have_all_ended() const { return std::ranges::none_of(seats_, is_present); }

ValueId Meetings::first_awaited() const { return std::ranges::find_if(seats_, is_seated)->awaited; }

std::span<Seat> Meetings::warp(std::size_t index) {
  const auto first = index * seats_per_warp_;
  return std::span(seats_).subspan(first, std::min(seats_per_warp_, seats_.size() - first));
}

bool Meetings::hold(bool is_last_resort) {
  bool has_released = hold_whole_barrier();
  for (std::size_t index = 0; index * seats_per_warp_ < seats_.size(); ++index) {
    has_released |= hold_in_warp(warp(index), is_last_resort);
    has_released |= hold_numbered_barrier(index);
  }
  return has_released;
}

bool Meetings::hold_in_warp(std::span<Seat> lanes, bool is_last_resort) const {
  const auto members_of = [&](const Seat& seat) {
    return seat.operands.at((*program_)[seat.awaited].operands.size() - 1);
  };
  const auto present = lanes_where(lanes, is_present);
  bool has_released = false;
  for (auto rest = lanes_where(lanes, is_seated); rest != 0;) {
    const auto host = lanes[std::countr_zero(rest)];
    const auto& operation = (*program_)[host.awaited];
    const auto party = rest & lanes_where(lanes, [&](const Seat& seat) {
                         if (!is_seated(seat) || (*program_)[seat.awaited].op != operation.op) return false;
                         if (operation.op == Op::Barrier) return true;
                         return is_meeting(operation) && is_meeting((*program_)[seat.awaited])
                                    ? members_of(seat) == members_of(host)
                                    : seat.awaited == host.awaited;
                       });
    rest &= ~party;
    if (operation.op == Op::Barrier) continue;
    if (is_meeting(operation) && (members_of(host) & present & ~party) != 0 && !is_last_resort) continue;
    const auto ayes = party & lanes_where(lanes, [](const Seat& seat) { return seat.operands[0] != 0; });
    for (auto guests = party; guests != 0; guests &= guests - 1) {
      auto& seat = lanes[std::countr_zero(guests)];
      const auto source = seat.operands[1] % kWarpSize;
      seat.result = operation.op == Op::Ballot   ? ayes
                    : (party >> source & 1) != 0 ? lanes[source].operands[0]
                                                 : 0;
      seat.awaited = kNoValue;
    }
    has_released = true;
  }
  return has_released;
}

bool Meetings::hold_whole_barrier() {
  const auto lets_go = [&](const Seat& seat) {
    if (!is_seated(seat)) return !is_present(seat);
    const auto& operation = (*program_)[seat.awaited];
    return operation.op == Op::Barrier && operation.operands.empty();
  };
  if (!std::ranges::all_of(seats_, lets_go) || have_all_ended()) return false;
  release(seats_);
  return true;
}

/// These count whole warps. A warp that only announces its arrival goes on at once.
bool Meetings::hold_numbered_barrier(std::size_t warp_index) {
  const auto lanes = warp(warp_index);
  const auto has_come = [&](const Seat& seat) {
    if (!is_seated(seat)) return !is_present(seat);
    return (*program_)[seat.awaited].op == Op::Barrier && !(*program_)[seat.awaited].operands.empty();
  };
  const auto seated = std::ranges::find_if(lanes, is_seated);
  if (seated == lanes.end() || !std::ranges::all_of(lanes, has_come)) return false;
  const auto [number, threads, unused] = seated->operands;
  auto& barrier = barriers_.at(number % barriers_.size());
  const auto own = 1U << warp_index;
  if ((barrier.waiting & own) != 0) return false;
  const bool goes_on = (*program_)[seated->awaited].immediate != 0;
  if (goes_on) release(lanes);
  barrier.waiting |= goes_on ? 0 : own;
  barrier.arrived += kWarpSize;
  if (barrier.arrived < threads) return goes_on;
  for (auto waiting = std::exchange(barrier, {}).waiting; waiting != 0; waiting &= waiting - 1)
    release(warp(std::countr_zero(waiting)));
  return true;
}

}  // namespace outspan::cpu
