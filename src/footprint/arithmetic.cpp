// Integer operations on forms.
#include <algorithm>
#include <bit>

#include "footprint/semantics.hpp"
#include "ptx/fold.hpp"

namespace outspan::footprint {

using namespace ptx;

namespace {

constexpr std::string_view kBitwise = "bitwise arithmetic";

bool is_signed(Op op) {
  return op == Op::MulHighS || op == Op::DivS || op == Op::RemS || op == Op::MinS || op == Op::MaxS ||
         op == Op::ShrS || op == Op::SignExtend;
}

/// The least power of two above every number in `range`, if none is negative.
std::optional<Wide> ceiling_of(const Interval& range) {
  if (range.low < 0 || range.high >= power_of_two(62)) return std::nullopt;
  return power_of_two(static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(range.high))));
}

}  // namespace

Form Semantics::arithmetic(const Value& value) {
  const auto first = value.operands.front(), last = value.operands.back();
  switch (value.op) {
    case Op::Add: return form(first) + form(last);
    case Op::Sub: return form(first) - form(last);
    case Op::Truncate: return form(first);
    case Op::SignExtend:
    case Op::ZeroExtend: return exact(first, is_signed(value.op));
    case Op::Mul:
    case Op::Shl:
    case Op::MulHighS:
    case Op::MulHighU: return product(value);
    case Op::DivS:
    case Op::DivU:
    case Op::RemS:
    case Op::RemU:
    case Op::ShrS:
    case Op::ShrU: return quotient(value);
    case Op::MinS:
    case Op::MinU:
    case Op::MaxS:
    case Op::MaxU: {
      const auto a = exact(first, is_signed(value.op)), b = exact(last, is_signed(value.op));
      const bool is_min = value.op == Op::MinS || value.op == Op::MinU;
      auto extreme =
          facts_.choice({{facts_.at_most(a, b), is_min ? a : b}, {facts_.at_most(b + 1, a), is_min ? b : a}});
      if (extreme != a && extreme != b) {
        const auto x = facts_.range_of(a), y = facts_.range_of(b);
        auto& range = facts_[extreme.terms()[0].symbol].range;
        (is_min ? range.high : range.low) = is_min ? std::min(x.high, y.high) : std::max(x.low, y.low);
      }
      return extreme;
    }
    case Op::And: return masked(value);
    case Op::Or:
    case Op::Xor: return merged_bits(value);
    case Op::PopCount:
    case Op::LeadingZeros: return unknown(value, kBitwise, Interval{0, value.bits});
    default: return unknown(value, kBitwise);
  }
}

Form Semantics::product(const Value& value) {
  auto left = value.operands[0], right = value.operands[1];
  if (value.op == Op::Shl) {
    const auto count = exact(right, false);
    if (!count.is_constant()) return unknown(value, kBitwise);
    return count.constant() >= value.bits
               ? 0
               : form(left) * power_of_two(static_cast<unsigned>(count.constant()));
  }
  if (form(left).is_constant()) std::swap(left, right);
  constexpr std::string_view kPhrase = "a product of two values that vary";
  if (value.op != Op::Mul) {
    const auto factor = exact(right, is_signed(value.op));
    if (!factor.is_constant()) return unknown(value, kPhrase);
    return facts_.divide(exact(left, is_signed(value.op)) * factor.constant(), power_of_two(value.bits))
        .quotient;
  }
  if (form(right).is_constant()) return form(left) * form(right).constant();
  const auto a = facts_.range_of(form(left)), b = facts_.range_of(form(right));
  const auto range = a.scaled(b.low) | a.scaled(b.high);
  return Interval::of_type(value.bits, true).contains(range) ? unknown(value, kPhrase, range)
                                                             : unknown(value, kPhrase);
}

Form Semantics::quotient(const Value& value) {
  const bool is_shift = value.op == Op::ShrS || value.op == Op::ShrU;
  const bool wants_remainder = value.op == Op::RemS || value.op == Op::RemU;
  const auto dividend = exact(value.operands[0], is_signed(value.op));
  const auto by = exact(value.operands[1], is_signed(value.op) && !is_shift);
  if (!by.is_constant() || (!is_shift && by.constant() <= 0)) {
    const auto range = facts_.range_of(dividend);
    const bool only_shrinks = range.low >= 0 && (is_shift || facts_.range_of(by).low > 0);
    return unknown(value, "a division by a value that varies",
                   only_shrinks ? std::optional(Interval{0, range.high}) : std::nullopt);
  }
  if (is_shift)
    return facts_
        .divide(dividend, power_of_two(static_cast<unsigned>(std::min<Wide>(by.constant(), value.bits))))
        .quotient;

  const auto part = [&](const Form& number) {
    auto division = facts_.divide(number, by.constant());
    return wants_remainder ? division.remainder : division.quotient;
  };
  // Signed division rounds towards zero.
  return facts_.choice({{facts_.at_most(0, dividend), part(dividend)},
                        {facts_.at_most(dividend, -1), part(dividend * -1) * -1}});
}

Form Semantics::masked(const Value& value) {
  auto a = form(value.operands[0]), b = form(value.operands[1]);
  if (a.is_constant()) std::swap(a, b);
  if (b.is_constant()) {
    const auto mask = static_cast<std::uint64_t>(b.constant()) & all_ones(value.bits);
    if (mask == 0) return 0;
    const auto begin = static_cast<unsigned>(std::countr_zero(mask)),
               end = static_cast<unsigned>(std::bit_width(mask));
    if (static_cast<unsigned>(std::popcount(mask)) == end - begin) {
      const auto below = [&](unsigned bit) {
        return bit == value.bits ? a : facts_.divide(a, power_of_two(bit)).remainder;
      };
      return below(end) - below(begin);
    }
  }
  auto range = Interval::of_type(value.bits, false);
  for (const auto& operand : {a, b}) {
    if (const auto own = facts_.range_of(operand); own.low >= 0) range.high = std::min(range.high, own.high);
  }
  return unknown(value, kBitwise, range);
}

/// Or and exclusive or, where one side is small: the other's high bits pass through.
Form Semantics::merged_bits(const Value& value) {
  auto large = form(value.operands[0]), small = form(value.operands[1]);
  if (value.op == Op::Xor && small == Form(-1)) return Form(-1) - large;
  const auto width = [&](const Form& operand) {
    return ceiling_of(facts_.range_of(operand)).value_or(power_of_two(64));
  };
  if (width(large) < width(small)) std::swap(large, small);
  const auto ceiling = width(small);
  if (ceiling >= power_of_two(value.bits)) return unknown(value, kBitwise);
  const auto low_part = facts_.divide(large, ceiling).remainder;
  if (!low_part.is_constant()) return large - low_part + unknown(value, kBitwise, Interval{0, ceiling - 1});
  if (low_part.constant() == 0) return large + small;
  if (!small.is_constant()) return large - low_part + unknown(value, kBitwise, Interval{0, ceiling - 1});
  return large - low_part +
         (value.op == Op::Or ? low_part.constant() | small.constant()
                             : low_part.constant() ^ small.constant());
}

}  // namespace outspan::footprint
