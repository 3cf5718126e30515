#pragma once
#include <llvm-c/Core.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace outspan::cpu {

using Ir = LLVMValueRef;
using IrType = LLVMTypeRef;
using IrBlock = LLVMBasicBlockRef;

/// Writes LLVM IR. Every operation takes scalars and vectors alike, and folds constants.
/// It uses LLVM's C interface, which is stable across versions and quick to compile.
class Builder {
public:
  explicit Builder(LLVMModuleRef module);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  // Types. `lanes` is 0 for a scalar.
  IrType integer_type(unsigned bits, unsigned lanes = 0) const;
  IrType float_type(unsigned bits, unsigned lanes = 0) const;
  IrType pointer_type() const { return LLVMPointerTypeInContext(context_, 0); }
  static unsigned lanes_of(Ir value);
  static unsigned bits_of(Ir value);

  // Constants.
  Ir number(std::uint64_t value, unsigned bits, unsigned lanes = 0) const;
  Ir number_like(Ir model, std::uint64_t value) const {
    return number(value, bits_of(model), lanes_of(model));
  }
  static Ir real_like(Ir model, double value);
  Ir numbers(unsigned bits, unsigned lanes, const std::function<std::uint64_t(unsigned)>& of_lane) const;
  /// A symbol that stands for it until the code is linked. Only code that names nothing but the kernel's
  /// Program, and functions and static data of this plug-in, is kept on disk.
  Ir address_of(const void* object);
  const std::vector<const void*>& imports() const { return imports_; }
  static std::string import_name(std::size_t index) { return "import." + std::to_string(index); }

  // Arithmetic.
  Ir apply(LLVMOpcode opcode, Ir a, Ir b) { return LLVMBuildBinOp(builder_, opcode, a, b, ""); }
  Ir apply(LLVMOpcode opcode, Ir a, std::uint64_t b) { return apply(opcode, a, number_like(a, b)); }
  Ir compare(LLVMIntPredicate relation, Ir a, Ir b) { return LLVMBuildICmp(builder_, relation, a, b, ""); }
  Ir compare(LLVMIntPredicate relation, Ir a, std::uint64_t b) {
    return compare(relation, a, number_like(a, b));
  }
  Ir compare(LLVMRealPredicate relation, Ir a, Ir b) { return LLVMBuildFCmp(builder_, relation, a, b, ""); }
  Ir both(Ir a, Ir b);
  Ir negation(Ir a) { return LLVMBuildNot(builder_, a, ""); }
  Ir select(Ir condition, Ir a, Ir b) { return LLVMBuildSelect(builder_, condition, a, b, ""); }
  Ir cast(LLVMOpcode opcode, Ir value, IrType type) {
    return LLVMBuildCast(builder_, opcode, value, type, "");
  }
  Ir resized(Ir value, unsigned bits, bool is_signed = false);
  Ir as_float(Ir value) { return cast(LLVMBitCast, value, float_type(bits_of(value), lanes_of(value))); }
  Ir as_integer(Ir value) { return cast(LLVMBitCast, value, integer_type(bits_of(value), lanes_of(value))); }
  Ir freeze(Ir value) { return LLVMBuildFreeze(builder_, value, ""); }
  /// `types` defaults to the type of the first argument.
  Ir intrinsic(std::string_view name, std::vector<Ir> arguments, std::vector<IrType> types = {});
  Ir call(const void* function, IrType result, std::vector<Ir> arguments);

  // Vectors. A mask is an integer with a bit for each lane: see Mask.
  Ir splat(Ir scalar, unsigned lanes);
  Ir extract(Ir vector, Ir lane) { return LLVMBuildExtractElement(builder_, vector, lane, ""); }
  Ir insert(Ir vector, Ir scalar, unsigned lane);
  Ir permute(Ir vector, unsigned lanes, const std::function<std::uint64_t(unsigned)>& source_lane);
  /// The lanes of `second` are numbered on from those of `first`.
  Ir permute(Ir first, Ir second, unsigned lanes, const std::function<std::uint64_t(unsigned)>& source_lane);
  Ir slice(Ir vector, unsigned first, unsigned lanes) {
    return permute(vector, lanes, [first](unsigned lane) { return first + lane; });
  }
  Ir concatenate(std::vector<Ir> vectors);
  Ir to_mask(Ir predicates);
  Ir from_mask(Ir mask, unsigned lanes);
  /// `mask` is not empty.
  Ir first_lane(Ir mask) { return intrinsic("llvm.cttz", {mask, number(1, 1)}); }

  // Memory. Nothing is assumed to be aligned.
  Ir offset(Ir pointer, Ir bytes);
  Ir offset(Ir pointer, std::uint64_t bytes) { return offset(pointer, number(bytes, 64)); }
  Ir element(Ir array, Ir index, unsigned bits) { return offset(array, apply(LLVMMul, index, bits / 8)); }
  /// Reads at `pointer` + `unit` * `steps`, which are signed, in the `active` lanes. The others get zero.
  Ir gather(Ir pointer, Ir steps, std::uint64_t unit, unsigned bits, Ir active);
  void prefetch(Ir pointer);
  Ir load(IrType type, Ir pointer, bool is_volatile = false);
  void store(Ir value, Ir pointer, bool is_volatile = false);
  Ir load_masked(unsigned bits, Ir pointer, Ir active);
  void store_masked(Ir vector, Ir pointer, Ir active);
  void fence();
  /// Stack space, which becomes a register if its address is never taken.
  Ir variable(IrType type);

  // Control flow.
  /// Starts a function whose parameters point to separate memory, and which returns 32 bits.
  Ir begin_function(const char* name, unsigned pointers);
  /// The same for one that its callers take in. It has `words` parameters of 32 bits after its pointers.
  Ir begin_inline_function(unsigned pointers, unsigned words);
  Ir call_own(Ir function, std::vector<Ir> arguments);
  IrBlock add_block();
  IrBlock current_block() const { return LLVMGetInsertBlock(builder_); }
  /// Continues at the end of `block`, ahead of its branch if it has one.
  void move_to(IrBlock block);
  void jump(IrBlock target) { LLVMBuildBr(builder_, target); }
  void branch(Ir condition, IrBlock if_true, IrBlock if_false, bool is_likely = false);
  using Cases = std::vector<std::pair<std::uint32_t, IrBlock>>;
  void dispatch(Ir index, const Cases& cases, IrBlock otherwise);
  void finish(Ir result) { LLVMBuildRet(builder_, result); }
  /// The result of `usual` if the condition holds and of `rare` if not. Both may give null instead.
  Ir choose(Ir condition, const std::function<Ir()>& usual, const std::function<Ir()>& rare,
            bool is_very_rare = true);
  /// `trip` gives the next state, and whether to go on with it.
  void iterate(Ir first, const std::function<std::pair<Ir, Ir>(Ir)>& trip);
  /// Runs `body` for each index in [0, count); count > 0.
  void repeat(Ir count, const std::function<void(Ir)>& body);
  /// `mask` is not empty.
  void for_each_lane(Ir mask, const std::function<void(Ir)>& body);

private:
  void add_function(const char* name, std::vector<IrType> parameters);
  void mark(unsigned index, std::string_view attribute);

  LLVMModuleRef module_;
  LLVMContextRef context_;
  LLVMBuilderRef builder_;
  Ir function_ = nullptr;
  std::vector<const void*> imports_;
};

}  // namespace outspan::cpu
