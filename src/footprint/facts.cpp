#include "footprint/facts.hpp"

#include <algorithm>

namespace outspan::footprint {

using Kind = Formula::Kind;

Form reduced(const Form& form, unsigned bits) {
  const auto half = power_of_two(bits - 1);
  return form.mapped([half](Wide number) { return ((number + half) & (2 * half - 1)) - half; });
}

Facts::Facts() : formulas_{{Kind::All}, {Kind::Any}, {Kind::Unknown}} {}

Symbol Facts::add_symbol(Interval range, std::optional<Cause> cause) {
  return symbols_.add({.range = range, .cause = cause});
}

Interval Facts::range_of(const Form& form) const {
  Interval range{form.constant(), form.constant()};
  for (const auto& [symbol, factor] : form.terms()) range = range + symbols_[symbol].range.scaled(factor);
  return range;
}

std::optional<Cause> Facts::cause_of(const Form& form) const {
  for (const auto& term : form.terms()) {
    if (symbols_[term.symbol].cause) return symbols_[term.symbol].cause;
  }
  return std::nullopt;
}

FormulaId Facts::combine(Kind kind, const std::vector<FormulaId>& parts) {
  const auto neutral = kind == Kind::All ? kTrue : kFalse, decisive = kind == Kind::All ? kFalse : kTrue;
  if (std::ranges::count(parts, decisive) > 0) return decisive;
  if (kind == Kind::Any && std::ranges::count(parts, kUnknown) > 0) return kUnknown;
  Formula formula{kind};
  for (const auto part : parts) {
    if (part != neutral && std::ranges::count(formula.parts, part) == 0) formula.parts.push_back(part);
  }
  if (formula.parts.size() <= 1) return formula.parts.empty() ? neutral : formula.parts[0];
  return formulas_.add(std::move(formula));
}

FormulaId Facts::all(const std::vector<FormulaId>& parts) { return combine(Kind::All, parts); }

FormulaId Facts::any(const std::vector<FormulaId>& parts) { return combine(Kind::Any, parts); }

FormulaId Facts::at_most(const Form& small, const Form& large) {
  auto slack = large - small;
  const auto range = range_of(slack);
  if (range.low >= 0 || range.high < 0) return range.low >= 0 ? kTrue : kFalse;
  return formulas_.add({.kind = Kind::NonNegative, .form = std::move(slack)});
}

FormulaId Facts::defines(Symbol symbol, const Form& form) {
  return formulas_.add({.kind = Kind::Defines, .form = form, .symbol = symbol});
}

Form Facts::choice(std::vector<Alternative> alternatives) {
  std::erase_if(alternatives, [](const Alternative& alternative) { return alternative.when == kFalse; });
  if (alternatives.empty()) return 0;  // in code that never runs
  const auto& first = alternatives[0].value;
  if (std::ranges::all_of(alternatives, [&](const Alternative& other) { return other.value == first; }))
    return first;
  return named(alternatives);
}

Symbol Facts::named(const std::vector<Alternative>& alternatives) {
  SymbolFacts chosen{.range = range_of(alternatives[0].value)};
  std::vector<FormulaId> cases;
  for (const auto& [when, value] : alternatives) {
    chosen.range = chosen.range | range_of(value);
    if (!chosen.cause) chosen.cause = cause_of(value);
    cases.push_back(all({when, defines(symbols_.end_id(), value)}));
  }
  chosen.definition = any(cases);
  return symbols_.add(chosen);
}

Facts::Division Facts::divide(const Form& dividend, Wide divisor) {
  // Whole multiples of the divisor pass straight into the quotient.
  const auto whole =
      dividend.mapped([&](Wide number) { return number % divisor == 0 ? number / divisor : 0; });
  const auto rest = dividend.plus(whole, -divisor);
  const auto range = range_of(rest);
  const Interval quotients{floor_quotient(range.low, divisor), floor_quotient(range.high, divisor)};
  if (quotients.low == quotients.high) return {whole + quotients.low, rest.plus(quotients.low, -divisor)};

  auto known = divisions_.find({rest, divisor});
  if (known == divisions_.end()) {
    const auto quotient = add_symbol(quotients, cause_of(rest));
    const auto remainder = add_symbol({0, divisor - 1}, cause_of(rest));
    const auto left_over = rest.plus(quotient, -divisor);
    symbols_[quotient].definition = all({at_most(0, left_over), at_most(left_over, divisor - 1)});
    symbols_[quotient].is_quotient = true;
    symbols_[remainder].definition = defines(remainder, left_over);
    known = divisions_.emplace(std::pair(rest, divisor), Division{quotient, remainder}).first;
  }
  return {whole + known->second.quotient, known->second.remainder};
}

Form Facts::exact(const Form& form, unsigned bits, bool is_signed, std::uint32_t line) {
  const auto lowest = Interval::of_type(bits, is_signed).low;
  const auto first_new = symbols_.end_id();
  const auto division = divide(form - lowest, power_of_two(bits));
  if (symbols_.end_id() != first_new) symbols_[first_new].wraps_at = line;
  return division.remainder + lowest;
}

}  // namespace outspan::footprint
