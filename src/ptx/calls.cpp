#include "ptx/calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.hpp"
#include "ptx/function_addresses.hpp"

namespace outspan::ptx {
namespace {

bool allocates(const Instruction& instruction) {
  return instruction.opcode == "alloca" ||
         (instruction.opcode == "call" &&
          std::ranges::count(instruction.operands, "alloca", &Operand::name) > 0);
}

}  // namespace

Calls::Calls(Lowering& lowering, const Function& kernel)
    : l_(lowering), graph_(lowering.module_, kernel), stack_(lowering) {}

const ParameterUses& Calls::parameter_uses(const Function& function) {
  return parameter_uses_.try_emplace(&function, function).first->second;
}

bool Calls::lower_instruction() {
  const auto& opcode = l_.instruction().opcode;
  if (opcode == "call") {
    lower_call();
  } else if (opcode == "alloca") {
    const auto alignment = l_.instruction().operands.size() > 2 ? l_.operand(2).value : 1;
    if (!std::has_single_bit(alignment)) l_.unsupported();
    l_.result(stack_.allocate(l_.source(1).resized(64), alignment));
  } else if (opcode == "stacksave") {
    l_.result(stack_.top());
  } else if (opcode == "stackrestore") {
    stack_.set_top(l_.source(0).resized(32));
  } else {
    return lower_on_local_copy();
  }
  return true;
}

/// A parameter whose address is taken is local memory, whichever way an instruction spells that.
bool Calls::lower_on_local_copy() {
  const auto& original = l_.instruction();
  const auto names_parameters = [](const std::string& modifier) { return modifier.starts_with("param"); };
  if (original.opcode == "isspacep" || std::ranges::none_of(original.modifiers, names_parameters))
    return false;
  if (parameter_uses(*l_.frame_->function).addressed().empty()) return false;
  const auto* address = moved_bytes(original).first;
  if (address != nullptr && l_.space_of(*address) == "param") return false;
  auto changed = original;
  std::ranges::replace_if(changed.modifiers, names_parameters, "local");
  l_.instruction_ = &changed;
  l_.lower_instruction();
  l_.instruction_ = &original;
  return true;
}

void Calls::lower_call() {
  const auto& caller = *l_.frame_->function;
  const auto& call = graph_.call(l_.instruction());
  if (call.targets.empty() && call.pointer == nullptr) l_.unsupported("a call of an unknown function");
  const bool may_reenter = std::ranges::any_of(
      call.targets, [&](const Function* callee) { return graph_.may_reenter(caller, *callee); });
  std::vector<Register> saved;
  if (may_reenter) {
    saved =
        subroutine_->live_across[static_cast<std::size_t>(&l_.instruction() - caller.instructions.data())];
    stack_.push(saved);
  }

  if (call.pointer == nullptr) {
    call_one(*call.targets.front(), call);
  } else if (call.targets.empty()) {
    l_.emit(Op::Trap, 0, {}, raw(TrapReason::BadFunctionPointer));
  } else {
    const bool was_behind_pointer = std::exchange(is_behind_pointer_, true);
    const auto after = l_.draft_.add_block();
    for (const auto* callee : call.targets) {
      const auto is_other = ~l_.read(*call.pointer, {'u', 64}).equals(function_address(callee->name));
      const auto next = callee == call.targets.back() ? after : l_.draft_.add_block();
      next == after ? l_.trap_if(is_other, TrapReason::BadFunctionPointer) : l_.branch(is_other, next);
      call_one(*callee, call);
      l_.jump(after);
      l_.block_ = next;
    }
    is_behind_pointer_ = was_behind_pointer;
  }
  if (may_reenter) stack_.pop(saved);
}

void Calls::call_one(const Function& callee, const Call& call) {
  if (call.arguments.size() != callee.parameters.size() || call.results.size() > callee.results.size())
    l_.unsupported("a call that does not match its function");
  const auto arguments = passed(call.arguments, callee.parameters),
             results = passed(call.results, callee.results);
  if (callee.scopes.empty()) {
    call_undefined(callee, arguments, results);
  } else if (group_ != nullptr && group_->functions.contains(&callee)) {
    call_subroutine(callee, arguments, results);
  } else if (auto functions = graph_.subroutines(callee); !functions.empty()) {
    call_new_group(std::move(functions), callee, arguments, results);
  } else {
    inline_call(callee, arguments, results);
  }
}

/// The functions that a GPU's driver supplies, and those that nobody does.
void Calls::call_undefined(const Function& callee, const Parameters& arguments, const Parameters& results) {
  const auto& name = callee.name;
  const auto argument = [&](std::size_t index) {
    if (index >= arguments.size()) l_.unsupported("a call that does not match its function");
    return load_call_parameter(l_, *arguments[index], 0, 8);
  };
  const auto give = [&](Term value) {
    if (!results.empty()) store_call_parameter(l_, *results[0], 0, value);
  };
  if (name == "__assertfail") return static_cast<void>(l_.emit(Op::AssertFailed, 0, {argument(0)}));
  if (name == "vprintf") return give(l_.emit(Op::Print, 32, {argument(0), argument(1), l_.constant(1, 1)}));
  if (name == "free") return l_.trap_if(~argument(0).equals(0), TrapReason::Heap);
  if (name == "alloca")
    return give(l_.emit(Op::SpaceBase, 64, {}, raw(Space::Local)) +
                stack_.allocate(argument(0), 1).resized(64));

  const bool uses_heap = name == "malloc" || name.starts_with("__nv_aligned_device_malloc");
  if (is_behind_pointer_) {
    l_.emit(Op::Trap, 0, {}, raw(uses_heap ? TrapReason::Heap : TrapReason::MissingFunction));
    for (const auto& result : results) {
      for (const auto& [place, piece] : *result) l_.set(piece, l_.constant(kUnset, piece.bits));
    }
  } else if (uses_heap) {
    throw CompileError(
        fmt::format("Line {} calls malloc or new, but kernels have no heap in Outspan. Use a local array, or "
                    "pass an array as an argument.",
                    l_.line()));
  } else {
    l_.unsupported(fmt::format("the function '{}'", name));
  }
}

Calls::Frame Calls::frame_for(const Function& callee) {
  return {.function = &callee, .after = l_.draft_.add_block(), .call_line = l_.line()};
}

void Calls::inline_call(const Function& callee, const Parameters& arguments, const Parameters& results) {
  auto frame = frame_for(callee);
  copy(arguments, formals(frame, callee.parameters));
  lower_body(frame, nullptr);
  copy(formals(frame, callee.results), results);
}

void Calls::call_subroutine(const Function& callee, const Parameters& arguments, const Parameters& results) {
  auto& all = group_->subroutines;
  auto found = std::ranges::find(all, &callee, [](const Subroutine& one) { return one.frame.function; });
  auto& subroutine =
      found != all.end()
          ? *found
          : all.emplace_back(Subroutine{frame_for(callee), l_.draft_.add_block(), l_.add_register(32)});
  copy(arguments, formals(subroutine.frame, callee.parameters));
  l_.set(subroutine.link, l_.constant(subroutine.returns.size(), 32));
  l_.jump(subroutine.entry);
  subroutine.returns.push_back(l_.block_);
  copy(formals(subroutine.frame, callee.results), results);
}

void Calls::call_new_group(std::set<const Function*> functions, const Function& callee,
                           const Parameters& arguments, const Parameters& results) {
  auto& draft = l_.draft_;
  // The stack ends as it began. Saying so keeps its top from being carried round the loops outside.
  const auto top = l_.add_register(32);
  l_.set(top, stack_.top());
  const auto start = l_.block_, first_block = draft.program.blocks.end_id();
  const auto first_register = draft.register_count;

  Group group{std::move(functions)};
  auto* const outer = std::exchange(group_, &group);
  call_subroutine(callee, arguments, results);
  stack_.set_top(l_.get(top));
  const auto after = l_.block_;
  std::vector<BlockId> ends;
  for (std::size_t i = 0; i < group.subroutines.size(); ++i) {  // Each may add more.
    auto& subroutine = group.subroutines[i];
    l_.block_ = subroutine.entry;
    lower_body(subroutine.frame, &subroutine);
    ends.push_back(l_.block_);
  }
  for (std::size_t i = 0; i < ends.size(); ++i) {
    const auto& [frame, entry, link, returns, live_across] = group.subroutines[i];
    l_.block_ = ends[i];
    for (std::size_t site = 0; site + 1 < returns.size(); ++site)
      l_.branch(l_.get(link).equals(site), returns[site]);
    l_.jump(returns.back());
  }
  group_ = outer;

  // Returns open paths that no thread takes, on which a register may seem to keep its value from an earlier
  // call.
  for (const auto block : id_range(first_block, draft.program.blocks.end_id())) {
    for (const auto& [own, value] : draft.contents[block]) {
      if (own.number >= first_register && !draft.contents[start].contains(own))
        draft.contents[start][own] = draft.constant(kUnset, own.bits);
    }
  }
  l_.block_ = after;
}

/// Ends in the block where all its returns have come together.
void Calls::lower_body(Frame& frame, Subroutine* subroutine) {
  const auto& function = *frame.function;
  const auto& addressed = parameter_uses(function).addressed();
  const Instruction boundary{.opcode = "call", .line = frame.call_line};
  auto* const caller = std::exchange(l_.frame_, &frame);
  const auto* const call = std::exchange(l_.instruction_, &boundary);
  auto* const outer = std::exchange(subroutine_, subroutine);

  std::vector<const Variable*> stacked;
  const bool is_recursive = graph_.is_recursive(function);
  if (is_recursive) {
    stacked = addressed;
    for (const auto& scope : function.scopes) {
      for (const auto& [name, variable] : scope.variables) {
        if (variable.space == "local") stacked.push_back(&variable);
      }
    }
  }
  std::optional<Register> top;
  if (!stacked.empty() || std::ranges::any_of(function.instructions, allocates))
    l_.set(*(top = l_.add_register(32)), stack_.top());
  for (const auto* variable : stacked) {
    const auto address = stack_.allocate(*variable);
    l_.set(frame.stack_addresses[variable] = l_.add_register(32), address);
  }
  copy_addressed(function.parameters, true);

  if (is_recursive) {
    std::vector<RegisterUse> uses;
    for (std::size_t index = 0; index < function.instructions.size(); ++index)
      uses.push_back(register_use(index));
    auto& end = uses.emplace_back(RegisterUse{.reads = {subroutine->link}});
    if (top) end.reads.push_back(*top);
    l_.instruction_ = &boundary;
    for (const auto& result : function.results) {
      const auto registers = registers_in({.name = result.name}, 0);
      end.reads.insert(end.reads.end(), registers.begin(), registers.end());
    }
    subroutine->live_across = live_across_calls(uses);
  }
  l_.lower_function(frame);

  l_.block_ = frame.after;
  l_.frame_ = &frame;
  l_.instruction_ = &boundary;
  copy_addressed(function.results, false);
  if (top) stack_.set_top(l_.get(*top));
  l_.frame_ = caller;
  l_.instruction_ = call;
  subroutine_ = outer;
}

void Calls::copy_addressed(const std::vector<Variable>& variables, bool to_memory) {
  for (const auto& variable : variables) {
    if (!parameter_uses(*l_.frame_->function).is_addressed(variable)) continue;
    const auto start = l_.variable_address(variable).resized(32);
    for (const auto& [place, piece] : *l_.pieces_of(*l_.frame_, variable)) {
      const auto [offset, bytes] = place;
      const Site site{.space = Space::Local,
                      .bytes = bytes,
                      .alignment = bytes,
                      .reads = !to_memory,
                      .writes = to_memory};
      if (to_memory) {
        l_.move_local(site, start + offset, l_.get(piece));
      } else {
        l_.set(piece, l_.move_local(site, start + offset));
      }
    }
  }
}

/// Registers and immediates are passed like variables of one piece.
Calls::Parameters Calls::passed(std::span<const Operand> operands, const std::vector<Variable>& formals) {
  Parameters result;
  for (const auto& operand : operands) {
    const auto* variable = operand.kind == Operand::Kind::Name ? l_.find_variable(operand.name) : nullptr;
    if (variable != nullptr && l_.call_parameter(operand.name) != nullptr) {
      if (l_.space_of(operand) != "param")
        l_.unsupported("a call that passes on a parameter whose address is taken");
      result.push_back(l_.pieces_of(*l_.frame_, *variable));
      continue;
    }
    const auto type = formals[result.size()].type;
    if (type.bits < 8 || type.bits > 64) l_.unsupported();
    Register piece;
    if (variable != nullptr && variable->space == "reg" && operand.value == 0) {
      piece = l_.register_for(*variable, operand.name);
    } else {
      l_.set(piece = l_.add_register(type.bits), l_.read(operand, type));
    }
    if (piece.bits < 8) l_.unsupported();
    result.push_back(std::make_shared<CallParameter>(CallParameter{{{0, piece.bits / 8}, piece}}));
  }
  return result;
}

Calls::Parameters Calls::formals(Frame& frame, const std::vector<Variable>& variables) {
  Parameters result;
  for (const auto& variable : variables) {
    if (variable.space == "param") {
      result.push_back(l_.pieces_of(frame, variable));
      continue;
    }
    auto* const current = std::exchange(l_.frame_, &frame);
    const auto piece = l_.register_for(variable, variable.name);
    l_.frame_ = current;
    if (piece.bits < 8) l_.unsupported();
    result.push_back(std::make_shared<CallParameter>(CallParameter{{{0, piece.bits / 8}, piece}}));
  }
  return result;
}

/// All reads come first, as a function may pass its own parameters to itself.
void Calls::copy(const Parameters& from, const Parameters& to) {
  std::vector<std::pair<Register, Term>> moves;
  for (std::size_t i = 0; i < to.size(); ++i) {
    for (const auto& [place, piece] : *to[i])
      moves.emplace_back(piece, load_call_parameter(l_, *from[i], place.first, place.second));
  }
  for (const auto& [piece, value] : moves) l_.set(piece, value);
}

}  // namespace outspan::ptx
