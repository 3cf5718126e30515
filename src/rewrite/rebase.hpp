#pragma once
#include "ptx/variant.hpp"

namespace outspan::rewrite {

/// In a rebased program, a parameter at this offset plus n is the SlicePointer of slice n.
inline constexpr std::uint64_t kSlicePointers = std::uint64_t{1} << 32;

/// Whether the instruction gets the device's own address. One whose bounds are checked needs an offset.
bool takes_device_address(const ptx::NativeInstruction& instruction, const ptx::Program& model,
                          const ptx::Variant& variant);

/// Changes the address that each instruction of a native program uses: to the device's own, or else to an
/// offset into its argument or space. An address of unknown origin stays logical.
void rebase_accesses(ptx::Program& program, const ptx::Program& model, const ptx::Variant& variant);

}  // namespace outspan::rewrite
