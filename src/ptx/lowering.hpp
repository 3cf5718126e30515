#pragma once
#include <functional>
#include <memory>
#include <unordered_map>

#include "ptx/call_parameters.hpp"
#include "ptx/draft.hpp"
#include "ptx/traps.hpp"

namespace outspan::ptx {

class Calls;
class Lowering;

inline constexpr std::uint64_t kMostLocalBytes = 512 << 10;

/// A value under construction. The operators append integer operations to the current block.
struct Term {
  Lowering* lowering = nullptr;
  ValueId id = kNoValue;

  unsigned bits() const;
  /// A constant as wide as this value.
  Term literal(std::uint64_t number) const;
  Term apply(Op op, Term other) const;
  Term apply(Op op, std::uint64_t other) const { return apply(op, literal(other)); }
  Term resized(unsigned bits, bool is_signed = false) const;
  /// For a predicate.
  Term select(Term if_true, Term if_false) const;

  Term operator+(auto other) const { return apply(Op::Add, other); }
  Term operator-(auto other) const { return apply(Op::Sub, other); }
  Term operator*(auto other) const { return apply(Op::Mul, other); }
  Term operator&(auto other) const { return apply(Op::And, other); }
  Term operator|(auto other) const { return apply(Op::Or, other); }
  Term operator^(auto other) const { return apply(Op::Xor, other); }
  Term operator<<(auto other) const { return apply(Op::Shl, other); }
  Term operator>>(auto other) const { return apply(Op::ShrU, other); }
  Term operator~() const { return apply(Op::Xor, ~std::uint64_t{0}); }
  Term equals(auto other) const { return apply(Op::Equal, other); }
  Term below(auto other) const { return apply(Op::LessU, other); }
};

/// Turns one kernel into a Draft. It resolves names and follows control flow; the meaning of each
/// instruction is a function in the table that the `add_*_instructions` fill.
class Lowering {
public:
  using Handler = void (*)(Lowering&);
  using Table = std::unordered_map<std::string_view, Handler>;

  Lowering(const Module& module, const Function& kernel, bool adds_natives);
  Draft finish() { return std::move(draft_); }

  // The current instruction.
  const Instruction& instruction() const { return *instruction_; }
  bool has(std::string_view modifier) const { return instruction_->has(modifier); }
  /// The instruction's types in the order written; `from_last` counts back from the last.
  ScalarType type(std::size_t from_last = 0) const;
  std::string_view type_name(std::size_t from_last = 0) const;
  const Operand& operand(std::size_t index) const;
  Term read(const Operand& operand, ScalarType type);
  Term source(std::size_t index, ScalarType type) { return read(operand(index), type); }
  Term source(std::size_t index) { return source(index, type()); }
  void write(const Operand& operand, Term value, bool is_signed = false);
  void result(Term value, bool is_signed = false) { write(operand(0), value, is_signed); }
  /// Whether another instruction of the function names this register.
  bool is_needed(const Operand& target);
  /// Refuses the instruction if it has a modifier that is neither a type nor in the list.
  void allow_only(std::initializer_list<std::string_view> modifiers) const;
  [[noreturn]] void unsupported(const std::string& what = "") const;

  // Building.
  Term emit(Op op, unsigned bits, std::initializer_list<Term> operands, std::uint64_t immediate = 0,
            Format format = Format::Plain);
  Term constant(std::uint64_t number, unsigned bits) { return {this, draft_.constant(number, bits)}; }
  Term special(Special which) { return emit(Op::Special, 32, {}, raw(which)); }
  Term access(Site site, std::initializer_list<Term> operands);
  Term get(Register source) { return {this, draft_.read(block_, source)}; }
  void set(Register target, Term value) { draft_.contents[block_][target] = value.id; }
  Register add_register(unsigned bits) { return draft_.add_register(bits); }
  const Program& program() const { return draft_.program; }
  Register carry() const { return carry_; }
  void trap_if(Term condition, TrapReason reason);

  // Memory.
  /// The address in an operand: 32 bits for shared and local memory, and otherwise 64.
  Term address(const Operand& operand, Space space);
  /// The state space of the variable that an operand names; empty for a register.
  std::string_view space_of(const Operand& operand);
  std::optional<std::uint32_t> kernel_parameter_offset(const std::string& name) const;
  CallParameter* call_parameter(const std::string& name);
  /// A word of shared memory that is Outspan's own.
  Term shared_scratch();
  /// A load or a store of local memory that no instruction asks for. `value` is widened to the site's bytes.
  Term move_local(const Site& site, Term address, std::optional<Term> value = std::nullopt);

private:
  friend class Calls;

  /// One copy of a function.
  struct Frame {
    const Function* function = nullptr;
    BlockId after = kNoBlock;
    std::uint32_t call_line = 0;
    std::map<std::size_t, BlockId> blocks;  // by first instruction
    std::map<std::pair<const Variable*, std::string>, Register> registers;
    std::map<const Variable*, Register> stack_addresses;  // of a recursive function's local variables
    std::map<const Variable*, std::shared_ptr<CallParameter>> parameters;
  };

  void lower_function(Frame& frame);
  void lower_guarded();
  void lower_instruction();
  void lower_with_native(Handler handler);
  std::string transcribe(const Operand& operand, std::vector<Register>* targets, std::size_t first_field,
                         std::vector<ValueId>& sources);
  void lower_indexed_branch();
  void jump(BlockId target);
  /// Goes to `target` where `condition` holds, and continues in a new block elsewhere.
  void branch(Term condition, BlockId target);
  BlockId label(const std::string& name) { return frame_->blocks.at(label_index(name)); }
  std::size_t label_index(const std::string& name) const;
  std::uint32_t line() const;

  const Variable* find_variable(const std::string& name) const;
  Register register_for(const Variable& variable, const std::string& name);
  void number_registers(const std::vector<Operand>& operands);
  const std::shared_ptr<CallParameter>& pieces_of(Frame& frame, const Variable& variable);
  bool is_local(const Variable& variable);
  Term named_value(const std::string& name);
  Term special_register(const std::string& name);
  Term variable_address(const Variable& variable);
  Term shared_address(Term offset);
  std::uint64_t place_constant(const Variable& variable);
  void place_dynamic_shared();

  const Module& module_;
  const Function& kernel_;
  bool adds_natives_;
  Draft draft_;
  Calls* calls_ = nullptr;
  Frame* frame_ = nullptr;
  const Instruction* instruction_ = nullptr;
  BlockId block_ = kNoBlock;
  BlockId two_over_pi_block_ = kNoBlock;
  Register carry_;
  std::map<const Variable*, std::uint64_t> offsets_;  // of shared, local and constant variables
  std::map<const Function*, std::map<std::string_view, int>> mentions_;
  std::vector<ValueId> dynamic_shared_addresses_;
  std::uint64_t dynamic_shared_alignment_ = 1;
};

void add_integer_instructions(Lowering::Table& table);
void add_memory_instructions(Lowering::Table& table);
void add_collective_instructions(Lowering::Table& table);
void add_bit_instructions(Lowering::Table& table);
void add_packed_instructions(Lowering::Table& table);
void add_conversion_instructions(Lowering::Table& table);
/// For instructions whose type is floating point.
void add_float_instructions(Lowering::Table& table);

/// Finishes `setp` and `set`, given the comparison's outcome for each packed element.
void write_comparison(Lowering& lowering, const std::vector<Term>& outcomes);
/// The element `index` of those of `bits` bits that are packed in `whole`.
Term element(Term whole, unsigned index, unsigned bits);
/// The first becomes the lowest bits.
Term packed(const std::vector<Term>& elements);
/// The nearest number that `type` holds, for a signed `value` of more bits than that.
Term clamped(Term value, ScalarType type);
/// The register and the "b0" of a video instruction's `%r1.b0`. The latter is empty for other operands.
std::pair<Operand, std::string> split_selector(const Operand& operand);
/// An instruction that only advises the machine, and is dropped.
bool is_hint(std::string_view opcode);
/// A special register that tells the time or where a thread runs, and which a GPU must read itself.
bool is_device_register(std::string_view name);

}  // namespace outspan::ptx
