#include "ptx/call_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "ptx/function_addresses.hpp"

namespace outspan::ptx {
namespace {

/// Subroutines hide values from the analysis and run slower, so they are only for functions that would grow
/// both beyond this size and by this factor.
constexpr double kLargestInlined = 12'000, kMostGrowth = 4;
constexpr double kSmallestSubroutine = 150;

bool is_meeting(const Instruction& instruction) {
  static const std::set<std::string_view> opcodes{"bar",   "barrier", "shfl",  "vote",
                                                  "match", "redux",   "elect", "activemask"};
  return opcodes.contains(instruction.opcode);
}

}  // namespace

CallGraph::CallGraph(const Module& module, const Function& kernel) : module_(module) { visit(kernel, 0); }

Call CallGraph::read_call(const Function& caller, const Instruction& instruction) const {
  Call call;
  std::span rest(instruction.operands);
  const auto take_list = [&]() -> std::span<const Operand> {
    if (rest.empty() || rest.front().kind != Operand::Kind::List) return {};
    return std::exchange(rest, rest.subspan(1)).front().items;
  };
  call.results = take_list();
  if (rest.empty()) return call;
  const auto& callee = std::exchange(rest, rest.subspan(1)).front();
  call.arguments = take_list();

  if (declaration(caller, instruction.scope, callee.name) == nullptr) {
    const auto found = module_.functions.find(callee.name);
    if (found != module_.functions.end() && !found->second.is_kernel) call.targets = {&found->second};
    return call;
  }
  call.pointer = &callee;
  const auto fits = [&](const Operand& passed, const Variable& formal) {
    const auto* variable = declaration(caller, instruction.scope, passed.name);
    return variable == nullptr || variable->bytes == formal.bytes;
  };
  for (const auto& [name, function] : module_.functions) {
    if (function.is_address_taken && !function.is_kernel &&
        std::ranges::equal(call.arguments, function.parameters, fits) &&
        std::ranges::equal(call.results, function.results, fits))
      call.targets.push_back(&function);
  }
  return call;
}

/// Tarjan's algorithm, which closes a cycle after all that it calls.
void CallGraph::visit(const Function& function, std::size_t depth) {
  if (depth > kDeepestCall) {
    throw CompileError(
        fmt::format("The kernel's calls lead through more than {} functions in a row. Merge some of them.",
                    kDeepestCall));
  }
  const auto number = nodes_.size();
  auto& node = nodes_[&function];
  node.lowest = number;
  open_.push_back(&function);
  for (const auto& instruction : function.instructions) {
    if (instruction.opcode != "call") continue;
    const auto& call = calls_[&instruction] = read_call(function, instruction);
    for (const auto* callee : call.targets) {
      node.callees.push_back(callee);
      if (!nodes_.contains(callee)) visit(*callee, depth + 1);
      if (const auto& other = nodes_[callee]; !other.cycle) node.lowest = std::min(node.lowest, other.lowest);
    }
  }
  if (node.lowest == number) close_cycle(function);
}

void CallGraph::close_cycle(const Function& first) {
  const auto start = std::find(open_.rbegin(), open_.rend(), &first).base() - 1;
  auto& cycle = cycles_.emplace_back(Cycle{.functions = {start, open_.end()}});
  open_.erase(start, open_.end());
  for (const auto* function : cycle.functions) nodes_[function].cycle = cycles_.size() - 1;
  for (const auto* function : cycle.functions) {
    cycle.inlined_size += static_cast<double>(function->instructions.size());
    cycle.has_meetings |= std::ranges::any_of(function->instructions, is_meeting);
    for (const auto* callee : nodes_[function].callees) {
      const auto& other = cycle_of(*callee);
      cycle.is_recursive |= &other == &cycle;
      cycle.has_meetings |= other.has_meetings;
      if (&other != &cycle) cycle.inlined_size += other.inlined_size;
    }
  }
}

bool CallGraph::may_reenter(const Function& caller, const Function& callee) const {
  return &cycle_of(caller) == &cycle_of(callee);
}

std::set<const Function*> CallGraph::subroutines(const Function& root) const {
  const auto& own = cycle_of(root);
  std::set<const Function*> result;
  if (own.is_recursive) result.insert(own.functions.begin(), own.functions.end());
  if (own.inlined_size <= kLargestInlined || own.has_meetings) return result;

  std::map<const Function*, int> calls_of{{&root, 0}};
  double size = 0;
  for (std::vector pending{&root}; !pending.empty();) {
    const auto* function = pending.back();
    pending.pop_back();
    size += static_cast<double>(function->instructions.size());
    for (const auto* callee : nodes_.at(function).callees) {
      if (calls_of[callee]++ == 0 && callee != &root) pending.push_back(callee);
    }
  }
  if (own.inlined_size <= kMostGrowth * size) return result;
  for (const auto& [function, calls] : calls_of) {
    const auto& cycle = cycle_of(*function);
    if (function == &root || cycle.is_recursive || (calls > 1 && cycle.inlined_size >= kSmallestSubroutine))
      result.insert(function);
  }
  return result;
}

}  // namespace outspan::ptx
