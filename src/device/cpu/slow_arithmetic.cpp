// Operations that have no good vector form, a lane at a time. Compiled with -frounding-math.
#include <bit>
#include <cfenv>
#include <cmath>

#include "device/cpu/runtime.hpp"
#include "ptx/fold.hpp"

namespace outspan::cpu {
namespace {

using ptx::Op;

template <class Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

template <class Real>
Real as(std::uint64_t bits) {
  return std::bit_cast<Real>(static_cast<BitsOf<Real>>(bits));
}

template <class Real>
Real compute(Op op, unsigned operand_bits, std::uint64_t a, std::uint64_t b, std::uint64_t c) {
  const Real x = as<Real>(a), y = as<Real>(b);
  switch (op) {
    case Op::FAdd: return x + y;
    case Op::FSub: return x - y;
    case Op::FMul: return x * y;
    case Op::FDiv: return x / y;
    case Op::FMulAdd: return std::fma(x, y, as<Real>(c));
    case Op::FSqrt: return std::sqrt(x);
    case Op::FResize: return operand_bits == 64 ? static_cast<Real>(as<double>(a)) : as<float>(a);
    case Op::FromSigned: return static_cast<Real>(ptx::as_signed(a, operand_bits));
    case Op::FromUnsigned: return static_cast<Real>(a);
    case Op::Log2: return std::log2(x);
    case Op::Sin: return std::sin(x);
    case Op::Cos: return std::cos(x);
    default: return std::tanh(x);
  }
}

}  // namespace

void apply_to_lanes(const ptx::Program* program, std::uint32_t value, std::uint32_t lanes,
                    Exchange* exchange) {
  const auto& operation = (*program)[ptx::ValueId{value}];
  auto& [a, b, c, shared, local] = *exchange;
  if (operation.op < Op::FAdd) {
    for (unsigned lane = 0; lane < lanes; ++lane)
      a[lane] = fold(*program, operation, std::array{a[lane], b[lane]}).value_or(0);
    return;
  }
  constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const unsigned bits = (*program)[operation.operands[0]].bits;
  std::fesetround(kModes.at(operation.immediate));
  for (unsigned lane = 0; lane < lanes; ++lane) {
    a[lane] =
        operation.bits == 32
            ? std::bit_cast<std::uint32_t>(compute<float>(operation.op, bits, a[lane], b[lane], c[lane]))
            : std::bit_cast<std::uint64_t>(compute<double>(operation.op, bits, a[lane], b[lane], c[lane]));
  }
  std::fesetround(FE_TONEAREST);
}

}  // namespace outspan::cpu
