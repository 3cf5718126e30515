#include "compile/variables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace outspan {
namespace {

using ptx::Space;
using ptx::Symbols;

/// Constants take memory in every process and in every build, even where they are zero.
constexpr std::uint64_t kMostConstantZeroes = 1 << 20;
constexpr int kDeepestIdentity = 4;

/// Literals, the maths library's tables, the first values of local arrays, and the tables of classes.
bool is_compilers_own(std::string_view symbol) {
  constexpr std::array<std::string_view, 8> kPrefixes{
      "$str", "_$_str", "__unnamed_", "__cudart_", "__const_$", "__func__", "__PRETTY_FUNCTION__", "_ZT"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return symbol.starts_with(prefix); });
}

bool is_mostly_zero(const ptx::Variable& variable) {
  return variable.bytes - variable.initial.size() > kMostConstantZeroes;
}

Symbols filtered(Symbols symbols, const std::function<bool(const std::string&)>& keeps) {
  std::erase_if(symbols, [&](const std::string& symbol) { return !keeps(symbol); });
  return symbols;
}

/// Adds, of those in `among`, what their initial values point to, and with `both_ways` what points to them.
Symbols with_linked(Symbols symbols, const ptx::Module& module, const Symbols& among, bool both_ways) {
  for (std::size_t before = 0; std::exchange(before, symbols.size()) != symbols.size();) {
    for (const auto& symbol : among) {
      for (const auto& reference : module.variables.at(symbol).references) {
        if (!among.contains(reference.name)) continue;
        if (symbols.contains(symbol)) symbols.insert(reference.name);
        if (both_ways && symbols.contains(reference.name)) symbols.insert(symbol);
      }
    }
  }
  return symbols;
}

/// Builds a kernel with all variables as arrays that might be, to see what it does with them.
class Survey {
public:
  Survey(const CompiledKernel& kernel, const ptx::Module& module)
      : module_(module), uses_(ptx::variable_uses(module)), first_(kernel.image.is_pointer.size()) {
    // An address that is kept between launches must not depend on one build's layout of constants.
    Symbols declared = uses_.published;
    for (const auto& symbol : uses_.named) {
      if (!is_compilers_own(symbol)) declared.insert(symbol);
    }
    candidates_ = with_linked(declared, module, uses_.named, true);
    order_.assign(candidates_.begin(), candidates_.end());
    program_ = program_with(kernel, order_);
  }

  /// Those that the kernel may touch, and that are arrays.
  Symbols needed(bool are_shared) const {
    auto used = named_by_kernel();
    if (follows_loaded_pointers()) {
      used = with_linked(used, module_, candidates_, false);
      for (const auto& symbol : are_shared ? candidates_ : Symbols()) {
        if (uses_.referenced.contains(symbol) ||
            (uses_.leaked.contains(symbol) && !is_compilers_own(symbol)) || uses_.published.contains(symbol))
          used.insert(symbol);
      }
    }
    if (are_shared) return used;
    const auto arrays = with_linked(filtered(used, [&](const auto& symbol) { return must_be_array(symbol); }),
                                    module_, candidates_, true);
    return filtered(used, [&](const auto& symbol) { return arrays.contains(symbol); });
  }

  /// Those and the large ones, which code without effect may name, and which then would become constants.
  std::vector<std::string> passed(const Symbols& needed) const {
    auto symbols = order_;
    std::erase_if(symbols, [&](const std::string& symbol) {
      return !needed.contains(symbol) && !is_mostly_zero(module_.variables.at(symbol));
    });
    return symbols;
  }

  ptx::Program take_program(const CompiledKernel& kernel, const std::vector<std::string>& symbols) {
    return symbols == order_ ? std::move(program_) : program_with(kernel, symbols);
  }

private:
  ptx::Program program_with(const CompiledKernel& kernel, const std::vector<std::string>& symbols) const {
    const auto& entry = kernel.image.entry;
    auto is_pointer = kernel.image.is_pointer;
    if (symbols.empty()) return ptx::build_program(module_, entry, is_pointer);
    is_pointer.resize(first_ + symbols.size(), true);
    return ptx::build_program(ptx::with_variables_as_parameters(module_, entry, symbols), entry, is_pointer);
  }

  Symbols named_by_kernel() const {
    Symbols symbols;
    for (const auto& value : program_.values) {
      for (std::size_t i = 0; value.op == ptx::Op::Parameter && i < order_.size(); ++i) {
        if (program_.parameters[first_ + i].offset == value.immediate) symbols.insert(order_[i]);
      }
    }
    return symbols;
  }

  /// Whether an address of unknown origin may have come from an array, directly or by way of other memory.
  bool follows_loaded_pointers() const {
    std::vector<ptx::ValueId> addresses;
    for (const auto& site : program_.sites) {
      if (site.space == Space::Unknown) addresses.push_back(program_[site.value].operands[0]);
    }
    const auto inputs = program_.inputs_of(std::move(addresses));
    const auto used = program_.used_values();
    const bool prints_any = std::ranges::any_of(program_.prints, &ptx::Print::follows_any_pointer);
    bool loads_from_array = false, follows_load = prints_any;
    for (const auto& site : program_.sites) {
      if (site.bytes != sizeof(std::uint64_t) || !used[site.value]) continue;
      loads_from_array |= site.may_touch_arrays();
      follows_load |= inputs[site.value];
    }
    return loads_from_array && follows_load;
  }

  bool must_be_array(const std::string& symbol) const {
    const auto& variable = module_.variables.at(symbol);
    const auto parameter = first_ + (std::ranges::find(order_, symbol) - order_.begin());
    const auto may_write = [&](const ptx::Site& site) {
      if (site.space == Space::Unknown)
        return site.writes && variable.space == "global" && !is_compilers_own(symbol);
      return site.writes && site.space == Space::Argument && site.parameter == parameter;
    };
    return is_mostly_zero(variable) || uses_.published.contains(symbol) ||
           std::ranges::any_of(program_.sites, may_write);
  }

  const ptx::Module& module_;
  ptx::VariableUses uses_;
  std::size_t first_;  // of the added parameters
  Symbols candidates_;
  std::vector<std::string> order_;
  ptx::Program program_;
};

/// Replaces each scope whose name starts with `prefix`.
std::string with_scopes_as(std::string name, std::string_view prefix, std::string_view replacement) {
  for (auto at = name.find(prefix); at != std::string::npos; at = name.find(prefix, at + 1)) {
    const auto end = name.find("::", at);
    const bool starts_word =
        at == 0 || (std::isalnum(static_cast<unsigned char>(name[at - 1])) == 0 && name[at - 1] != '_');
    if (starts_word && end != std::string::npos) name.replace(at, end + 2 - at, replacement);
  }
  return name;
}

/// Compilers put what has internal linkage in a namespace whose name they make up.
std::string without_made_up_scopes(const std::string& symbol) {
  return with_scopes_as(demangled(symbol), "_INTERNAL_", "");
}

std::string identity_of(const ptx::Module& module, const ptx::Variable& variable, int depth) {
  const auto& symbol = variable.name;
  if (!is_compilers_own(symbol) || symbol.starts_with("_ZT")) {
    // Static variables of one function with one name differ only in a number at their symbol's end.
    const auto number = symbol.substr(symbol.find_last_not_of("0123456789_") + 1);
    return without_made_up_scopes(symbol) + " " + number;
  }
  // The compiler numbers these as it goes, but they are read-only, so equal ones can stand for each other.
  auto identity = fmt::format("{} {}:", variable.bytes, variable.initial.size());
  identity.append(variable.initial.begin(), variable.initial.end());
  for (const auto& [at, name, offset] : variable.references) {
    const auto target = module.variables.find(name);
    const bool descends = target != module.variables.end() && depth < kDeepestIdentity;
    identity += fmt::format("({} {} {})", at, offset,
                            descends ? identity_of(module, target->second, depth + 1) : name);
  }
  return identity;
}

}  // namespace

void build_with_variables(CompiledKernel& kernel, const ptx::Module& module, bool are_shared) {
  Survey survey(kernel, module);
  const auto needed = survey.needed(are_shared);
  auto& image = kernel.image;
  image.variables = survey.passed(needed);
  kernel.program = survey.take_program(kernel, image.variables);
  for (const auto& symbol : image.variables) {
    image.is_pointer.push_back(true);
    image.labels.push_back(is_compilers_own(symbol) ? "a literal"
                                                    : fmt::format("variable '{}'", variable_name(symbol)));
    kernel.needs_variable.push_back(needed.contains(symbol));
  }
}

bool is_declared_data(const ptx::Variable& variable) {
  return (variable.space == "global" || variable.space == "const") && !variable.is_extern &&
         !is_compilers_own(variable.name);
}

std::string variable_name(const std::string& symbol) {
  return with_scopes_as(without_made_up_scopes(symbol), "(anonymous namespace)", "");
}

std::string variable_identity(const ptx::Module& module, const ptx::Variable& variable) {
  return identity_of(module, variable, 0);
}

}  // namespace outspan
