#include "device/fault.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ptx/traps.hpp"

namespace outspan::device {
namespace {

using ptx::Op;
using ptx::Space;

std::string assertion_text(const ptx::Program& program, std::uint64_t address) {
  const auto offset = address - space_base(Space::Constant);
  if (offset >= program.constants.size()) return "";
  const auto begin = program.constants.begin() + static_cast<std::ptrdiff_t>(offset);
  return {begin, std::find(begin, program.constants.end(), 0)};
}

/// What happened, and the cure.
std::pair<std::string, std::string> explain_trap(std::uint64_t code) {
  using ptx::TrapReason;
  const auto bytes = code >> ptx::kTrapReasonBits;
  switch (static_cast<TrapReason>(code - (bytes << ptx::kTrapReasonBits))) {
    case TrapReason::StackOverflow:
      return {
          fmt::format("overflowed a thread's stack of {} bytes", bytes),
          fmt::format("Check that the recursion ends, or ask for more in the source: __device__ int {} = {};",
                      ptx::kStackBytesVariable, 4 * bytes)};
    case TrapReason::BadFunctionPointer:
      return {"called a pointer to no function of the right type",
              "Check that the pointer is set, or the object constructed, by a kernel of the same source."};
    case TrapReason::Heap:
      return {"called malloc, free, new or delete",
              "Kernels have no heap in Outspan: use a local array, or pass an array as an argument."};
    case TrapReason::MissingFunction:
      return {"called a function that has no body",
              "Define it in the source, or override it if it is pure virtual."};
    case TrapReason::Instruction: break;
  }
  return {"ran into a trap", "Check the kernel's inputs."};
}

/// An index that wraps at 2^31 or 2^32 lands gigabytes away from its array.
bool suggests_overflow(const ptx::Program& program, const ptx::Value& access, std::int64_t offset) {
  const auto inputs = program.inputs_of({access.operands[0]});
  return offset <= -(std::int64_t{1} << 30) &&
         std::ranges::any_of(program.values.ids(),
                             [&](ptx::ValueId id) { return inputs[id] && program[id].op == Op::SignExtend; });
}

const ArrayArgument* array_behind(const ptx::Site& site, std::uint64_t address, const Launch& launch) {
  const auto found = std::ranges::find_if(launch.arrays, [&](const ArrayArgument& argument) {
    if (site.space == Space::Argument) return argument.parameter == site.parameter;
    return site.space == Space::Unknown && address - argument.base + kLargestArray / 2 < kLargestArray * 2;
  });
  return found == launch.arrays.end() ? nullptr : &*found;
}

}  // namespace

Failure describe(const Fault& fault, const ptx::Image& image, const ptx::Program& program,
                 const Launch& launch) {
  const auto& operation = program[fault.operation];
  const auto failure = [&](const std::string& event, std::string_view cure,
                           ErrorKind kind = ErrorKind::Kernel) {
    return Failure{kind, fmt::format("'{}' {}, at line {}, in block ({}, {}, {}). {}", image.name, event,
                                     operation.line, fault.block[0], fault.block[1], fault.block[2], cure)};
  };
  if (operation.op == Op::Trap) {
    const auto [event, cure] = explain_trap(operation.immediate);
    return failure(event, cure);
  }
  if (operation.op == Op::Barrier) {
    return failure("waits at a barrier that too few threads can reach",
                   "Give each barrier the number of threads that arrive at it.");
  }
  if (operation.op == Op::AssertFailed) {
    return failure(fmt::format("failed the assertion `{}`", assertion_text(program, fault.address)),
                   "Check the kernel's inputs.");
  }
  const auto& site = program.sites[operation.site()];
  const auto action = fmt::format("{} {} bytes", site.writes ? "wrote" : "read", site.bytes);
  if (fault.is_misaligned)
    return failure(action + " at a misaligned address", "Align the pointer to its type.");

  if (const auto* array = array_behind(site, fault.address, launch)) {
    const auto offset = static_cast<std::int64_t>(fault.address - array->base - array->view.begin);
    const auto event = fmt::format("{} at offset {} of {}, which has {} bytes", action, offset,
                                   image.labels[array->parameter], array->view.size());
    if (offset >= 0 && static_cast<std::uint64_t>(offset) + site.bytes <= array->view.size()) {
      return failure(event, "Outspan did not foresee this access. Please report it.", ErrorKind::Internal);
    }
    return failure(event, suggests_overflow(program, operation, offset)
                              ? "An int index seems to have overflowed: compute it in size_t."
                              : "Check the index, its guard, and the sizes passed to the kernel.");
  }
  const auto in = [&](Space space) {
    return site.space == space || fault.address >> 32 == space_base(space) >> 32;
  };
  const auto offset = static_cast<std::int32_t>(fault.address);
  if (in(Space::Shared)) {
    return failure(fmt::format("{} at offset {} of shared memory, which has {} bytes", action, offset,
                               program.shared_bytes + launch.dynamic_shared_bytes),
                   "Check the index, and the launch's `shared` size.");
  }
  if (in(Space::Local)) return failure(action + " outside a local array", "Check the index.");
  if (in(Space::Constant) || in(Space::Parameter))
    return failure(action + " outside a constant or a parameter", "Check the index.");
  return failure(
      fmt::format("{} through the pointer {:#x}, which is in none of its arrays", action, fault.address),
      "Pass every array as an argument of its own; pointers inside structs or arrays cannot be followed.");
}

}  // namespace outspan::device
