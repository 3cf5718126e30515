#pragma once
#include <set>
#include <span>

#include "ptx/module.hpp"

namespace outspan::ptx {

inline constexpr std::size_t kDeepestCall = 200;

/// One `call` instruction.
struct Call {
  std::span<const Operand> results, arguments;
  const Operand* pointer = nullptr;  ///< Null for a direct call.
  /// For a pointer, every function of the module that has this prototype and whose address is taken.
  std::vector<const Function*> targets;
};

/// Which functions a kernel may call, and which of them cannot be inlined.
class CallGraph {
public:
  /// Throws CompileError if calls are nested too deeply.
  CallGraph(const Module& module, const Function& kernel);

  /// For a `call` of a function that the kernel reaches.
  const Call& call(const Instruction& instruction) const { return calls_.at(&instruction); }
  bool is_recursive(const Function& function) const { return cycle_of(function).is_recursive; }
  /// Whether `callee` may call `caller` before it returns.
  bool may_reenter(const Function& caller, const Function& callee) const;
  /// The functions of which a call of `root` makes only one copy, because they are recursive or because
  /// inlining them would multiply the code. Empty if `root` can be inlined; otherwise it is among them.
  std::set<const Function*> subroutines(const Function& root) const;

private:
  /// Functions that all reach one another.
  struct Cycle {
    std::vector<const Function*> functions;
    bool is_recursive = false;
    bool has_meetings = false;  ///< Threads meet in them or in what they call.
    double inlined_size = 0;    ///< In instructions.
  };
  struct Node {
    std::vector<const Function*> callees;  ///< One for each call and target.
    std::size_t lowest = 0;
    std::optional<std::size_t> cycle;
  };

  Call read_call(const Function& caller, const Instruction& instruction) const;
  void visit(const Function& function, std::size_t depth);
  void close_cycle(const Function& first);
  const Cycle& cycle_of(const Function& function) const { return cycles_[*nodes_.at(&function).cycle]; }

  const Module& module_;
  std::map<const Instruction*, Call> calls_;
  std::map<const Function*, Node> nodes_;
  std::vector<Cycle> cycles_;
  std::vector<const Function*> open_;  // visited, and in no cycle yet
};

}  // namespace outspan::ptx
