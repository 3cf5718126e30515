#pragma once
#include "compile/kernel.hpp"
#include "controller/array.hpp"

namespace outspan {

/// A value as the program gave it. It is converted to the kernel's own type, or refused.
struct Argument {
  struct Null {};
  using Integer = __int128_t;
  std::variant<std::monostate, Null, const Array*, Integer, double> value;
  /// For a struct. A number may have them too, as a half has.
  std::span<const std::byte> bytes;
};

/// Sizes are signed and wide here, so that any mistake can be told.
struct Geometry {
  std::array<std::int64_t, 3> grid{1, 1, 1}, block{1, 1, 1};
  std::int64_t shared_bytes = 0;
};

/// Throws ArgumentError for whatever a GPU would refuse or misread.
Launch bind_arguments(const CompiledKernel& kernel, const Context& context, const Geometry& geometry,
                      const CutLimits& limits, std::span<const Argument> arguments);

}  // namespace outspan
