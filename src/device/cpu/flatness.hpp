#pragma once
#include "ptx/program.hpp"

namespace outspan::cpu {

/// Whether the kernel cannot tell where its blocks begin along x: its threads share nothing, and it uses
/// threadIdx.x and blockIdx.x only as `blockIdx.x * width + threadIdx.x`, which must fit an int.
/// It then computes the same if blockIdx.x is zero and threadIdx.x is that sum.
bool ignores_blocks_in_x(const ptx::Program& program, std::uint32_t width);

}  // namespace outspan::cpu
