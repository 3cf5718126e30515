// Control flow.
#include "ptx/lowering.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "ptx/calls.hpp"
#include "ptx/missing_features.hpp"
#include "ptx/passes.hpp"
#include "ptx/variables.hpp"

namespace outspan::ptx {
namespace {

constexpr ScalarType kPredicate{'p', 1};

Lowering::Handler find_handler(const Instruction& instruction) {
  static const auto tables = [] {
    std::pair<Lowering::Table, Lowering::Table> filled;
    add_integer_instructions(filled.first);
    add_memory_instructions(filled.first);
    add_collective_instructions(filled.first);
    add_bit_instructions(filled.first);
    add_packed_instructions(filled.first);
    add_conversion_instructions(filled.first);
    add_float_instructions(filled.second);
    return filled;
  }();
  const auto& [general, floating] = tables;
  std::optional<ScalarType> last;
  for (const auto& modifier : instruction.modifiers) {
    if (const auto type = scalar_type(modifier)) last = type;
  }
  if (last && last->is_float()) {
    if (const auto found = floating.find(instruction.opcode); found != floating.end()) return found->second;
  }
  const auto found = general.find(instruction.opcode);
  return found == general.end() ? nullptr : found->second;
}

}  // namespace

unsigned Term::bits() const { return lowering->program()[id].bits; }

Term Term::literal(std::uint64_t number) const { return lowering->constant(number, bits()); }

Term Term::apply(Op op, Term other) const {
  if (other.bits() != bits()) lowering->unsupported("operands of different widths");
  const bool compares = op == Op::Equal || op == Op::LessS || op == Op::LessU;
  return lowering->emit(op, compares ? 1 : bits(), {*this, other});
}

Term Term::resized(unsigned new_bits, bool is_signed) const {
  if (new_bits == bits()) return *this;
  const Op widen = is_signed ? Op::SignExtend : Op::ZeroExtend;
  return lowering->emit(new_bits < bits() ? Op::Truncate : widen, new_bits, {*this});
}

Term Term::select(Term if_true, Term if_false) const {
  return lowering->emit(Op::Select, if_true.bits(), {*this, if_true, if_false});
}

Lowering::Lowering(const Module& module, const Function& kernel, bool adds_natives)
    : module_(module),
      kernel_(kernel),
      adds_natives_(adds_natives),
      block_(draft_.add_block()),
      carry_(draft_.add_register(1)) {
  auto& program = draft_.program;
  program.most_threads = kernel.most_threads;
  for (const auto& parameter : kernel.parameters) {
    const auto offset = static_cast<std::uint32_t>(round_up(program.parameter_bytes, parameter.alignment));
    program.parameters.push_back({offset, static_cast<std::uint32_t>(parameter.bytes)});
    program.parameter_bytes = offset + program.parameters.back().bytes;
  }
  program.bank_parameters = bank_parameters(module);
  Frame frame{.function = &kernel};
  Calls calls(*this, kernel);
  calls_ = &calls;
  lower_function(frame);
  calls_ = nullptr;
  calls.finish();
  place_dynamic_shared();
}

std::uint32_t Lowering::line() const {
  return instruction_->line != 0 ? instruction_->line : frame_->call_line;
}

void Lowering::unsupported(const std::string& what) const {
  const auto subject = fmt::format("the instruction '{}'", instruction_->spelling());
  throw CompileError(fmt::format("Line {} uses {}, which Outspan cannot run. Rewrite the line without it.",
                                 line(), what.empty() ? subject : fmt::format("{} ({})", what, subject)));
}

void Lowering::allow_only(std::initializer_list<std::string_view> modifiers) const {
  for (const auto& modifier : instruction_->modifiers) {
    if (!scalar_type(modifier) && std::ranges::find(modifiers, modifier) == modifiers.end()) unsupported();
  }
}

ScalarType Lowering::type(std::size_t from_last) const { return *scalar_type(type_name(from_last)); }

std::string_view Lowering::type_name(std::size_t from_last) const {
  const auto& modifiers = instruction_->modifiers;
  for (auto modifier = modifiers.rbegin(); modifier != modifiers.rend(); ++modifier) {
    const auto found = scalar_type(*modifier);
    if (found && found->bits > 64) unsupported("an atomic or volatile access of 128 bits");
    if (found && from_last-- == 0) return *modifier;
  }
  unsupported();
}

const Operand& Lowering::operand(std::size_t index) const {
  if (index >= instruction_->operands.size()) unsupported("too few operands");
  return instruction_->operands[index];
}

Term Lowering::emit(Op op, unsigned bits, std::initializer_list<Term> operands, std::uint64_t immediate,
                    Format format) {
  Value value{
      .op = op, .bits = bits, .immediate = immediate, .block = block_, .line = line(), .format = format};
  for (const auto& operand : operands) value.operands.push_back(operand.id);
  value.may_fuse = (op == Op::FAdd || op == Op::FSub || op == Op::FMul) && immediate == 0 && !has("rn");
  value.is_approximate = op == Op::FDiv && (has("approx") || has("full"));
  return {this, draft_.append(std::move(value))};
}

Term Lowering::access(Site site, std::initializer_list<Term> operands) {
  site.is_library_scratch = site.space == Space::Local && frame_->function->name.starts_with("__internal_");
  site.reads_two_over_pi = block_ == two_over_pi_block_ && site.space == Space::Unknown && !site.writes;
  const Op op = site.is_atomic() ? Op::Atomic : site.writes ? Op::Store : Op::Load;
  return emit(op, site.reads ? site.bytes * 8 : 0, operands, raw(draft_.program.sites.add(site)));
}

void Lowering::jump(BlockId target) {
  if (target != kNoBlock) draft_.program.blocks[block_].successors = {target};
  block_ = draft_.add_block();
}

void Lowering::branch(Term condition, BlockId target) {
  const auto otherwise = draft_.add_block();
  auto& block = draft_.program.blocks[block_];
  block.condition = condition.id;
  block.successors = {target, otherwise};
  block_ = otherwise;
}

/// The trap leads on, so that it is no way out of the loops around it.
void Lowering::trap_if(Term condition, TrapReason reason) {
  const auto after = draft_.add_block();
  branch(~condition, after);
  emit(Op::Trap, 0, {}, raw(reason));
  jump(after);
  block_ = after;
}

std::size_t Lowering::label_index(const std::string& name) const {
  for (auto scope = instruction_->scope;; scope = frame_->function->scopes[scope].parent) {
    const auto& labels = frame_->function->scopes[scope].labels;
    if (const auto found = labels.find(name); found != labels.end()) return found->second;
    if (scope == 0) unsupported("the unknown label " + name);
  }
}

void Lowering::lower_function(Frame& frame) {
  const auto& instructions = frame.function->instructions;
  for (const auto& scope : frame.function->scopes) {
    for (const auto& [name, index] : scope.labels) {
      if (!frame.blocks.contains(index)) frame.blocks[index] = draft_.add_block();
    }
  }
  for (std::size_t index = 0; index <= instructions.size(); ++index) {
    if (const auto labelled = frame.blocks.find(index); labelled != frame.blocks.end()) {
      jump(labelled->second);
      block_ = labelled->second;
    }
    if (index == instructions.size()) break;
    frame_ = &frame;
    instruction_ = &instructions[index];
    draft_.count_instruction();
    draft_.program.blocks[block_].forbids_unrolling |= instruction_->forbids_unrolling;
    instruction_->guard ? lower_guarded() : lower_instruction();
  }
  jump(frame.after);
  frame_ = nullptr;
}

void Lowering::lower_guarded() {
  const auto guard = read(instruction_->guard.value_or(Operand{}), kPredicate);
  if (instruction_->opcode == "bra") {
    branch(guard, label(operand(0).name));
    return;
  }
  const auto after = draft_.add_block();
  branch(~guard, after);
  lower_instruction();
  jump(after);
  block_ = after;
}

void Lowering::lower_instruction() {
  const auto& opcode = instruction_->opcode;
  if (const auto* feature = missing_feature(*instruction_)) throw CompileError(feature->refusal(line()));
  if (opcode == "bra") {
    jump(label(operand(0).name));
  } else if (opcode == "brx") {
    lower_indexed_branch();
  } else if (opcode == "ret" || opcode == "exit") {
    jump(opcode == "ret" ? frame_->after : kNoBlock);
  } else if (calls_->lower_instruction()) {
    return;
  } else if (const auto handler = find_handler(*instruction_)) {
    number_registers(instruction_->operands);
    adds_natives_ ? lower_with_native(handler) : handler(*this);
  } else {
    unsupported();
  }
}

void Lowering::lower_indexed_branch() {
  for (const auto& scope : frame_->function->scopes) {
    const auto targets = scope.branch_targets.find(operand(1).name);
    if (targets == scope.branch_targets.end()) continue;
    for (std::size_t i = 0; i + 1 < targets->second.size(); ++i) {
      branch(source(0, {'u', 32}).equals(i), label(targets->second[i]));
    }
    jump(label(targets->second.back()));
    return;
  }
  unsupported();
}

Draft lower(const Module& module, const std::string& entry, bool adds_natives) {
  const auto found = module.functions.find(entry);
  if (found == module.functions.end() || !found->second.is_kernel || found->second.scopes.empty()) {
    throw CompileError(
        fmt::format("'{}' is not a kernel. Name a __global__ function that has a body.", entry));
  }
  return Lowering(module, found->second, adds_natives).finish();
}

}  // namespace outspan::ptx
