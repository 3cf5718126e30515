#pragma once
#include "base/error.hpp"
#include "base/launch.hpp"
#include "ptx/image.hpp"

namespace outspan::device {

/// Why a thread stopped.
struct Fault {
  ptx::ValueId operation = ptx::kNoValue;  ///< An access, a trap or a failed assertion.
  std::uint64_t address = 0;               ///< The operation's logical address.
  bool is_misaligned = false;
  Dim3 block{};
};

/// The same words for every device.
Failure describe(const Fault& fault, const ptx::Image& image, const ptx::Program& program,
                 const Launch& launch);

}  // namespace outspan::device
