#include "compat/bandwidths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outspan::compat {
namespace {

/// Leaves out the quotes around fields, and the empty fields at the end.
std::vector<std::string> fields_of(std::string_view line) {
  const auto separator = line.find(';') != std::string_view::npos    ? ';'
                         : line.find('\t') != std::string_view::npos ? '\t'
                                                                     : ',';
  std::vector<std::string> fields(1);
  bool is_quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == separator && !is_quoted) {
      fields.emplace_back();
    } else {
      fields.back() += letter == ',' ? '.' : letter;
    }
  }
  while (!fields.empty() && trimmed(fields.back()).empty()) fields.pop_back();
  return fields;
}

std::optional<Place> place_in(std::string_view field) {
  const auto number = parse_real(trimmed(field));
  if (!number || *number != std::floor(*number) || std::abs(*number) > INT32_MAX) return std::nullopt;
  return static_cast<Place>(*number);
}

}  // namespace

Bandwidths parse_bandwidths(std::string text, const std::string& file) {
  text = with_plain_lines(std::move(text));
  Bandwidths one_way;
  std::size_t number = 0;
  std::size_t columns = 0;
  for (const auto& line : split_lines(text)) {
    ++number;
    const auto fields = fields_of(trimmed(line));
    if (fields.empty() || line.starts_with("sep=")) continue;
    const auto from = place_in(fields[0]);
    const bool is_header = columns == 0 && !from;
    if (columns == 0) columns = is_header ? std::max<std::size_t>(fields.size(), 3) : 3;
    if (is_header) continue;
    // More fields than the header has would be a number cut in two.
    const bool is_row = fields.size() >= 3 && fields.size() <= columns;
    const auto to = is_row ? place_in(fields[1]) : std::nullopt;
    const auto speed = is_row ? parse_real(trimmed(fields[2])).value_or(-1) : -1;
    if (!from || !to || speed < 0) {
      throw ArgumentError(fmt::format(
          "Line {} of {} is not a link. Write from,to,GB/s, as in 0,1,12.5, with -1 for the host.", number,
          file));
    }
    one_way[{*from, *to}] = std::floor(speed);
  }
  Bandwidths links;
  for (const auto& [ends, speed] : one_way) {
    const std::pair back{ends.second, ends.first};
    const auto other = one_way.contains(back)                       ? one_way.at(back)
                       : std::min(back.first, back.second) == kHost ? speed
                                                                    : 0;
    links[ends] = links[back] = speed / 2 + other / 2;
  }
  return links;
}

}  // namespace outspan::compat
