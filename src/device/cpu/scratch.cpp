#include "device/cpu/scratch.hpp"

namespace outspan::cpu {
namespace {

std::uint64_t live_groups(const Schedule& schedule, std::uint32_t blocks) {
  return schedule.pauses() ? schedule.layout.groups(blocks) : 1;
}

}  // namespace

std::uint64_t Scratch::bytes_for(const Schedule& schedule, const Gang& gang, std::uint32_t blocks) {
  return live_groups(schedule, blocks) * (std::uint64_t{schedule.frame_bytes} + schedule.local_bytes) +
         std::uint64_t{blocks} * gang.shared_stride;
}

void Scratch::fit(const Schedule& schedule, const Gang& gang) {
  frame_bytes_ = round_up(live_groups(schedule, gang.blocks) * schedule.frame_bytes, kCacheLine);
  shared_bytes_ = std::uint64_t{gang.blocks} * gang.shared_stride;
  lines_.resize(
      std::max<std::uint64_t>(lines_.size(), bytes_for(schedule, gang, gang.blocks) / kCacheLine + 2));
}

}  // namespace outspan::cpu
