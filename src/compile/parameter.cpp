#include "compile/parameter.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/signature.hpp"

namespace outspan {
namespace {

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char c : text) {
    if (is_word_character(c)) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

/// Drops what is inside angle and square brackets.
std::string outside_brackets(std::string_view text) {
  std::string outside;
  int depth = 0;
  for (const char c : text) {
    depth += c == '<' || c == '[' ? 1 : 0;
    if (depth == 0) outside += c;
    depth -= c == '>' || c == ']' ? 1 : 0;
  }
  return outside;
}

std::string without_comments(std::string_view source) {
  std::string text;
  for (std::size_t at = 0; at < source.size();) {
    const auto opening = source.substr(at, 2);
    if (opening == "//") {
      at = source.find('\n', at);
    } else if (opening == "/*") {
      at = std::min(source.find("*/", at + 2), source.size()) + 2;
      text += ' ';
    } else {
      text += source[at++];
    }
  }
  return text;
}

/// What is between the parentheses that follow `at`, if a function's body comes next.
std::optional<std::string_view> defined_parameters(std::string_view text, std::size_t at) {
  const auto rest = trimmed(text.substr(at));
  if (!rest.starts_with('(')) return std::nullopt;
  int depth = 0;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    depth += rest[i] == '(' ? 1 : rest[i] == ')' ? -1 : 0;
    if (depth > 0) continue;
    if (!trimmed(rest.substr(i + 1)).starts_with('{')) break;
    return rest.substr(1, i - 1);
  }
  return std::nullopt;
}

}  // namespace

Parameter parameter_of_type(std::string_view spelling) {
  // clang-format off
  static const std::map<std::string, std::pair<char, std::uint32_t>, std::less<>> numbers{
      {"bool", {'b', 1}}, {"float", {'f', 4}}, {"double", {'f', 8}},
      {"__half", {'f', 2}}, {"__nv_bfloat16", {'B', 2}},
      {"char", {'i', 1}}, {"signedchar", {'i', 1}}, {"unsignedchar", {'u', 1}}, {"uchar", {'u', 1}},
      {"short", {'i', 2}}, {"unsignedshort", {'u', 2}}, {"ushort", {'u', 2}}, {"char16_t", {'u', 2}},
      {"int", {'i', 4}}, {"unsignedint", {'u', 4}}, {"uint", {'u', 4}}, {"char32_t", {'u', 4}},
      {"wchar_t", {'i', 4}}, {"long", {'i', 8}}, {"unsignedlong", {'u', 8}}, {"ulong", {'u', 8}},
      {"longlong", {'i', 8}}, {"unsignedlonglong", {'u', 8}}, {"ulonglong", {'u', 8}}};
  // clang-format on
  const auto outline = outside_brackets(spelling);
  const auto stars = std::ranges::count(outline, '*');
  Parameter parameter{.spelling = std::string(spelling), .is_pointer = stars > 0};
  auto words = words_of(outline);
  std::erase_if(words,
                [](const auto& word) { return word == "const" || word == "volatile" || word == "restrict"; });
  auto name = joined(words, "");
  if (stars > 1 || name.empty()) return parameter;
  const bool is_vector = name.back() >= '1' && name.back() <= '4';
  const auto components = is_vector ? static_cast<std::uint32_t>(name.back() - '0') : 1;
  if (is_vector) name.pop_back();
  const auto found = numbers.find(name);
  if (found == numbers.end()) return parameter;
  std::tie(parameter.kind, parameter.bytes) = found->second;
  parameter.components = components;
  return parameter;
}

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : symbol;
}

std::size_t start_of_parameters(std::string_view declaration) {
  int depth = 0;
  for (auto at = declaration.rfind(')'); at != std::string_view::npos; --at) {
    depth += declaration[at] == ')' ? 1 : declaration[at] == '(' ? -1 : 0;
    if (depth == 0) return at;
  }
  return std::string_view::npos;
}

std::vector<Parameter> parameters_in(std::string_view declaration) {
  const auto begin = start_of_parameters(declaration) + 1;
  std::vector<Parameter> parameters;
  for (const auto& type : split_list(declaration.substr(begin, declaration.rfind(')') - begin)))
    parameters.push_back(parameter_of_type(type));
  return parameters;
}

std::vector<std::string> parameter_names(std::string_view source, std::string_view kernel,
                                         std::size_t count) {
  const auto text = without_comments(source);
  const auto scopes = words_of(outside_brackets(kernel));
  if (scopes.empty()) return {};
  const auto& name = scopes.back();
  for (auto at = text.find(name); at != std::string::npos; at = text.find(name, at + 1)) {
    if (at > 0 && is_word_character(text[at - 1])) continue;
    const auto list = defined_parameters(text, at + name.size());
    if (!list) continue;
    std::vector<std::string> names;
    for (const auto& declaration : split_list(*list)) {
      const auto words = words_of(outside_brackets(declaration.substr(0, declaration.find('='))));
      names.push_back(words.size() > 1 ? words.back() : "");
    }
    if (names.size() == count) return names;
  }
  return {};
}

std::vector<Parameter> parse_signature(std::string_view signature) {
  std::vector<Parameter> parameters;
  for (const auto& declared : Signature::parse(signature).parameters) {
    if (declared.type->kind == 's')
      throw ArgumentError("A kernel cannot take a string. Pass a pointer to an array of char.");
    parameters.push_back(
        {declared.name, declared.spelling, declared.is_pointer, declared.type->kind, declared.type->bytes});
  }
  return parameters;
}

void check_signature(std::string_view signature, const std::vector<Parameter>& parameters) {
  const auto listed = parse_signature(signature);
  if (listed.size() != parameters.size()) {
    throw ArgumentError(fmt::format(
        "The signature lists {} parameters, but the kernel has {}. Correct the signature, or leave it out.",
        listed.size(), parameters.size()));
  }
  for (std::size_t i = 0; i < listed.size(); ++i) {
    if (listed[i].is_pointer == parameters[i].is_pointer) continue;
    throw ArgumentError(
        fmt::format("The signature says '{}' for parameter {}, but the kernel takes {}. Correct the "
                    "signature, or leave it out.",
                    listed[i].spelling, i + 1, parameters[i].spelling));
  }
}

}  // namespace outspan
