#pragma once
#include <array>

#include "compat/value.hpp"

namespace outspan::compat {

/// Room for a number of any type.
using Cell = std::array<std::byte, 8>;

/// The integer that a number is exactly. A real beyond 2^53 has lost digits, and is none.
std::optional<__int128_t> exact_integer(const Value& value) noexcept;

/// Writes `value` as a `type`, or returns false and writes nothing. An integer must be exact and in range,
/// though an unsigned one of 64 bits takes the bits of a signed one. A real rounds. Booleans and numbers do
/// not mix.
bool store_number(const Value& value, const NamedType& type, std::byte* target) noexcept;
Value load_number(const NamedType& type, const std::byte* source) noexcept;

/// What `store_number` takes, as in "an integer from 0 to 255".
std::string values_of(const NamedType& type);

/// Throws the ArgumentError for a value that an array or a list of `type`, called `name`, does not take.
[[noreturn]] void refuse_element(std::string_view name, const NamedType& type, const Value& value);

}  // namespace outspan::compat
