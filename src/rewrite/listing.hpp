#pragma once
#include <fmt/format.h>

#include <functional>
#include <map>

#include "rewrite/rewrite.hpp"

namespace outspan::rewrite {

/// The parameter that holds the kernel's own.
inline constexpr std::string_view kArguments = "outspan_arguments";

/// The text of a module with one kernel, under construction. Operands are strings.
class Listing {
public:
  explicit Listing(std::uint32_t parameter_bytes) : parameter_bytes_(parameter_bytes) {}

  std::string add_register(unsigned bits);
  std::string add_label();

  /// Appends one instruction.
  template <class... Parts>
  void put(fmt::format_string<Parts...> format, Parts&&... parts) {
    put_text(fmt::format(format, std::forward<Parts>(parts)...));
  }
  /// Appends one whose result is a new register, and returns that.
  template <class... Operands>
  std::string compute(unsigned bits, std::string_view spelling, const Operands&... operands) {
    auto result = add_register(bits);
    auto text = fmt::format("{} {}", spelling, result);
    ((text += fmt::format(", {}", operands)), ...);
    put_text(text);
    return result;
  }
  void put_label(std::string_view label);
  void move(unsigned bits, std::string_view to, std::string_view from);
  /// Code that a correct kernel never runs goes after all the rest.
  void set_cold(bool is_cold) { is_cold_ = is_cold; }

  /// Loads the low `bits` of an input, which the kernel then takes.
  std::string load(Input input, unsigned bits = 64);
  /// A variable of the module, or of the kernel. The first declaration of a name counts.
  void declare(const std::string& name, bool is_local, const std::function<std::string()>& declaration);

  const std::vector<Input>& inputs() const { return inputs_; }
  /// All but the `.version` directive.
  std::string module(unsigned architecture, std::string_view tuning) const;

private:
  void put_text(std::string_view instruction);

  std::uint32_t parameter_bytes_;
  std::map<unsigned, std::uint32_t> register_counts_;  // by width
  std::uint32_t labels_ = 0;
  std::vector<Input> inputs_;
  std::vector<std::string> declared_;
  std::string globals_, locals_, hot_, cold_;
  bool is_cold_ = false;
};

}  // namespace outspan::rewrite
