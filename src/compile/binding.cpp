#include "compile/binding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/code_file.hpp"

namespace outspan {
namespace {

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

/// "ns::k<float,4>" for "void ns::k<float, 4>(float*)".
std::string cpp_name(const std::string& symbol) {
  auto name = demangled(symbol);
  name = name.substr(0, start_of_parameters(name));
  return without_spaces(name.starts_with("void ") ? name.substr(name.find(' ')) : name);
}

std::size_t choose(const std::vector<std::string>& symbols, const std::string& name,
                   const std::string& file) {
  if (const auto exact = std::ranges::find(symbols, name); exact != symbols.end())
    return exact - symbols.begin();
  const auto is_meant = [wanted = without_spaces(name)](const std::string& symbol) {
    return cpp_name(symbol) == wanted;
  };
  if (std::ranges::count_if(symbols, is_meant) == 1)
    return std::ranges::find_if(symbols, is_meant) - symbols.begin();
  std::vector<std::string> found;
  for (const auto& symbol : symbols)
    found.push_back(demangled(symbol) == symbol ? symbol
                                                : fmt::format("{} as {}", demangled(symbol), symbol));
  throw CompileError(
      fmt::format("'{}' does not name one kernel of {}. Kernels found: {}. Give the symbol of one.", name,
                  file, found.empty() ? "none" : joined(found, "; ")));
}

[[noreturn]] void ask_for_signature(const std::string& name) {
  throw ArgumentError(
      fmt::format("The file does not tell the parameter types of '{}'. Give a signature, such as 'pointer, "
                  "float, sint32'.",
                  name));
}

/// From the symbol or the signature; nothing if neither tells.
std::optional<std::vector<Parameter>> stated_parameters(const std::string& symbol,
                                                        const std::optional<std::string>& signature) {
  const auto declaration = demangled(symbol);
  if (declaration == symbol) return signature ? std::optional(parse_signature(*signature)) : std::nullopt;
  auto parameters = parameters_in(declaration);
  if (signature) check_signature(*signature, parameters);
  return parameters;
}

/// A wrong size would shift every later argument.
void check_sizes(const std::vector<Parameter>& parameters, const std::vector<std::uint64_t>& sizes) {
  if (parameters.size() != sizes.size()) {
    throw ArgumentError(
        fmt::format("The signature lists {} parameters, but the kernel has {}. Correct the signature.",
                    parameters.size(), sizes.size()));
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const auto bytes = parameters[i].passed_bytes();
    if (bytes == 0 || bytes == sizes[i]) continue;
    throw ArgumentError(
        fmt::format("The signature says '{}' for parameter {}, but the kernel takes {} bytes there. Correct "
                    "the signature.",
                    parameters[i].spelling, i + 1, sizes[i]));
  }
}

/// The parameters whose values the kernel itself turns into addresses of global memory.
std::set<std::string> used_as_pointers(const ptx::Function& kernel) {
  std::map<std::string, std::string> sources;  // from a register to the parameter that it holds
  std::set<std::string> pointers;
  for (const auto& instruction : kernel.instructions) {
    const auto& operands = instruction.operands;
    if (operands.size() < 2) continue;
    const auto source = sources.find(operands[1].name);
    if (instruction.opcode == "ld" && instruction.has("param")) {
      sources[operands[0].name] = operands[1].name;
    } else if (source != sources.end() && instruction.opcode == "mov") {
      sources[operands[0].name] = source->second;
    } else if (source != sources.end() && instruction.opcode == "cvta") {
      pointers.insert(source->second);
    }
  }
  return pointers;
}

/// PTX tells integers from floats, but not their signedness or what a pointer points to.
std::vector<Parameter> declared_parameters(const ptx::Function& kernel) {
  const auto pointers = used_as_pointers(kernel);
  std::vector<Parameter> parameters;
  for (const auto& declared : kernel.parameters) {
    const auto bytes = static_cast<std::uint32_t>(declared.bytes);
    if (declared.is_array) {
      parameters.push_back({.spelling = "a struct"});
    } else if (bytes == 8 && (declared.is_pointer || pointers.contains(declared.name))) {
      parameters.push_back({.spelling = "void*", .is_pointer = true});
    } else if (declared.type.is_float()) {
      parameters.push_back(parameter_of_type(bytes == 4 ? "float" : "double"));
    } else if (declared.type.kind == 'b') {
      ask_for_signature(kernel.name);
    } else {
      const auto* doubt = bytes == 8 ? ", unless a signature makes it a pointer" : "";
      parameters.push_back(
          {.spelling = fmt::format("a {}-bit integer{}", 8 * bytes, doubt), .kind = 'n', .bytes = bytes});
    }
  }
  return parameters;
}

CompiledKernel bind_ptx(ptx::Image image, const std::string& file,
                        const std::optional<std::string>& signature) {
  const auto module = ptx::parse(image.text);
  std::vector<std::string> symbols;
  for (const auto& [symbol, function] : module.functions) {
    if (function.is_kernel) symbols.push_back(symbol);
  }
  image.entry = symbols[choose(symbols, image.name, file)];
  const auto& kernel = module.functions.at(image.entry);
  const auto stated = stated_parameters(image.entry, signature);
  auto parameters = stated ? *stated : declared_parameters(kernel);
  std::vector<std::uint64_t> sizes;
  for (const auto& declared : kernel.parameters) sizes.push_back(declared.bytes);
  check_sizes(parameters, sizes);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto& declared = kernel.parameters[i];
    if (declared.is_array || declared.type.kind == 'b' ||
        declared.type.is_float() == parameters[i].is_float())
      continue;
    throw ArgumentError(fmt::format(
        "The signature says '{}' for parameter {}, but the kernel takes {}. Correct the signature.",
        parameters[i].spelling, i + 1,
        declared.type.is_float() ? "a real number" : "an integer or a pointer"));
  }
  return kernel_in(module, std::move(image), std::move(parameters));
}

/// As C lays them out, for a driver that does not tell.
std::vector<ParameterSlot> natural_slots(const std::vector<Parameter>& parameters) {
  std::vector<ParameterSlot> slots;
  std::uint64_t end = 0;
  for (const auto& parameter : parameters) {
    const auto bytes = parameter.passed_bytes();
    if (bytes == 0 || (parameter.components > 1 && !parameter.is_pointer)) {
      throw CompileError(
          fmt::format("Where machine code takes its {} is told only by drivers since CUDA 12.4. Update the "
                      "driver, or bind the PTX.",
                      parameter.spelling));
    }
    slots.push_back({static_cast<std::uint32_t>(round_up(end, bytes)), bytes});
    end = slots.back().offset + bytes;
  }
  return slots;
}

CompiledKernel bind_binary(ptx::Image image, const std::string& file,
                           const std::optional<std::string>& signature,
                           const std::vector<BinaryEntry>& entries) {
  std::vector<std::string> symbols;
  std::ranges::transform(entries, std::back_inserter(symbols), &BinaryEntry::symbol);
  const auto& entry = entries[choose(symbols, image.name, file)];
  auto parameters = stated_parameters(entry.symbol, signature);
  if (!parameters && !(entry.parameters && entry.parameters->empty())) ask_for_signature(image.name);
  if (!parameters) parameters.emplace();
  image.entry = entry.symbol;
  image.slots = entry.parameters ? *entry.parameters : natural_slots(*parameters);
  std::vector<std::uint64_t> sizes;
  std::ranges::transform(image.slots, std::back_inserter(sizes), &ParameterSlot::bytes);
  check_sizes(*parameters, sizes);
  auto kernel = with_parameters(std::move(image), std::move(*parameters));
  kernel.program.parameters = kernel.image.slots;
  for (const auto [offset, bytes] : kernel.image.slots)
    kernel.program.parameter_bytes = std::max(kernel.program.parameter_bytes, offset + bytes);
  return kernel;
}

}  // namespace

CompiledKernel bind_kernel(const std::filesystem::path& path, const std::string& name,
                           const std::optional<std::string>& signature, const Inspector& inspect) {
  auto [contents, is_binary] = read_code_file(path);
  ptx::Image image{.name = name, .text = std::move(contents), .is_binary = is_binary};
  if (!is_binary) return bind_ptx(std::move(image), path, signature);
  const auto entries = inspect(image.text);
  return bind_binary(std::move(image), path, signature, entries);
}

}  // namespace outspan
