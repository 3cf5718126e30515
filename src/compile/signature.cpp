#include "compile/signature.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

// clang-format off
constexpr auto kTypes = std::to_array<NamedType>({
    {"bool", 'b', 1, "b"}, {"char", 'i', 1, "c"}, {"char8", 'u', 1, "Du"}, {"char16", 'u', 2, "Ds"},
    {"char32", 'u', 4, "Di"}, {"wchar", 'i', 4, "w"},
    {"sint8", 'i', 1, "a"}, {"sint16", 'i', 2, "s"}, {"sint32", 'i', 4, "i"}, {"sint64", 'i', 8, "l"},
    {"sll64", 'i', 8, "x"},
    {"uint8", 'u', 1, "h"}, {"uint16", 'u', 2, "t"}, {"uint32", 'u', 4, "j"}, {"uint64", 'u', 8, "m"},
    {"ull64", 'u', 8, "y"},
    {"float", 'f', 4, "f"}, {"double", 'f', 8, "d"}, {"string", 's', 8, "c"}, {"void", 'V', 0, "v"}});
// clang-format on

DeclaredParameter read_parameter(Scanner& scanner) {
  DeclaredParameter parameter;
  auto word = scanner.word();
  if (word && scanner.accept(":")) parameter.name = *word, word = scanner.word();
  std::vector<std::string> words;
  int directions = 0, pointers = 0, types = 0;
  for (; word; word = scanner.word()) {
    words.push_back(*word);
    if (word == "pointer") {
      ++pointers;
    } else if (word == "const" || word == "in" || word == "out" || word == "inout") {
      ++directions;
      parameter.is_const = word == "const" || word == "in";
    } else {
      ++types;
      parameter.type = &named_type(*word);
    }
  }
  if (words.empty()) scanner.fail("a parameter, such as 'pointer' or 'n: sint32'");
  parameter.spelling = joined(words, " ");
  parameter.is_pointer = pointers > 0;
  if (types == 0) parameter.type = &named_type("void");
  if (std::max({directions, pointers, types}) > 1 || parameter.type->kind == (pointers > 0 ? 's' : 'V')) {
    throw ArgumentError(
        fmt::format("'{}' in the signature is not a type. Write one such as 'sint32', 'const pointer' or "
                    "'x: inout pointer float', with commas between the parameters.",
                    parameter.spelling.substr(0, 200)));
  }
  return parameter;
}

Signature read_list(Scanner& scanner) {
  Signature signature;
  if (scanner.at_end() || scanner.sees(")")) return signature;
  do {
    signature.parameters.push_back(read_parameter(scanner));
  } while (scanner.accept(","));
  return signature;
}

/// Spells each component of a name once, and refers to it by number from then on.
class Substitutions {
public:
  void add(std::string component) { seen_.push_back(std::move(component)); }

  /// `type` is qualifiers and a built-in type, such as "PKf".
  std::string spell(const std::string& type) {
    if (type.front() != 'P' && type.front() != 'K') return type;
    if (const auto found = std::ranges::find(seen_, type); found != seen_.end())
      return reference(found - seen_.begin());
    auto spelling = type.front() + spell(type.substr(1));
    add(type);
    return spelling;
  }

private:
  static std::string reference(std::ptrdiff_t place) {
    std::string digits;
    for (auto rest = place - 1; rest > 0 || (rest == 0 && digits.empty()); rest /= 36)
      digits.insert(0, 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[rest % 36]);
    return "S" + digits + "_";
  }

  std::vector<std::string> seen_;
};

}  // namespace

const NamedType& named_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &NamedType::name);
  if (found != kTypes.end()) return *found;
  std::vector<std::string> known;
  for (const auto& type : kTypes) known.emplace_back(type.name);
  throw ArgumentError(
      fmt::format("'{}' in the signature is not a type. Build it from: pointer, const, in, out, inout, {}.",
                  name.substr(0, 200), joined(known)));
}

Signature Signature::parse(std::string_view text) {
  Scanner scanner(text, "The signature");
  auto ahead = scanner;
  while (ahead.word() || ahead.accept("::")) continue;
  const bool is_enclosed = ahead.sees("(");
  if (is_enclosed) scanner = ahead;
  auto signature = is_enclosed ? read(scanner) : read_list(scanner);
  scanner.expect_end();
  return signature;
}

Signature Signature::read(Scanner& scanner) {
  scanner.expect("(");
  auto signature = read_list(scanner);
  scanner.expect(")");
  if (!scanner.accept(":")) return signature;
  const auto result = scanner.word();
  if (!result) scanner.fail("the type of the result");
  signature.result = &named_type(*result);
  return signature;
}

std::string Signature::text() const {
  std::vector<std::string> parts;
  for (const auto& parameter : parameters)
    parts.push_back(parameter.name.empty() ? parameter.spelling : parameter.name + ": " + parameter.spelling);
  return joined(parts);
}

std::string mangled(std::string_view name, const Signature& signature) {
  Substitutions known;
  std::string path;
  for (auto end = name.find("::"); end != std::string_view::npos; end = name.find("::")) {
    path += fmt::format("{}{}", end, name.substr(0, end));
    known.add(path);
    name.remove_prefix(end + 2);
  }
  const auto own = fmt::format("{}{}", name.size(), name);
  auto symbol = path.empty() ? "_Z" + own : "_ZN" + path + own + "E";
  for (const auto& [ignored, type, is_pointer, is_const, spelling] : signature.parameters) {
    const auto* qualifiers = type->kind == 's' || (is_pointer && is_const) ? "PK" : is_pointer ? "P" : "";
    symbol += known.spell(qualifiers + std::string(type->code));
  }
  return signature.parameters.empty() ? symbol + "v" : symbol;
}

}  // namespace outspan
