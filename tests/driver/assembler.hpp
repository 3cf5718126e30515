#pragma once
#include "driver/machine.hpp"

namespace stand_in {

struct Assembly {
  CUresult status = CUDA_SUCCESS;
  std::string log;
  std::string ptx;         ///< What is to be run.
  unsigned registers = 0;  ///< The most that any of its kernels takes.
};

/// Judges PTX as the driver would, and has NVIDIA's assembler assemble it for sm_75, sm_90 and the machine's
/// own GPU. Machine code cannot be run, so a cubin must hold its PTX, as it does when it is built with
/// -lineinfo, and a fatbin must not be compressed.
Assembly assemble(const void* image);

}  // namespace stand_in
