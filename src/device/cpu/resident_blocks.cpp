#include "device/cpu/resident_blocks.hpp"

#include <thread>

namespace outspan::cpu {
namespace {

/// The largest GPUs hold about as many.
constexpr std::size_t kMostBlocks = 4096;
constexpr std::uint64_t kMostBytes = 256 << 20;
constexpr int kWaitsPerTurn = 4;

}  // namespace

void ResidentBlocks::admit(const Gang& gang) {
  const auto& layout = schedule_.layout;
  if (spare_.empty()) spare_.emplace_back();
  auto& block = blocks_.emplace_back(
      Block{gang, {*gang.program, layout.groups(1), layout.lanes() == 1}, std::move(spare_.back())});
  spare_.pop_back();
  block.gang.seats = block.meetings.seats();
  block.scratch.fit(schedule_, gang);
  --vacancies_;
}

ResidentBlocks::Outcome ResidentBlocks::take_turn(Block& block) const {
  auto& [gang, meetings, scratch] = block;
  for (int waits = 0; waits < kWaitsPerTurn;) {
    const auto events = function_(&invocation_, &gang, scratch.frames(), scratch.shared(), scratch.local());
    gang.resumes = 1;
    if (events == 0) return Outcome::Failed;
    if (meetings.have_all_ended()) return Outcome::Ended;
    waits += (events & kHasWaited) != 0 ? 1 : 0;
    if (meetings.hold(false) || (events & (kHasYielded | kHasWaited)) != 0 || meetings.hold(true)) continue;
    gang.fault = {.operation = meetings.first_awaited(), .block = gang.first};
    return Outcome::Failed;
  }
  return Outcome::Waits;
}

std::optional<Gang> ResidentBlocks::run() {
  const auto before = blocks_.size();
  for (auto block = blocks_.begin(); block != blocks_.end();) {
    const auto outcome = take_turn(*block);
    if (outcome == Outcome::Failed) return block->gang;
    if (outcome == Outcome::Ended) spare_.push_back(std::move(block->scratch));
    block = outcome == Outcome::Ended ? blocks_.erase(block) : std::next(block);
  }
  vacancies_ = blocks_.empty() ? 1 : 0;
  if (blocks_.size() < before || blocks_.empty()) return std::nullopt;
  std::this_thread::yield();
  const auto most = std::clamp<std::size_t>(kMostBytes / blocks_.front().scratch.bytes(), 1, kMostBlocks);
  vacancies_ = std::min(before, most - before);
  return std::nullopt;
}

}  // namespace outspan::cpu
