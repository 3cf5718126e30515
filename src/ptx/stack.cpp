#include "ptx/stack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace outspan::ptx {
namespace {

/// A GPU's default is 1 KiB. It sets the room aside for every thread that it can hold, so more is not free.
constexpr std::uint64_t kLeastBytes = 8 << 10, kMostBytesByDefault = 32 << 10, kFramesByDefault = 64;
/// The top is always a multiple of this.
constexpr std::uint64_t kGrain = 16;

/// Where each register lies in a frame, and the frame's size. The wide ones come first, so all are aligned.
std::pair<std::vector<std::pair<Register, Site>>, std::uint64_t> lay_out(std::vector<Register> registers) {
  std::ranges::stable_partition(registers, [](Register one) { return one.bits > 32; });
  std::vector<std::pair<Register, Site>> slots;
  std::uint64_t total = 0;
  for (const auto one : registers) {
    const std::uint32_t bytes = one.bits > 32 ? 8 : 4;
    slots.emplace_back(one, Site{.space = Space::Local, .bytes = bytes, .alignment = bytes});
    slots.back().second.saved_register = one.number;
    total += bytes;
  }
  return {slots, round_up(total, kGrain)};
}

std::optional<std::uint64_t> requested_bytes(const Module& module) {
  const auto found = module.variables.find(kStackBytesVariable);
  if (found == module.variables.end() || found->second.initial.empty()) return std::nullopt;
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, found->second.initial.data(), std::min(found->second.initial.size(), sizeof bytes));
  return bytes;
}

}  // namespace

Term Stack::start() {
  if (!start_) start_ = l_.constant(0, 32), capacity_ = l_.constant(0, 32);
  return *start_;
}

Term Stack::grow(Term bytes, Term is_too_large) {
  const auto address = start() + top(), new_top = top() + bytes;
  l_.trap_if(capacity_->below(new_top) | is_too_large, TrapReason::StackOverflow);
  set_top(new_top);
  return address;
}

Term Stack::allocate(Term bytes, std::uint64_t alignment) {
  alignment = std::clamp(alignment, kGrain, kMostLocalBytes);
  alignment_ = std::max(alignment_, alignment);
  const auto address = grow((bytes.resized(32) + (alignment - 1)) & ~(kGrain - 1),
                            bytes.literal(kMostLocalBytes).below(bytes));
  return alignment == kGrain ? address : (address + (alignment - 1)) & ~(alignment - 1);
}

Term Stack::allocate(const Variable& variable) {
  largest_variable_ = std::max(largest_variable_, variable.bytes);
  return allocate(l_.constant(variable.bytes, 64), variable.alignment);
}

void Stack::push(const std::vector<Register>& registers) {
  auto [slots, bytes] = lay_out(registers);
  largest_push_ = std::max(largest_push_, bytes);
  const auto address = grow(l_.constant(bytes, 32), l_.constant(0, 1));
  std::uint64_t offset = 0;
  for (auto& [source, site] : slots) {
    site.writes = true;
    l_.move_local(site, address + offset, l_.get(source));
    offset += site.bytes;
  }
}

void Stack::pop(const std::vector<Register>& registers) {
  auto [slots, bytes] = lay_out(registers);
  set_top(top() - bytes);
  const auto address = start() + top();
  std::uint64_t offset = 0;
  for (auto& [target, site] : slots) {
    site.reads = true;
    const auto value = l_.move_local(site, address + offset);
    l_.set(target, target.bits == 1 ? ~value.equals(0) : value.resized(target.bits));
    offset += site.bytes;
  }
}

void Stack::place(Program& program, const Module& module) const {
  if (!start_) return;
  const auto frame = largest_push_ + largest_variable_, start = round_up(program.local_bytes, kGrain);
  const auto room = kMostLocalBytes - start;
  const auto usual =
      std::max(std::clamp(kFramesByDefault * frame, kLeastBytes, kMostBytesByDefault), 2 * frame);
  const auto bytes = requested_bytes(module).value_or(std::min(usual, room));
  if (bytes > room) {
    throw CompileError(fmt::format("{} is {}, but a thread has only {} bytes of local memory left. Lower it.",
                                   kStackBytesVariable, bytes, room));
  }
  program.local_bytes = static_cast<std::uint32_t>(start + bytes);
  program.alignment = std::max(program.alignment, alignment_);
  program.values[start_->id].immediate = start;
  program.values[capacity_->id].immediate = bytes;
  for (auto& value : program.values) {
    if (value.op == Op::Trap && value.immediate == raw(TrapReason::StackOverflow))
      value.immediate |= bytes << kTrapReasonBits;
  }
}

}  // namespace outspan::ptx
