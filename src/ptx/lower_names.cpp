// What the names in operands stand for: registers, special registers and variables.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ptx/calls.hpp"
#include "ptx/function_addresses.hpp"
#include "ptx/lowering.hpp"
#include "ptx/variables.hpp"

namespace outspan::ptx {
namespace {

constexpr std::uint64_t kMostShared = 48 << 10, kMostConstant = 256 << 20;

/// Places a variable after the `used` bytes, and returns its offset.
std::uint64_t reserve(std::uint32_t& used, const Variable& variable, std::uint64_t limit,
                      const Lowering& lowering) {
  const auto offset = round_up(used, variable.alignment);
  if (offset + variable.bytes > limit) {
    lowering.unsupported(fmt::format("more than {} KiB of static {} memory", limit >> 10, variable.space));
  }
  used = static_cast<std::uint32_t>(offset + variable.bytes);
  return offset;
}

bool is_clock(std::string_view name) {
  return name.starts_with("%clock") || name.starts_with("%globaltimer");
}

/// The CPU device poses as one multiprocessor with a clock of 1 GHz, on which each block is alone.
Term device_register(Lowering& l, std::string_view name) {
  if (is_clock(name)) return l.emit(Op::Clock, 64, {}) >> (name.ends_with("_hi") ? 32 : 0);
  auto value = l.constant(name == "%nwarpid" ? 32 : name == "%nsmid" ? 1 : 0, 32);
  if (name == "%warpid") {
    const auto row =
        l.special(Special::ThreadZ) * l.special(Special::BlockSizeY) + l.special(Special::ThreadY);
    value = (row * l.special(Special::BlockSizeX) + l.special(Special::ThreadX)).apply(Op::DivU, kWarpSize);
  }
  return l.emit(Op::Placement, 32, {value});
}

}  // namespace

bool is_device_register(std::string_view name) {
  static const std::set<std::string_view> names{
      "%clock",          "%clock_hi", "%clock64", "%globaltimer", "%globaltimer_lo",
      "%globaltimer_hi", "%smid",     "%nsmid",   "%warpid",      "%nwarpid"};
  return names.contains(name);
}

const Variable* Lowering::find_variable(const std::string& name) const {
  if (const auto* own = declaration(*frame_->function, instruction_->scope, name)) return own;
  const auto found = module_.variables.find(name);
  return found == module_.variables.end() ? nullptr : &found->second;
}

Register Lowering::register_for(const Variable& variable, const std::string& name) {
  if (variable.space != "reg" || variable.type.bits == 0 || variable.type.bits > 64) unsupported();
  const auto [entry, is_new] = frame_->registers.try_emplace({&variable, name});
  if (is_new) entry->second = draft_.add_register(variable.type.bits);
  return entry->second;
}

/// Doing this ahead of each instruction gives a register the same number in a native program as in its model.
void Lowering::number_registers(const std::vector<Operand>& operands) {
  for (const auto& operand : operands) {
    number_registers(operand.items);
    const auto* variable = operand.name.empty() ? nullptr : find_variable(operand.name);
    if (variable != nullptr && variable->space == "reg" && variable->type.bits - 1 < 64)
      register_for(*variable, operand.name);
  }
}

Term Lowering::special_register(const std::string& name) {
  static const std::map<std::string_view, Special> triples{{"%tid.", Special::ThreadX},
                                                           {"%ctaid.", Special::BlockX},
                                                           {"%ntid.", Special::BlockSizeX},
                                                           {"%nctaid.", Special::GridSizeX}};
  const auto triple = triples.find(std::string_view(name).substr(0, name.size() - 1));
  if (triple != triples.end() && name.back() >= 'x' && name.back() <= 'z') {
    return special(static_cast<Special>(raw(triple->second) + name.back() - 'x'));
  }
  if (name == "WARP_SZ") return constant(kWarpSize, 32);
  if (name == "%dynamic_smem_size") return special(Special::DynamicSharedBytes);
  if (name == "%total_smem_size") {
    const auto static_bytes = constant(0, 32);
    dynamic_shared_addresses_.push_back(static_bytes.id);
    return static_bytes + special(Special::DynamicSharedBytes);
  }
  if (name == "%gridid") return constant(1, 64);  // A GPU's own would differ from piece to piece.
  if (is_device_register(name)) return device_register(*this, name);
  if (name == "%laneid") return special(Special::Lane);
  if (name.starts_with("%lanemask_")) {
    const auto own = constant(1, 32) << special(Special::Lane);
    if (name.ends_with("eq")) return own;
    const auto lower = name.ends_with("lt") || name.ends_with("ge") ? own - 1 : own | (own - 1);
    return name.ends_with("lt") || name.ends_with("le") ? lower : ~lower;
  }
  if (module_.functions.contains(name)) unsupported("a function pointer");
  unsupported("the register " + name);
}

std::uint64_t Lowering::place_constant(const Variable& variable) {
  if (const auto placed = offsets_.find(&variable); placed != offsets_.end()) return placed->second;
  if (variable.is_extern) unsupported(fmt::format("the variable '{}' of another module", variable.name));
  auto& constants = draft_.program.constants;
  auto used = static_cast<std::uint32_t>(constants.size());
  const auto offset = offsets_[&variable] = reserve(used, variable, kMostConstant, *this);
  constants.resize(used);
  const auto initial = initial_bytes(module_, variable, [&](const Variable& target) {
    return space_base(Space::Constant) + place_constant(target);
  });
  std::ranges::copy(initial, constants.begin() + static_cast<std::ptrdiff_t>(offset));
  return offset;
}

Term Lowering::shared_address(Term offset) {
  return adds_natives_ ? (special(Special::SharedOrigin) + offset.resized(32)).resized(64) : offset;
}

Term Lowering::variable_address(const Variable& variable) {
  auto& program = draft_.program;
  if (variable.parameter) return emit(Op::Parameter, 64, {}, program.parameters[*variable.parameter].offset);
  program.alignment = std::max(program.alignment, variable.alignment);
  if (variable.space == "shared" && variable.is_extern) {
    dynamic_shared_alignment_ = std::max(dynamic_shared_alignment_, variable.alignment);
    const auto placeholder = constant(0, 64);
    dynamic_shared_addresses_.push_back(placeholder.id);
    return shared_address(placeholder);
  }
  if (const auto stacked = frame_->stack_addresses.find(&variable); stacked != frame_->stack_addresses.end())
    return get(stacked->second).resized(64);
  if (variable.space == "shared" || is_local(variable)) {
    // All copies of a function can share its local variables, as only one of them runs at a time.
    const bool is_shared = variable.space == "shared";
    const auto [entry, is_new] = offsets_.try_emplace(&variable);
    if (is_new) {
      entry->second = is_shared ? reserve(program.shared_bytes, variable, kMostShared, *this)
                                : reserve(program.local_bytes, variable, kMostLocalBytes, *this);
    }
    const auto offset = constant(entry->second, 64);
    return is_shared ? shared_address(offset) : offset;
  }
  if (variable.space == "const" || variable.space == "global") {
    if (variable.name.starts_with("__cudart_i2opi")) two_over_pi_block_ = block_;
    return emit(Op::SpaceBase, 64, {}, raw(Space::Constant)) + place_constant(variable);
  }
  const auto offset = kernel_parameter_offset(variable.name);
  if (!offset) unsupported("the address of a call's parameter");
  return emit(Op::SpaceBase, 64, {}, raw(Space::Parameter)) + *offset;
}

void Lowering::place_dynamic_shared() {
  auto& program = draft_.program;
  program.shared_bytes =
      static_cast<std::uint32_t>(round_up(program.shared_bytes, dynamic_shared_alignment_));
  for (const auto id : dynamic_shared_addresses_) program.values[id].immediate = program.shared_bytes;
}

Term Lowering::shared_scratch() {
  static const Variable word{.space = "shared", .bytes = 4, .alignment = 4};
  return variable_address(word).resized(32);
}

Term Lowering::named_value(const std::string& name) {
  const Variable* variable = find_variable(name);
  if (variable == nullptr) return special_register(name);
  return variable->space == "reg" ? get(register_for(*variable, name)) : variable_address(*variable);
}

Term Lowering::read(const Operand& operand, ScalarType type) {
  if (operand.kind == Operand::Kind::List || operand.kind == Operand::Kind::Address) unsupported();
  if (operand.kind != Operand::Kind::Name) {
    return constant(type.bits == 1 ? std::min<std::uint64_t>(operand.value, 1) : operand.bits_as(type),
                    type.bits);
  }
  auto value = named_value(operand.name).resized(type.bits, type.is_signed());
  if (operand.value != 0) value = value + operand.value;
  return operand.negated ? ~value : value;
}

void Lowering::write(const Operand& operand, Term value, bool is_signed) {
  if (operand.name == "_") return;
  const Variable* variable = operand.kind == Operand::Kind::Name ? find_variable(operand.name) : nullptr;
  if (variable == nullptr) unsupported();
  const auto target = register_for(*variable, operand.name);
  set(target, value.resized(target.bits, is_signed));
}

bool Lowering::is_needed(const Operand& target) {
  const auto [entry, is_new] = mentions_.try_emplace(frame_->function);
  if (is_new) {
    for (const auto& instruction : frame_->function->instructions) {
      for (const auto& operand : instruction.operands) {
        ++entry->second[operand.name];
        for (const auto& item : operand.items) ++entry->second[item.name];
      }
    }
  }
  return target.name != "_" && entry->second.at(target.name) > 1;
}

Term Lowering::address(const Operand& operand, Space space) {
  if (operand.kind != Operand::Kind::Address || !operand.items.empty()) unsupported();
  const unsigned bits = space == Space::Shared || space == Space::Local ? 32 : 64;
  if (operand.name.empty()) return constant(operand.value, bits);
  return named_value(operand.name).resized(bits) + operand.value;
}

std::string_view Lowering::space_of(const Operand& operand) {
  const Variable* variable = operand.name.empty() ? nullptr : find_variable(operand.name);
  if (variable != nullptr && is_local(*variable)) return "local";
  return variable == nullptr || variable->space == "reg" ? std::string_view{} : variable->space;
}

bool Lowering::is_local(const Variable& variable) {
  return variable.space == "local" ||
         (variable.space == "param" && calls_->parameter_uses(*frame_->function).is_addressed(variable));
}

std::optional<std::uint32_t> Lowering::kernel_parameter_offset(const std::string& name) const {
  const auto found = std::ranges::find(kernel_.parameters, name, &Variable::name);
  if (frame_->function != &kernel_ || found == kernel_.parameters.end()) return std::nullopt;
  return draft_.program.parameters[static_cast<std::size_t>(found - kernel_.parameters.begin())].offset;
}

CallParameter* Lowering::call_parameter(const std::string& name) {
  const Variable* variable = find_variable(name);
  if (variable == nullptr || variable->space != "param" || kernel_parameter_offset(name)) return nullptr;
  return pieces_of(*frame_, *variable).get();
}

const std::shared_ptr<CallParameter>& Lowering::pieces_of(Frame& frame, const Variable& variable) {
  auto& pieces = frame.parameters[&variable];
  if (!pieces)
    pieces =
        std::make_shared<CallParameter>(calls_->parameter_uses(*frame.function).pieces(variable, draft_));
  return pieces;
}

}  // namespace outspan::ptx
