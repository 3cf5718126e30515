// The directed roundings that have no good vector form, a lane at a time. Compiled with -frounding-math.
#include <bit>
#include <cfenv>
#include <cmath>

#include "device/cpu/runtime.hpp"

namespace outspan::cpu {
namespace {

using ptx::Op;

template <class Real>
Real from_integer(Op op, std::uint64_t number) {
  return op == Op::FromSigned ? static_cast<Real>(static_cast<std::int64_t>(number))
                              : static_cast<Real>(number);
}

double compute(Op op, std::uint64_t a, std::uint64_t b, std::uint64_t c) {
  const auto x = std::bit_cast<double>(a), y = std::bit_cast<double>(b);
  switch (op) {
    case Op::FMul: return x * y;
    case Op::FDiv: return x / y;
    case Op::FMulAdd: return std::fma(x, y, std::bit_cast<double>(c));
    case Op::FSqrt: return std::sqrt(x);
    default: return from_integer<double>(op, a);
  }
}

}  // namespace

void apply_to_lanes(const ptx::Program* program, std::uint32_t value, std::uint32_t lanes,
                    Exchange* exchange) {
  const auto& operation = (*program)[ptx::ValueId{value}];
  auto& [a, b, c, shared, local] = *exchange;
  constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes.at(operation.immediate));
  for (unsigned lane = 0; lane < lanes; ++lane) {
    a[lane] = operation.bits == 32
                  ? std::bit_cast<std::uint32_t>(from_integer<float>(operation.op, a[lane]))
                  : std::bit_cast<std::uint64_t>(compute(operation.op, a[lane], b[lane], c[lane]));
  }
  std::fesetround(FE_TONEAREST);
}

}  // namespace outspan::cpu
