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
  /// `features` are the processor's, as LLVM lists them: "+avx2,-avx512f".
  Builder(LLVMModuleRef module, std::string features);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  bool has_feature(std::string_view name) const;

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
  Ir concatenate(std::vector<Ir> vectors);
  Ir to_mask(Ir predicates);
  Ir from_mask(Ir mask, unsigned lanes);

  // Memory. Nothing is assumed to be aligned.
  Ir offset(Ir pointer, Ir bytes);
  Ir offset(Ir pointer, std::uint64_t bytes) { return offset(pointer, number(bytes, 64)); }
  Ir load(IrType type, Ir pointer, bool is_volatile = false);
  void store(Ir value, Ir pointer, bool is_volatile = false);
  void fence();
  /// Stack space, which becomes a register if its address is never taken.
  Ir variable(IrType type);

  // Control flow.
  /// Starts a function whose parameters point to separate memory, and which returns 32 bits.
  Ir begin_function(const char* name, unsigned pointers);
  IrBlock add_block();
  IrBlock current_block() const { return LLVMGetInsertBlock(builder_); }
  /// Continues at the end of `block`, ahead of its branch if it has one.
  void move_to(IrBlock block);
  void jump(IrBlock target) { LLVMBuildBr(builder_, target); }
  void branch(Ir condition, IrBlock if_true, IrBlock if_false, bool is_likely = false);
  void dispatch(Ir index, const std::vector<IrBlock>& targets);
  void finish(std::uint32_t result) { LLVMBuildRet(builder_, number(result, 32)); }
  /// The result of `usual` if the condition holds and of `rare` if not. Both may give null instead.
  Ir choose(Ir condition, const std::function<Ir()>& usual, const std::function<Ir()>& rare);
  /// Runs `body` for each index in [0, count); count > 0.
  void repeat(Ir count, const std::function<void(Ir)>& body);

private:
  std::string features_;
  LLVMModuleRef module_;
  LLVMContextRef context_;
  LLVMBuilderRef builder_;
  Ir function_ = nullptr;
  std::vector<const void*> imports_;
};

}  // namespace outspan::cpu
