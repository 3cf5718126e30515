// Which registers the instructions of a recursive function read and write.
#include "ptx/calls.hpp"

namespace outspan::ptx {
namespace {

/// Whether the first operand, unless it is an address, is what the instruction writes.
bool writes_first_operand(const Instruction& instruction) {
  static const std::set<std::string_view> others{"bar",  "barrier", "bra",          "brx",       "nanosleep",
                                                 "call", "pmevent", "stackrestore", "setmaxnreg"};
  return !others.contains(instruction.opcode);
}

}  // namespace

/// For a parameter in an address, only the pieces that are moved.
std::vector<Register> Calls::registers_in(const Operand& operand, std::uint64_t moved_bytes) {
  std::vector<Register> result;
  for (const auto& item : operand.items) {
    const auto registers = registers_in(item, 0);
    result.insert(result.end(), registers.begin(), registers.end());
  }
  // What follows a dot selects a part of the register.
  const auto name = operand.name.substr(0, operand.name.find('.'));
  const auto* variable = name.empty() ? nullptr : l_.find_variable(name);
  if (variable == nullptr) return result;
  if (const auto stacked = l_.frame_->stack_addresses.find(variable);
      stacked != l_.frame_->stack_addresses.end()) {
    result.push_back(stacked->second);
  } else if (variable->space == "reg") {
    result.push_back(l_.register_for(*variable, name));
  } else if (variable->space == "param") {
    for (const auto& [place, piece] : *l_.pieces_of(*l_.frame_, *variable)) {
      if (moved_bytes == 0 || place.first - operand.value < moved_bytes) result.push_back(piece);
    }
  }
  return result;
}

/// The index after the last instruction stands for the function's end.
RegisterUse Calls::register_use(std::size_t index) {
  const auto& function = *l_.frame_->function;
  const auto& instruction = *(l_.instruction_ = &function.instructions[index]);
  const auto& opcode = instruction.opcode;
  RegisterUse use{.is_call = opcode == "call"};
  const auto [address, bytes] = moved_bytes(instruction);
  for (const auto& operand : instruction.operands) {
    const bool is_written =
        &operand == instruction.operands.data() &&
        (use.is_call                              ? operand.kind == Operand::Kind::List
         : operand.kind == Operand::Kind::Address ? opcode == "st" && l_.space_of(operand) == "param"
                                                  : writes_first_operand(instruction));
    // A guard may leave the old value in place. A call is not made then, so nothing is saved around it.
    if (is_written && instruction.guard && !use.is_call) continue;
    const auto registers = registers_in(operand, &operand == address ? bytes : 0);
    auto& list = is_written ? use.overwrites : use.reads;
    list.insert(list.end(), registers.begin(), registers.end());
    if (is_written && instruction.guard)
      use.reads.insert(use.reads.end(), registers.begin(), registers.end());
  }
  if (instruction.guard) {
    const auto registers = registers_in(*instruction.guard, 0);
    use.reads.insert(use.reads.end(), registers.begin(), registers.end());
  }

  if (opcode == "bra") use.successors.push_back(l_.label_index(l_.operand(0).name));
  if (opcode == "ret") use.successors.push_back(function.instructions.size());
  if (opcode == "brx") {
    for (const auto& scope : function.scopes) {
      for (const auto& [name, target] : scope.labels) use.successors.push_back(target);
    }
  }
  if (instruction.guard || (use.successors.empty() && opcode != "exit")) use.successors.push_back(index + 1);
  return use;
}

}  // namespace outspan::ptx
