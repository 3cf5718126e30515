// Accesses to strips, whose rows lie closer together on the device than in their array: see Packing.
#include "device/cpu/memory.hpp"

namespace outspan::cpu {

/// For `bytes` bytes from one place on.
Memory::Located Memory::locate_packed(const Access& access, Ir first, Ir steps, std::uint64_t bytes) {
  const auto field = [&](std::size_t offset) { return window_field(access, offset, ir_.integer_type(64)); };
  auto* offset = ir_.apply(LLVMMul, steps, access.scale);
  auto* distance = ir_.apply(LLVMAdd, offset, field(offsetof(Window, lead)));
  auto* product =
      ir_.apply(LLVMMul, ir_.resized(distance, 128), ir_.resized(field(offsetof(Window, reciprocal)), 128));
  auto* row = ir_.resized(ir_.apply(LLVMLShr, product, 64), 64);
  auto* column = ir_.apply(LLVMSub, distance, ir_.apply(LLVMMul, row, field(offsetof(Window, pitch))));
  auto* starts = ir_.intrinsic("llvm.usub.sat", {field(offsetof(Window, kept)), ir_.number(bytes - 1, 64)});
  return {
      ir_.offset(first, ir_.apply(LLVMSub, offset, ir_.apply(LLVMMul, row, field(offsetof(Window, gap))))),
      ir_.compare(LLVMIntULT, column, starts)};
}

/// Vectors have no wide product, but doubles hold any distance in an array exactly.
std::pair<Memory::Places, Ir> Memory::pack(const Access& access, const Places& places, std::uint64_t bytes) {
  const unsigned lanes = layout_.lanes();
  const auto field = [&](std::size_t offset) { return window_field(access, offset, ir_.integer_type(64)); };
  const auto real = [&](Ir number) {
    return ir_.splat(ir_.cast(LLVMSIToFP, number, ir_.float_type(64)), lanes);
  };
  const auto fused = [&](Ir a, Ir b, Ir c) { return ir_.intrinsic("llvm.fmuladd", {a, b, c}); };
  const auto negated = [&](std::size_t offset) {
    return real(ir_.apply(LLVMSub, ir_.number(0, 64), field(offset)));
  };
  auto* lead = field(offsetof(Window, lead));
  auto* inverse = ir_.splat(ir_.as_float(field(offsetof(Window, inverse))), lanes);
  auto* distance = fused(ir_.cast(LLVMUIToFP, places.steps, ir_.float_type(64, lanes)),
                         real(ir_.number(places.scale, 64)), real(lead));
  auto* row = ir_.intrinsic(
      "llvm.trunc",
      {fused(distance, inverse, ir_.apply(LLVMFMul, inverse, Builder::real_like(inverse, 0.5)))});
  auto* column = fused(row, negated(offsetof(Window, pitch)), distance);
  auto* is_outside =
      ir_.compare(LLVMRealOGT, column, real(ir_.apply(LLVMSub, field(offsetof(Window, kept)), bytes)));
  // Added to 2^52, a whole number stands in the low bits.
  auto* shifted = ir_.apply(LLVMFAdd, fused(row, negated(offsetof(Window, gap)), distance),
                            Builder::real_like(inverse, 0x1p52));
  auto* steps = ir_.apply(LLVMAnd, ir_.as_integer(shifted), (std::uint64_t{1} << 52) - 1);
  return {{ir_.offset(places.first, ir_.apply(LLVMSub, ir_.number(0, 64), lead)), steps, 1, places.mask},
          ir_.apply(LLVMAnd, ir_.to_mask(is_outside), places.mask)};
}

}  // namespace outspan::cpu
