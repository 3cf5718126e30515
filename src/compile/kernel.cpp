#include "compile/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/variables.hpp"
#include "ptx/loops.hpp"
#include "ptx/missing_features.hpp"
#include "ptx/spans.hpp"

namespace outspan {
namespace {

/// The mangled name of an instance of this template spells out a kernel's type, even under extern "C".
constexpr std::string_view kTypeProbe = "\ntemplate <class> __global__ void __outspan_type() {}\n";

/// Tells an error in the source from one in the kernel's name.
[[noreturn]] void explain_failure(const Source& source, const std::string& name, const std::string& log) {
  const auto alone = compile_to_ptx(source, {});
  if (!alone.ptx) {
    if (const auto refusal = ptx::missing_feature_in_log(alone.log); !refusal.empty())
      throw CompileError(fmt::format("{} NVRTC said:\n{}", refusal, trimmed(alone.log)));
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
  own.text = without_byte_order_mark(source.text);
  auto kernel = compile_as_written(own, name);
  if (own.level != Level::Rolled || own.text.find("unroll") == std::string::npos ||
      !has_uncut_grid_stride(kernel.program))
    return kernel;
  // An unrolled loop cannot be cut between its trips, and that matters more than the hint.
  own.text = without_unrolling(own.text);
  auto rolled = compile_as_written(own, name);
  return has_uncut_grid_stride(rolled.program) ? std::move(kernel) : std::move(rolled);
}

}  // namespace outspan
