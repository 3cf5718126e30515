#include "files/dtype.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/launch.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

constexpr std::size_t kMostDimensions = 32;
constexpr int kDeepestStruct = 32;
constexpr std::size_t kLongestQuote = 200;

// clang-format off
const std::map<std::string_view, std::string_view>& numpy_names() {
  static const std::map<std::string_view, std::string_view> names{
      {"bool", "b1"}, {"int8", "i1"}, {"int16", "i2"}, {"int32", "i4"}, {"int64", "i8"},
      {"uint8", "u1"}, {"uint16", "u2"}, {"uint32", "u4"}, {"uint64", "u8"},
      {"float16", "f2"}, {"float32", "f4"}, {"float64", "f8"}, {"complex64", "c8"}, {"complex128", "c16"}};
  return names;
}

const std::map<std::string_view, std::string_view>& c_names() {
  static const std::map<std::string_view, std::string_view> names{
      {"char", "i1"}, {"short", "i2"}, {"int", "i4"}, {"long", "i8"}, {"float", "f4"}, {"double", "f8"},
      {"unsigned char", "u1"}, {"unsigned short", "u2"}, {"unsigned int", "u4"}, {"unsigned long", "u8"},
      {"unsigned", "u4"}, {"long long", "i8"}, {"unsigned long long", "u8"}, {"size_t", "u8"}};
  return names;
}
// clang-format on

[[noreturn]] void refuse(std::string_view text) {
  std::vector<std::string> known;
  for (const auto* names : {&numpy_names(), &c_names()}) {
    for (const auto& [name, code] : *names) known.emplace_back(name);
  }
  throw ArgumentError(
      fmt::format("Arrays cannot hold elements of type '{}'. Use a struct of numbers, or: {}.",
                  text.substr(0, kLongestQuote), joined(known)));
}

/// NumPy's other kinds of element. `code` has no mark of byte order.
void refuse_if_foreign(std::string_view text, std::string_view code) {
  const auto say = [&](std::string_view what, std::string_view cure) {
    throw ArgumentError(
        fmt::format("Arrays cannot hold {} ('{}'). {}.", what, text.substr(0, kLongestQuote), cure));
  };
  if (code == "O" || code == "O4" || code == "O8")
    say("Python objects, which NumPy stores as a pickle", "Make them numbers, in rows of one length");
  if (code.starts_with("M8") || code.starts_with("m8"))
    say("dates and times", "Convert them with view('int64')");
  if (code.starts_with('U') && parse_count(code.substr(1)))
    say("Unicode text", "Convert it with astype('S')");
  if (code == "f16" || code == "c32") say("long doubles", "Convert them to float64 or complex128");
}

/// The items of a Python list or tuple.
std::vector<std::string> items_of(std::string_view text) {
  auto items = split_list(text.substr(1, text.size() - 2), Syntax::Python);
  if (!items.empty() && items.back().empty()) items.pop_back();
  return items;
}

StoredType parse_type(std::string_view text, int depth);

StoredType parse_struct(std::string_view text, int depth) {
  if (depth >= kDeepestStruct) {
    throw ArgumentError(
        fmt::format("The dtype nests structs more than {} deep. Make it flatter.", kDeepestStruct));
  }
  if (!text.ends_with(']')) refuse(text);
  StoredType type{{std::string(text), 'V', 0}};
  auto fields = items_of(text);
  for (auto& field : fields) {
    if (!field.starts_with('(') || !field.ends_with(')')) refuse(text);
    auto parts = items_of(field);
    if (parts.size() != 2 && parts.size() != 3) refuse(text);
    auto [dtype, reversals] = parse_type(parts[1], depth + 1);
    const auto bytes = bytes_of(dtype, parts.size() == 3 ? parse_shape(parts[2]) : Shape{});
    if (!reversals.empty()) {
      parts[1] = dtype.descr.starts_with('[') ? dtype.descr : "'" + dtype.descr + "'";
      field = "(" + joined(parts) + ")";
      const auto item = dtype.kind == 'V' ? dtype.bytes : reversals[0].bytes;
      if (dtype.kind != 'V') reversals.clear();
      type.reversals.push_back({type.dtype.bytes, item, bytes / item, std::move(reversals)});
    }
    type.dtype.bytes += bytes;
    if (type.dtype.bytes > kLargestArray) refuse(text);
  }
  if (type.dtype.bytes == 0) refuse(text);
  if (!type.reversals.empty()) type.dtype.descr = "[" + joined(fields) + "]";
  return type;
}

StoredType parse_type(std::string_view text, int depth) {
  text = unquoted(text);
  if (text.starts_with('[')) return parse_struct(text, depth);
  auto code = text;
  for (const auto* names : {&numpy_names(), &c_names()}) {
    if (names->contains(text)) code = names->at(text);
  }
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  refuse_if_foreign(text, code);
  const auto bytes = code.empty() ? 0 : parse_count(code.substr(1)).value_or(0);
  const bool is_number = std::ranges::count(std::views::values(numpy_names()), code) > 0;
  const bool is_raw = code.find_first_of("VS") == 0 && bytes > 0 && bytes <= kLargestArray;
  if (!is_number && !is_raw) refuse(text);
  const bool has_order = is_number && bytes > 1;
  StoredType type{{fmt::format("{}{}", has_order ? '<' : '|', code), is_raw ? 'V' : code[0], bytes}};
  const std::uint64_t numbers = code[0] == 'c' ? 2 : 1;
  if (has_order && text.starts_with('>')) type.reversals.push_back({0, bytes / numbers, numbers});
  return type;
}

}  // namespace

std::string_view unquoted(std::string_view text) {
  text = trimmed(text);
  const bool is_quoted = text.size() >= 2 && (text[0] == '\'' || text[0] == '"') && text.back() == text[0];
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

StoredType StoredType::parse(std::string_view text) { return parse_type(text, 0); }

Dtype Dtype::parse(std::string_view text) {
  auto [dtype, reversals] = StoredType::parse(text);
  if (reversals.empty()) return std::move(dtype);
  throw ArgumentError(
      fmt::format("An array's elements cannot be big-endian, as kernels cannot read them. Give {}.",
                  dtype.name().substr(0, kLongestQuote)));
}

std::string Dtype::name() const {
  if (descr.empty()) return "bytes";
  for (const auto& [name, code] : numpy_names()) {
    if (code == std::string_view(descr).substr(1)) return std::string(name);
  }
  return descr;
}

Shape parse_shape(std::string_view text) {
  text = trimmed(text);
  Shape shape;
  const bool is_tuple = text.starts_with('(') && text.ends_with(')');
  for (auto item : is_tuple ? items_of(text) : std::vector{std::string(text)}) {
    if (item.ends_with('L')) item.pop_back();  // as Python 2 wrote it
    const auto count = parse_count(item);
    if (!count)
      throw ArgumentError(
          fmt::format("'{}' is not a shape. Write it as (rows, columns).", text.substr(0, kLongestQuote)));
    shape.push_back(*count);
  }
  return shape;
}

std::string format_shape(const Shape& shape) {
  std::vector<std::string> counts;
  for (const auto count : shape) counts.push_back(std::to_string(count));
  return fmt::format("({}{})", joined(counts), shape.size() == 1 ? "," : "");
}

std::uint64_t bytes_of(const Dtype& dtype, const Shape& shape) {
  if (shape.size() > kMostDimensions) {
    throw ArgumentError(fmt::format("An array cannot have {} dimensions. Reshape it to at most {}.",
                                    shape.size(), kMostDimensions));
  }
  auto bytes = dtype.bytes;
  for (const auto count : shape) {
    if (__builtin_mul_overflow(bytes, std::max<std::uint64_t>(count, 1), &bytes) || bytes > kLargestArray) {
      throw ArgumentError(
          fmt::format("An array of {} with shape {} exceeds the limit of {}. Divide it into several arrays.",
                      dtype.name(), format_shape(shape), format_bytes(kLargestArray)));
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

}  // namespace outspan
