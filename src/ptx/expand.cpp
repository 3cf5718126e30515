#include "ptx/expand.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace outspan::ptx {
namespace {

using Kind = Operand::Kind;
using Words = std::vector<std::string>;

/// The names that are added have a space in them, so that they are no one else's.
constexpr std::string_view kHighHalf = "high half of ";

Operand named(std::string name) { return {.name = std::move(name)}; }
Operand integer(std::uint64_t value) { return {.kind = Kind::Integer, .value = value}; }
Operand list(std::vector<Operand> items) { return {.kind = Kind::List, .items = std::move(items)}; }
Operand negated(Operand predicate) {
  predicate.negated = !predicate.negated;
  return predicate;
}

/// The low and the high 64 bits of a register or of a list.
std::vector<Operand> halves(const Operand& operand) {
  const auto& items = operand.items;
  if (items.size() == 4) return {list({items[0], items[1]}), list({items[2], items[3]})};
  return items.size() == 2 ? items : std::vector{operand, named(std::string(kHighHalf) + operand.name)};
}

bool is_indivisible(const Instruction& access) {
  return std::ranges::any_of(std::array{"volatile", "relaxed", "acquire", "release"},
                             [&](const char* order) { return access.has(order); });
}

bool is_plain_copy(const Instruction& instruction) {
  return instruction.opcode == "cp" && instruction.has("async") && !instruction.has("bulk") &&
         !instruction.has("mbarrier");
}

class Expander {
public:
  explicit Expander(Function& function) : function_(function) {}

  void run() {
    const auto written_scopes = function_.scopes.size();
    std::vector<std::size_t> new_indices;
    for (auto& instruction : std::exchange(function_.instructions, {})) {
      new_indices.push_back(function_.instructions.size());
      current_ = std::move(instruction);
      if (!expand()) function_.instructions.push_back(std::move(current_));
    }
    new_indices.push_back(function_.instructions.size());
    for (std::size_t i = 0; i < written_scopes; ++i) {
      for (auto& [name, index] : function_.scopes[i].labels) index = new_indices[index];
      split_wide_registers(function_.scopes[i]);
    }
  }

private:
  static void split_wide_registers(Scope& scope) {
    for (auto& [name, variable] : scope.variables) {
      if (variable.space != "reg" || variable.type.bits != 128) continue;
      variable.type.bits = 64;
      scope.variables[std::string(kHighHalf) + name] = variable;
    }
  }

  void put(std::string opcode, Words modifiers, std::vector<Operand> operands,
           std::optional<Operand> guard = {}) {
    function_.instructions.push_back({.opcode = std::move(opcode),
                                      .modifiers = std::move(modifiers),
                                      .guard = guard ? std::move(guard) : current_.guard,
                                      .operands = std::move(operands),
                                      .scope = current_.scope,
                                      .line = current_.line,
                                      .forbids_unrolling = std::exchange(current_.forbids_unrolling, false)});
  }

  Operand declare(const std::string& name, unsigned bits) {
    function_.scopes.back().variables[name] = {.name = name, .space = "reg", .type = {'b', bits}};
    return named(name);
  }

  void put_label(const Operand& label) {
    function_.scopes.back().labels[label.name] = function_.instructions.size();
  }

  bool expand() {
    if (is_plain_copy(current_))
      return current_.has("commit_group") || current_.has("wait_group") || current_.has("wait_all") || copy();
    if (!current_.has("b128") || current_.operands.size() < 2) return false;
    auto operands = current_.operands;
    if (current_.opcode == "mov") {
      for (std::size_t i = 0; i < 2; ++i)
        put("mov", {"b64"}, {halves(operands[0])[i], halves(operands[1])[i]});
      return true;
    }
    const bool stores = current_.opcode == "st";
    if ((!stores && current_.opcode != "ld" && current_.opcode != "ldu") || is_indivisible(current_))
      return false;
    auto modifiers = current_.modifiers;
    std::erase(modifiers, "b128");
    modifiers.insert(modifiers.end(), {"v2", "b64"});
    auto& data = operands[stores ? 1 : 0];
    data = list(halves(data));
    put(current_.opcode, std::move(modifiers), std::move(operands));
    return true;
  }

  /// cp.async [to], [from], bytes {, bytes to read, or whether to read none} {, cache policy}
  bool copy() {
    auto operands = current_.operands;
    if (current_.has("L2::cache_hint") && !operands.empty()) operands.pop_back();
    const auto bytes = operands.size() < 3 || operands[2].kind != Kind::Integer ? 0 : operands[2].value;
    if (bytes != 4 && bytes != 8 && bytes != 16) return false;
    const auto extent = operands.size() > 3 ? operands[3] : operands[2];
    const bool is_all_or_none = is_predicate(extent);
    const bool is_partial = !is_all_or_none && (extent.kind != Kind::Integer || extent.value != bytes);

    function_.scopes.push_back({.parent = current_.scope});
    current_.scope = static_cast<std::uint32_t>(function_.scopes.size() - 1);
    const auto done = named("copy done");
    const auto guard = std::exchange(current_.guard, std::nullopt);
    if (guard) put("bra", {}, {done}, negated(*guard));
    auto words = list({});
    for (std::uint64_t i = 0; i < bytes / 4; ++i) {
      words.items.push_back(declare("copied word " + std::to_string(i), 32));
      put("mov", {"b32"}, {words.items.back(), integer(0)});
    }
    std::optional<Operand> reads_all;
    if (is_all_or_none) reads_all = negated(extent);
    if (is_partial)
      put("setp", {"ge", "u32"}, {reads_all.emplace(declare("reads all", 1)), extent, integer(bytes)});
    const auto typed = [&](Words modifiers) {
      if (bytes > 4) modifiers.push_back("v" + std::to_string(bytes / 4));
      modifiers.emplace_back("b32");
      return modifiers;
    };
    const auto& data = bytes > 4 ? words : words.items[0];
    put("ld", typed({"global", current_.has("cg") ? "cg" : "ca"}), {data, operands[1]}, reads_all);
    put("st", typed({"shared"}), {operands[0], data});
    if (is_partial) {
      put("bra", {}, {done}, reads_all);
      copy_bytes(operands[0], operands[1], extent, done);
    }
    if (guard || is_partial) put_label(done);
    return true;
  }

  void copy_bytes(Operand to, Operand from, const Operand& count, const Operand& done) {
    const auto again = named("copy a byte"), index = declare("copied bytes", 32),
               is_over = declare("copy is over", 1);
    const auto byte = declare("copied byte", 16), wide_index = declare("copied bytes, widened", 64);
    const auto target = declare("copy target", 32), source = declare("copy source", 64);
    put("mov", {"u32"}, {index, integer(0)});
    put_label(again);
    put("setp", {"ge", "u32"}, {is_over, index, count});
    put("bra", {}, {done}, is_over);
    put("cvt", {"u64", "u32"}, {wide_index, index});
    const auto base = [](const Operand& address) {
      return address.name.empty() ? integer(0) : named(address.name);
    };
    put("add", {"u64"}, {source, base(from), wide_index});
    put("add", {"u32"}, {target, base(to), index});
    from.name = source.name;
    to.name = target.name;
    put("ld", {"global", "u8"}, {byte, from});
    put("st", {"shared", "u8"}, {to, byte});
    put("add", {"u32"}, {index, index, integer(1)});
    put("bra", {}, {again});
  }

  bool is_predicate(const Operand& operand) const {
    const auto family = operand.name.substr(0, operand.name.find_last_not_of("0123456789") + 1) + "<>";
    for (auto scope = current_.scope;; scope = function_.scopes[scope].parent) {
      const auto& variables = function_.scopes[scope].variables;
      for (const auto& name : {operand.name, family}) {
        if (const auto found = variables.find(name); found != variables.end())
          return found->second.type.bits == 1;
      }
      if (scope == 0) return false;
    }
  }

  Function& function_;
  Instruction current_;
};

}  // namespace

void expand_instructions(Function& function) { Expander(function).run(); }

}  // namespace outspan::ptx
