#include "rewrite/listing.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace outspan::rewrite {
namespace {

std::string type_of(unsigned bits) { return bits == 1 ? "pred" : fmt::format("b{}", bits); }

}  // namespace

std::string Listing::add_register(unsigned bits) {
  return fmt::format("%{}_{}", type_of(bits), register_counts_[bits]++);
}

std::string Listing::add_label() { return fmt::format("$L{}", labels_++); }

void Listing::put_text(std::string_view instruction) {
  fmt::format_to(std::back_inserter(is_cold_ ? cold_ : hot_), "  {};\n", instruction);
}

void Listing::put_label(std::string_view label) { (is_cold_ ? cold_ : hot_) += fmt::format("{}:\n", label); }

void Listing::move(unsigned bits, std::string_view to, std::string_view from) {
  put("{} {}, {}", bits == 8 ? "cvt.u8.u8" : "mov." + type_of(bits), to, from);
}

std::string Listing::load(Input input, unsigned bits) {
  const auto index = static_cast<std::size_t>(std::ranges::find(inputs_, input) - inputs_.begin());
  if (index == inputs_.size()) inputs_.push_back(input);
  return compute(bits, fmt::format("ld.param.u{}", bits), fmt::format("[outspan_input_{}]", index));
}

void Listing::declare(const std::string& name, bool is_local,
                      const std::function<std::string()>& declaration) {
  if (std::ranges::count(declared_, name) > 0) return;
  declared_.push_back(name);
  (is_local ? locals_ : globals_) += declaration() + ";\n";
}

std::string Listing::module(unsigned architecture, std::string_view tuning) const {
  std::vector parameters{
      fmt::format("  .param .align 16 .b8 {}[{}]", kArguments, std::max(parameter_bytes_, 1U))};
  for (std::size_t i = 0; i < inputs_.size(); ++i)
    parameters.push_back(fmt::format("  .param .u64 outspan_input_{}", i));
  std::string registers;
  for (const auto& [bits, count] : register_counts_)
    registers += fmt::format("  .reg .{0} %{0}_<{1}>;\n", type_of(bits), count);
  return fmt::format(".target sm_{}\n.address_size 64\n{}.visible .entry {}(\n{})\n{}{{\n{}{}{}{}}}\n",
                     architecture, globals_, kEntry, joined(parameters, ",\n"), tuning, registers, locals_,
                     hot_, cold_);
}

}  // namespace outspan::rewrite
