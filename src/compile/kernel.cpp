#include "compile/kernel.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "ptx/loops.hpp"
#include "ptx/spans.hpp"

namespace outspan {
namespace {

/// The mangled name of an instance of this template spells out a kernel's type, even under extern "C".
constexpr std::string_view kTypeProbe = "\ntemplate <class> __global__ void __outspan_type() {}\n";

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : symbol;
}

/// Reads "void __outspan_type<void (float*, int)>()".
std::vector<Parameter> parameters_in(const std::string& probe) {
  const auto begin = probe.find('(') + 1, end = probe.rfind(')', probe.rfind('>'));
  std::vector<Parameter> parameters;
  for (const auto& type : split_list(probe.substr(begin, end - begin)))
    parameters.push_back(parameter_of_type(type));
  return parameters;
}

/// Tells an error in the source from one in the kernel's name.
[[noreturn]] void explain_failure(const Source& source, const std::string& name, const std::string& log) {
  const auto alone = compile_to_ptx(source, {});
  if (!alone.ptx) {
    throw CompileError(fmt::format("'{}' does not compile. Correct the source or the options:\n{}", name,
                                   trimmed(alone.log)));
  }
  std::vector<std::string> found;
  for (const auto& [symbol, function] : ptx::parse(*alone.ptx).functions) {
    if (function.is_kernel) found.push_back(demangled(symbol));
  }
  throw CompileError(fmt::format(
      "'{}' does not name one kernel of the source. Kernels found: {}. Give the name of a __global__ "
      "function, with its namespace and template arguments, as in ns::k<float, 4>. NVRTC said:\n{}",
      name, found.empty() ? "none" : joined(found, "; "), trimmed(log)));
}

/// Empties each `#pragma unroll` line, so line numbers stay.
std::string without_unrolling(const std::string& text) {
  std::string result;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line); result += '\n') {
    auto squeezed = line;
    std::erase_if(squeezed, [](char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; });
    const bool is_hint = squeezed.starts_with("#pragmaunroll") && !squeezed.ends_with('\\') &&
                         line.find("/*") == std::string::npos;
    if (!is_hint) result += line;
  }
  return result;
}

bool has_uncut_grid_stride(const ptx::Program& program) {
  return ptx::find_span_loop(program).loop == ptx::kNoLoop &&
         std::ranges::any_of(program.loops, [&](const auto& loop) { return is_grid_stride(program, loop); });
}

CompiledKernel compile_as_written(const Source& source, const std::string& name) {
  auto probed = source;
  probed.text += kTypeProbe;
  const auto compilation = compile_to_ptx(probed, {name, fmt::format("__outspan_type<decltype({})>", name)});
  if (!compilation.ptx) explain_failure(source, name, compilation.log);

  const auto module = ptx::parse(*compilation.ptx);
  const auto function = module.functions.find(compilation.symbols[0]);
  if (function == module.functions.end() || !function->second.is_kernel)
    explain_failure(source, name, "it is not a __global__ function");

  CompiledKernel kernel{.image = {.name = name, .entry = compilation.symbols[0], .text = *compilation.ptx},
                        .parameters = parameters_in(demangled(compilation.symbols[1]))};
  if (kernel.parameters.size() != function->second.parameters.size()) {
    throw CompileError(fmt::format(
        "The parameter types of '{}' cannot be read. Pass its name without '&' or a cast.", name));
  }
  const auto names = parameter_names(source.text, name, kernel.parameters.size());
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    auto& parameter = kernel.parameters[i];
    if (!names.empty()) parameter.name = names[i];
    if (const auto& declared = function->second.parameters[i];
        parameter.kind == 'V' && !declared.is_array && !parameter.is_pointer) {  // an enum
      parameter.kind = 'i';
      parameter.bytes = static_cast<std::uint32_t>(declared.bytes);
    }
    kernel.image.is_pointer.push_back(parameter.is_pointer);
    kernel.image.labels.push_back(parameter.name.empty() ? fmt::format("argument {}", i + 1)
                                                         : fmt::format("'{}'", parameter.name));
  }
  kernel.program = ptx::build_program(module, kernel.image.entry, kernel.image.is_pointer);
  return kernel;
}

}  // namespace

CompiledKernel compile_kernel(const Source& source, const std::string& name) {
  auto own = source;
  if (constexpr std::string_view kMark = "\xef\xbb\xbf"; own.text.starts_with(kMark))
    own.text.erase(0, kMark.size());
  auto kernel = compile_as_written(own, name);
  if (own.text.find("unroll") == std::string::npos || !has_uncut_grid_stride(kernel.program)) return kernel;
  // An unrolled loop cannot be cut between its trips, and that matters more than the hint.
  own.text = without_unrolling(own.text);
  auto rolled = compile_as_written(own, name);
  return has_uncut_grid_stride(rolled.program) ? std::move(kernel) : std::move(rolled);
}

}  // namespace outspan
