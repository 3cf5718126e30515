// Keeps instructions as they were written, beside their meaning, and then drops the meaning.
#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "ptx/loops.hpp"
#include "ptx/lowering.hpp"
#include "ptx/passes.hpp"
#include "ptx/prints.hpp"

namespace outspan::ptx {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_plain_integer(const Instruction& instruction) {
  return std::ranges::all_of(instruction.modifiers, [](const std::string& modifier) {
    const auto type = scalar_type(modifier);
    return type ? !type->is_float() : modifier == "lo" || modifier == "wide";
  });
}

/// These concern logical addresses or a loop's counters, which the rewrite must be able to follow.
bool stays_an_operation(const Instruction& instruction) {
  if (std::ranges::any_of(instruction.operands, is_device_register, &Operand::name)) return false;
  if (is_hint(instruction.opcode)) return true;
  if (instruction.opcode == "mov")
    return std::ranges::all_of(instruction.operands, [](const Operand& one) { return one.items.empty(); });
  if (is_one_of(instruction.opcode, {"add", "sub", "cvt"})) return is_plain_integer(instruction);
  return is_one_of(instruction.opcode, {"cvta", "isspacep", "trap", "brkpt"});
}

bool has_targets(const Instruction& instruction) {
  if (is_one_of(instruction.opcode, {"bar", "barrier"})) return instruction.has("red");
  return !is_one_of(instruction.opcode, {"st", "red", "nanosleep", "membar", "fence"});
}

bool stops_thread(Op op) { return op == Op::Trap || op == Op::AssertFailed; }

[[noreturn]] void refuse_mismatch() {
  throw InternalError("A kernel reads differently for the GPU than for the analysis. Please report it.");
}

/// Replaces each instruction's links to its meaning by the ids that the model has for the same things.
void link_to_model(Program& program, const Program& model) {
  const auto agree = [&](const Site& own, const Site& other) {
    return own.bytes == other.bytes && program[own.value].op == model[other.value].op &&
           program[own.value].block == model[other.value].block;
  };
  if (!std::ranges::equal(program.sites, model.sites, agree) || program.blocks.size() != model.blocks.size())
    refuse_mismatch();

  auto stop = model.values.begin();
  for (auto& value : program.values) {
    if (stops_thread(value.op)) {
      stop = std::ranges::find_if(stop, model.values.end(), stops_thread, &Value::op);
      if (stop == model.values.end()) refuse_mismatch();
      value.immediate = static_cast<std::uint64_t>(stop++ - model.values.begin());
    }
    while (value.op == Op::NativeEffect && !value.operands.empty() &&
           accesses_memory(program[value.operands.back()].op)) {
      auto& sites = program.natives[value.immediate].sites;
      sites.insert(sites.begin(), program[value.operands.back()].site());
      value.operands.pop_back();
    }
  }
}

}  // namespace

/// Registers become fields of a format string: `targets`, if it is given, and otherwise `sources`.
std::string Lowering::transcribe(const Operand& operand, std::vector<Register>* targets,
                                 std::size_t first_field, std::vector<ValueId>& sources) {
  switch (operand.kind) {
    case Operand::Kind::Integer: return std::to_string(static_cast<std::int64_t>(operand.value));
    case Operand::Kind::Single: return fmt::format("0f{:08X}", operand.value);
    case Operand::Kind::Double: return fmt::format("0d{:016X}", operand.value);
    case Operand::Kind::Address: return "[]";
    case Operand::Kind::List: {
      std::vector<std::string> items;
      for (const auto& item : operand.items) items.push_back(transcribe(item, targets, first_field, sources));
      return operand.is_pair ? joined(items, "|") : "{{" + joined(items) + "}}";
    }
    case Operand::Kind::Name: break;
  }
  if (operand.name == "_" || operand.name == "WARP_SZ" || is_device_register(operand.name))
    return operand.name;
  if (const auto [whole, selector] = split_selector(operand); !selector.empty())
    return fmt::format("{}.{}", transcribe(whole, targets, first_field, sources), selector);
  if (targets != nullptr) {
    const auto* variable = find_variable(operand.name);
    if (variable == nullptr) unsupported();
    targets->push_back(register_for(*variable, operand.name));
    return fmt::format("{{{}}}", targets->size() - 1);
  }
  const auto value = named_value(operand.name);
  sources.push_back((operand.value == 0 ? value : value + operand.value).id);
  return fmt::format("{}{{{}}}", operand.negated ? "!" : "", first_field + sources.size() - 1);
}

void Lowering::lower_with_native(Handler handler) {
  auto instruction = *instruction_;
  if (stays_an_operation(instruction)) return handler(*this);

  // The sum of a multiply-add may be what advances a counter.
  std::optional<Term> addend;
  if (instruction.opcode == "mad" && is_plain_integer(instruction)) {
    addend = source(3, {type().kind, type().bits * (has("wide") ? 2 : 1)});
    instruction.opcode = "mul";
    instruction.operands.pop_back();
  }
  std::vector<Register> targets;
  std::vector<ValueId> sources;
  std::vector<std::string> operands;
  for (const auto& operand : instruction.operands) {
    const bool is_target = operands.empty() && has_targets(instruction);
    operands.push_back(transcribe(operand, is_target ? &targets : nullptr, targets.size(), sources));
  }

  auto& program = draft_.program;
  const auto first_new = program.values.end_id();
  handler(*this);
  bool is_effect = targets.empty() || has("cc") || is_one_of(instruction.opcode, {"addc", "subc", "madc"});
  std::vector<ValueId> accesses;
  for (const auto id : id_range(first_new, program.values.end_id())) {
    is_effect |= program[id].op > Op::Phi;
    if (accesses_memory(program[id].op)) accesses.push_back(id);
  }
  if (const auto address = std::ranges::find(operands, "[]"); address != operands.end()) {
    if (accesses.empty()) return;  // It moves a parameter, which is a value.
    const auto& first = program[accesses.front()];
    const auto lead = program.sites[first.site()].lead;
    *address = fmt::format("[{{{}}}+{}]", targets.size() + sources.size(), -std::int64_t{lead});
    sources.push_back(first.operands[0]);
    sources.insert(sources.end(), accesses.begin(), accesses.end());
  }

  const Term native{this, draft_.append({.op = is_effect ? Op::NativeEffect : Op::Native,
                                         .immediate = program.natives.size(),
                                         .operands = std::move(sources),
                                         .block = block_})};
  program.natives.push_back({instruction.spelling(), joined(operands)});
  for (std::size_t i = 0; i < targets.size(); ++i) {
    program.natives.back().result_bits.push_back(targets[i].bits);
    const auto result = emit(Op::Result, targets[i].bits, {native}, i);
    set(targets[i], addend ? result + *addend : result);
  }
}

Term Lowering::move_local(const Site& site, Term address, std::optional<Term> value) {
  const unsigned bits = site.bytes * 8;
  const auto add_native = [&](Op op, NativeInstruction instruction, std::initializer_list<Term> operands) {
    const bool has_result = !instruction.result_bits.empty();
    draft_.program.natives.push_back(std::move(instruction));
    const auto native = emit(op, 0, operands, draft_.program.natives.size() - 1);
    return has_result ? emit(Op::Result, bits, {native}) : native;
  };
  if (!value) {
    const auto load = access(site, {address});
    if (!adds_natives_) return load;
    return add_native(Op::NativeEffect, {fmt::format("ld.local.b{}", bits), "{0}, [{1}]", {bits}},
                      {address, load});
  }
  const auto wide = adds_natives_ && value->bits() == 1
                        ? add_native(Op::Native, {"selp.b32", "{0}, 1, 0, {1}", {bits}}, {*value})
                        : value->resized(bits);
  const auto store = access(site, {address, wide});
  if (!adds_natives_) return store;
  return add_native(Op::NativeEffect, {fmt::format("st.local.b{}", bits), "[{1}], {0}"},
                    {wide, address, store});
}

Program build_native_program(const Module& module, const std::string& entry, const Program& model) {
  Draft draft = lower(module, entry, true);
  structure(draft);
  Program program = resolve_registers(std::move(draft));
  simplify(program);
  link_to_model(program, model);
  if (number_prints(program) != model.prints.size()) refuse_mismatch();
  for (const auto& loop : model.loops) program.blocks[loop.header].waits = is_waiting(model, loop);
  for (auto& block : program.blocks) {
    std::erase_if(block.body, [&](ValueId id) {
      const Op op = program[id].op;
      return !is_pure(op) && op != Op::NativeEffect && op != Op::Print && !stops_thread(op);
    });
  }
  simplify(program);
  return program;
}

}  // namespace outspan::ptx
