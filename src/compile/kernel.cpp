#include "compile/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/diagnostics.hpp"
#include "compile/like_nvcc.hpp"
#include "compile/variables.hpp"
#include "ptx/carry.hpp"
#include "ptx/loops.hpp"
#include "ptx/missing_features.hpp"
#include "ptx/spans.hpp"

namespace outspan {
namespace {

/// The mangled name of an instance of this template spells out a kernel's type, even under extern "C".
constexpr std::string_view kTypeProbe = "\ntemplate <class> __global__ void __outspan_type() {}\n";

/// With their types, if they all compile. A template has none until it is instantiated.
std::vector<std::string> kernels_in(const Source& source) {
  auto found = kernels_written_in(source);
  const auto all = compile_like_nvcc(source, {});
  if (!all.ptx) return found;
  std::erase_if(found, [](const auto& name) { return !name.ends_with('>'); });
  for (const auto& [symbol, function] : ptx::parse(*all.ptx).functions) {
    if (function.is_kernel) found.push_back(demangled(symbol));
  }
  return found;
}

/// Tells an error in the source from one in the kernel's name.
[[noreturn]] void explain_failure(const Source& source, const std::string& name, const Compilation& failed) {
  const auto errors = diagnostics_in(failed.log);
  const auto is_in_source = [](const auto& error) { return error.is_error && !error.is_about_expression(); };
  if (!failed.ptx && (errors.empty() || std::ranges::any_of(errors, is_in_source))) {
    if (const auto refusal = ptx::missing_feature_in_log(failed.log); !refusal.empty())
      throw CompileError(fmt::format("{} NVRTC said:\n{}", refusal, trimmed(failed.log)));
    throw CompileError(fmt::format("'{}' does not compile. Correct the source or the options:\n{}", name,
                                   trimmed(failed.log)));
  }
  const auto found = kernels_in(source);
  if (std::ranges::count(found, name.substr(name.rfind(':') + 1) + "<...>") > 0) {
    throw CompileError(fmt::format(
        "'{0}' is a template. Name it with its arguments, as a launch would: {0}<float> or {0}<int, 256>.",
        name));
  }
  throw CompileError(fmt::format(
      "'{}' does not name one kernel of the source. Kernels found: {}. Give the name of a __global__ "
      "function, with its namespace and template arguments, as in ns::k<float, 4>. NVRTC said:\n{}",
      name, found.empty() ? "none" : joined(found, "; "),
      failed.ptx ? "it is not a __global__ function" : trimmed(failed.log)));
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

/// How a program's outer grid-stride loops can be cut between their trips; the later the better.
enum class Spans : std::uint8_t { None, Resumed, Plain };

Spans spans_of(const ptx::Program& program) {
  auto worst = Spans::Plain;
  const auto plain = ptx::find_span_loop(program);
  for (const auto id : program.loops.ids()) {
    if (id != plain && program.loops[id].parent == ptx::kNoLoop && is_grid_stride(program, program.loops[id]))
      worst = std::min(worst, ptx::Carry(program, id).obstacle.empty() ? Spans::Resumed : Spans::None);
  }
  return worst;
}

CompiledKernel compile_as_written(const Source& source, const std::string& name) {
  auto probed = source;
  probed.text += kTypeProbe;
  const auto compilation =
      compile_like_nvcc(probed, {name, fmt::format("__outspan_type<decltype({})>", name)});
  if (!compilation.ptx) explain_failure(source, name, compilation);

  const auto module = ptx::parse(*compilation.ptx);
  const auto function = module.functions.find(compilation.symbols[0]);
  if (function == module.functions.end() || !function->second.is_kernel)
    explain_failure(source, name, compilation);

  // It reads "void __outspan_type<void (float*, int)>()".
  const auto probe = demangled(compilation.symbols[1]);
  auto parameters = parameters_in(std::string_view(probe).substr(0, probe.rfind('>')));
  if (parameters.size() != function->second.parameters.size()) {
    throw CompileError(fmt::format(
        "The parameter types of '{}' cannot be read. Pass its name without '&' or a cast.", name));
  }
  const auto names = parameter_names(source.text, name, parameters.size());
  for (std::size_t i = 0; i < names.size(); ++i) parameters[i].name = names[i];
  return kernel_in(module, {.name = name, .entry = compilation.symbols[0], .text = *compilation.ptx},
                   std::move(parameters), source.shares_variables);
}

}  // namespace

CompiledKernel with_parameters(ptx::Image image, std::vector<Parameter> parameters) {
  for (const auto& parameter : parameters) {
    image.is_pointer.push_back(parameter.is_pointer);
    image.labels.push_back(parameter.name.empty() ? fmt::format("argument {}", image.labels.size() + 1)
                                                  : fmt::format("'{}'", parameter.name));
  }
  return {.image = std::move(image), .parameters = std::move(parameters)};
}

CompiledKernel kernel_in(const ptx::Module& module, ptx::Image image, std::vector<Parameter> parameters,
                         bool shares_variables) {
  const auto& declarations = module.functions.at(image.entry).parameters;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].kind != 'V' || declarations[i].is_array || parameters[i].is_pointer) continue;
    parameters[i].kind = 'i';  // an enum
    parameters[i].bytes = static_cast<std::uint32_t>(declarations[i].bytes);
  }
  auto kernel = with_parameters(std::move(image), std::move(parameters));
  build_with_variables(kernel, module, shares_variables);
  kernel.image.prints = !kernel.program.prints.empty();
  return kernel;
}

CompiledKernel compile_kernel(const Source& source, const std::string& name) {
  auto own = source;
  own.text = with_plain_lines(source.text);
  auto kernel = compile_as_written(own, name);
  if (own.level != Level::Rolled || own.text.find("unroll") == std::string::npos ||
      spans_of(kernel.program) == Spans::Plain)
    return kernel;
  // An unrolled loop cannot be cut between its trips, and that matters more than the hint.
  own.text = without_unrolling(own.text);
  auto rolled = compile_as_written(own, name);
  return spans_of(rolled.program) > spans_of(kernel.program) ? std::move(rolled) : std::move(kernel);
}

}  // namespace outspan
