#include "compat/numbers.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "base/error.hpp"

namespace outspan::compat {
namespace {

template <class T>
bool put(T number, std::byte* target) {
  std::memcpy(target, &number, sizeof number);
  return true;
}

template <class T>
T take(const std::byte* source) {
  T number{};
  std::memcpy(&number, source, sizeof number);
  return number;
}

/// Straight from the value, as going through a double would round twice.
template <class Real>
bool put_real(const Value& value, std::byte* target) {
  if (const auto* real = value.as<double>()) return put(static_cast<Real>(*real), target);
  if (const auto* integer = value.as<std::int64_t>()) return put(static_cast<Real>(*integer), target);
  if (const auto* large = value.as<std::uint64_t>()) return put(static_cast<Real>(*large), target);
  return false;
}

std::pair<__int128_t, __int128_t> range_of(const NamedType& type) {
  const auto values = __int128_t{1} << (8 * type.bytes);
  return {type.kind == 'i' || type.bytes == 8 ? -values / 2 : 0,
          (type.kind == 'i' ? values / 2 : values) - 1};
}

}  // namespace

std::optional<__int128_t> exact_integer(const Value& value) noexcept {
  if (const auto* integer = value.as<std::int64_t>()) return *integer;
  if (const auto* large = value.as<std::uint64_t>()) return *large;
  const auto* real = value.as<double>();
  if (real == nullptr || !(std::abs(*real) <= 0x1p53)) return std::nullopt;
  const auto whole = static_cast<std::int64_t>(*real);
  return static_cast<double>(whole) == *real ? std::optional<__int128_t>(whole) : std::nullopt;
}

bool store_number(const Value& value, const NamedType& type, std::byte* target) noexcept {
  if (type.kind == 'f')
    return type.bytes == 4 ? put_real<float>(value, target) : put_real<double>(value, target);
  if (type.kind == 'b') return value.as<bool>() != nullptr && put(*value.as<bool>(), target);
  const auto integer = exact_integer(value);
  const auto [lowest, highest] = range_of(type);
  if (!integer || *integer < lowest || *integer > highest) return false;
  switch (type.bytes) {
    case 1: return put(static_cast<std::uint8_t>(*integer), target);
    case 2: return put(static_cast<std::uint16_t>(*integer), target);
    case 4: return put(static_cast<std::uint32_t>(*integer), target);
    default: return put(static_cast<std::uint64_t>(*integer), target);
  }
}

Value load_number(const NamedType& type, const std::byte* source) noexcept {
  if (type.kind == 'f') return type.bytes == 4 ? take<float>(source) : take<double>(source);
  if (type.kind == 'b') return take<std::uint8_t>(source) != 0;
  const bool is_signed = type.kind == 'i';
  switch (type.bytes) {
    case 1: return integer_value(is_signed ? take<std::int8_t>(source) : take<std::uint8_t>(source));
    case 2: return integer_value(is_signed ? take<std::int16_t>(source) : take<std::uint16_t>(source));
    case 4:
      return is_signed ? integer_value(take<std::int32_t>(source))
                       : integer_value(take<std::uint32_t>(source));
    default:
      const auto integer = take<std::int64_t>(source);
      return is_signed || integer >= 0 ? Value(integer) : Value(take<std::uint64_t>(source));
  }
}

std::string values_of(const NamedType& type) {
  if (type.kind == 'f') return "a number";
  if (type.kind == 'b') return "true or false";
  const auto [lowest, highest] = range_of(type);
  return fmt::format("an integer from {} to {}{}", lowest, highest,
                     type.bytes == 8 ? " (a real counts only up to 2^53)" : "");
}

void refuse_element(std::string_view name, const NamedType& type, const Value& value) {
  throw ArgumentError(
      fmt::format("An element of type {} cannot be {}. Store {}.", name, describe(value), values_of(type)));
}

}  // namespace outspan::compat
