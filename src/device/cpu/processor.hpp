#pragma once
#include <string>
#include <string_view>

namespace outspan::cpu {

/// In LLVM's terms.
struct Processor {
  std::string name;      ///< "znver3"
  std::string features;  ///< "+avx2,-avx512f"

  bool has(std::string_view feature) const;
};

/// What kernels are compiled for: this machine's processor, or the one that OUTSPAN_CPU names.
/// Throws ArgumentError if that is unknown, or has instructions that this machine lacks.
const Processor& processor();

}  // namespace outspan::cpu
