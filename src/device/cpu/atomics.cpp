// Atomics on memory that only this thread touches: its block's shared memory, and its private copies.
#include "ptx/atomics.hpp"
#include "device/cpu/memory.hpp"
#include "device/cpu/runtime.hpp"

namespace outspan::cpu {

using namespace ptx;

namespace {

Ir without_subnormals(Builder& ir, Ir bits) {
  constexpr std::uint64_t kExponent = 0x7f800000, kSign = 0x80000000;
  return ir.select(ir.compare(LLVMIntEQ, ir.apply(LLVMAnd, bits, kExponent), 0UL),
                   ir.apply(LLVMAnd, bits, kSign), bits);
}

/// For those that have a neutral element; on scalars or vectors.
Ir combined(Builder& ir, AtomicOp operation, Ir a, Ir b) {
  switch (operation) {
    case AtomicOp::Add: return ir.apply(LLVMAdd, a, b);
    case AtomicOp::And: return ir.apply(LLVMAnd, a, b);
    case AtomicOp::Or: return ir.apply(LLVMOr, a, b);
    case AtomicOp::Xor: return ir.apply(LLVMXor, a, b);
    case AtomicOp::MinS: return ir.intrinsic("llvm.smin", {a, b});
    case AtomicOp::MinU: return ir.intrinsic("llvm.umin", {a, b});
    case AtomicOp::MaxS: return ir.intrinsic("llvm.smax", {a, b});
    case AtomicOp::MaxU: return ir.intrinsic("llvm.umax", {a, b});
    case AtomicOp::FlushedFAdd:  // Its operands are flushed already.
      return without_subnormals(ir, combined(ir, AtomicOp::FAdd, a, b));
    default: return ir.as_integer(ir.apply(LLVMFAdd, ir.as_float(a), ir.as_float(b)));
  }
}

Ir combined_lanes(Builder& ir, AtomicOp operation, Ir vector) {
  for (unsigned half = Builder::lanes_of(vector) / 2; half > 0; half /= 2)
    vector = combined(ir, operation, ir.slice(vector, 0, half), ir.slice(vector, half, half));
  return ir.extract(vector, ir.number(0, 32));
}

}  // namespace

Ir Memory::atomic(const Access& access) {
  const auto space = access.site.space;
  if (!neutral_element(access.site.atomic, access.site.bytes)) return through_runtime(access);
  if (space == Space::Shared) return update_unlocked(access);
  if (space != Space::Argument || used_[access.id]) return through_runtime(access);
  return ir_.choose(
      ir_.compare(LLVMIntNE, window_field(access, offsetof(Window, is_private), ir_.integer_type(8)), 0UL),
      [&] { return update_unlocked(access); }, [&] { return through_runtime(access), nullptr; });
}

Ir Memory::update_unlocked(const Access& access) {
  const auto& site = access.site;
  const unsigned bits = access.value.bits, lanes = layout_.lanes();
  const bool wants_result = used_[access.id];
  const auto places = checked_places(access, reach_of(access));
  const bool adds_reals = site.atomic == AtomicOp::FAdd || site.atomic == AtomicOp::FlushedFAdd;
  // Shared memory keeps subnormals, and its sums are grouped as in some order of the threads.
  const bool sums_in_shared = adds_reals && site.space == Space::Shared;
  const auto operation = sums_in_shared ? AtomicOp::FAdd : site.atomic;
  const auto prepared = [&](Ir operand) {
    return operation == AtomicOp::FlushedFAdd ? without_subnormals(ir_, operand) : operand;
  };
  const auto update = [&](Ir pointer, Ir operand) {
    auto* old = ir_.load(ir_.integer_type(bits), pointer);
    ir_.store(combined(ir_, operation, old, operand), pointer);
    return old;
  };
  const auto given = access.value.operands[1];
  if (shapes_[access.index].is_uniform() && !wants_result && !sums_in_shared) {
    auto* steps = ir_.resized(ir_.extract(places.steps, ir_.number(0, 32)), 64);
    auto* operands =
        ir_.select(ir_.from_mask(access.mask, lanes), prepared(values_.vector(given)),
                   ir_.number(neutral_element(site.atomic, site.bytes).value_or(0), bits, lanes));
    update(ir_.offset(places.first, ir_.apply(LLVMMul, steps, places.scale)),
           combined_lanes(ir_, operation, operands));
    return nullptr;
  }
  auto* operands = ir_.offset(context_.exchange, offsetof(Exchange, second));
  auto* common = shapes_[given].is_uniform() ? prepared(values_.strided(given).first(0)) : nullptr;
  if (common == nullptr) ir_.store(prepared(values_.vector(given)), operands);
  for_each_place(places, [&](Ir lane, Ir pointer) {
    auto* own = ir_.element(operands, lane, bits);
    auto* old = update(pointer, common != nullptr ? common : ir_.load(ir_.integer_type(bits), own));
    if (wants_result) ir_.store(old, own);
  });
  return wants_result ? ir_.freeze(ir_.load(ir_.integer_type(bits, lanes), operands)) : nullptr;
}

}  // namespace outspan::cpu
