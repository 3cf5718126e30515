#include "compat/declarations.hpp"

#include <fmt/format.h>

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/parameter.hpp"

namespace outspan::compat {

Declaration Declaration::parse(std::string_view text) {
  const auto open = start_of_parameters(text);
  const bool has_signature = open != std::string_view::npos && !trimmed(text).ends_with('>');
  Declaration declaration{std::string(trimmed(has_signature ? text.substr(0, open) : text))};
  if (has_signature) declaration.signature = Signature::parse(text.substr(open));
  Scanner scanner(has_signature ? text.substr(0, open) : text, "The declaration");
  const auto is_prefix = scanner.word() == "cxx" && !scanner.at_end() && !scanner.sees("<");
  if (declaration.name.empty() || (!has_signature && (is_prefix || text.find(',') < text.find('<')))) {
    throw ArgumentError(fmt::format(
        "{:?} is not a declaration. Write one such as \"scale(x: inout pointer float, n: sint32)\".",
        text.substr(0, 200)));
  }
  if (!is_prefix) return declaration;
  declaration.name = scanner.qualified_name("a name such as ns::scale after 'cxx'");
  declaration.is_mangled = true;
  scanner.expect_end();
  return declaration;
}

Interface Interface::parse(std::string text, const std::string& file) {
  constexpr std::string_view kBlocks = "a block: kernels, ckernels, hostfuncs or chostfuncs";
  text = with_plain_lines(std::move(text));
  Scanner scanner(text, file);
  Interface interface;
  std::set<std::string> names;
  while (!scanner.at_end()) {
    const auto start = scanner;
    const auto block = scanner.word().value_or("");
    const bool is_mangled = block == "kernels" || block == "hostfuncs";
    if (!is_mangled && block != "ckernels" && block != "chostfuncs") start.fail(kBlocks);
    const bool has_kernels = block.ends_with("kernels");
    if (!names.empty() && has_kernels != interface.has_kernels)
      start.fail("kernels and host functions in separate files");
    interface.has_kernels = has_kernels;
    const auto scope =
        is_mangled && !scanner.sees("{") ? scanner.qualified_name("a namespace or '{'") + "::" : "";
    scanner.expect("{");
    while (!scanner.accept("}")) {
      const auto entry = scanner;
      const auto name = scanner.word();
      if (!name) scanner.fail("a declaration such as scale(n: sint32), or '}'");
      if (!names.insert(*name).second) entry.fail("each name once, as they all go into one namespace");
      interface.declarations.push_back({scope + *name, Signature::read(scanner), is_mangled});
    }
  }
  return interface;
}

}  // namespace outspan::compat
