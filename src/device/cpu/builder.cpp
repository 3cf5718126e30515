#include "device/cpu/builder.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "device/cpu/layout.hpp"

namespace outspan::cpu {
namespace {

IrType widened(IrType scalar, unsigned lanes) { return lanes == 0 ? scalar : LLVMVectorType(scalar, lanes); }

IrType scalar_type(Ir value) {
  auto* type = LLVMTypeOf(value);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

Ir repeated(Ir constant, unsigned lanes) {
  std::vector elements(lanes, constant);
  return lanes == 0 ? constant : LLVMConstVector(elements.data(), lanes);
}

std::optional<bool> known_truth(Ir condition) {
  if (LLVMIsAConstantInt(condition) == nullptr) return std::nullopt;
  return LLVMConstIntGetZExtValue(condition) != 0;
}

}  // namespace

Builder::Builder(LLVMModuleRef module)
    : module_(module),
      context_(LLVMGetModuleContext(module)),
      builder_(LLVMCreateBuilderInContext(context_)) {}

Builder::~Builder() { LLVMDisposeBuilder(builder_); }

IrType Builder::integer_type(unsigned bits, unsigned lanes) const {
  return widened(LLVMIntTypeInContext(context_, bits), lanes);
}

IrType Builder::float_type(unsigned bits, unsigned lanes) const {
  return widened(bits == 32 ? LLVMFloatTypeInContext(context_) : LLVMDoubleTypeInContext(context_), lanes);
}

unsigned Builder::lanes_of(Ir value) {
  return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind ? LLVMGetVectorSize(LLVMTypeOf(value)) : 0;
}

unsigned Builder::bits_of(Ir value) {
  auto* type = scalar_type(value);
  if (LLVMGetTypeKind(type) == LLVMIntegerTypeKind) return LLVMGetIntTypeWidth(type);
  return LLVMGetTypeKind(type) == LLVMFloatTypeKind ? 32 : 64;
}

Ir Builder::number(std::uint64_t value, unsigned bits, unsigned lanes) const {
  if (bits < 64) value &= (std::uint64_t{1} << bits) - 1;
  return repeated(LLVMConstInt(integer_type(bits), value, 0), lanes);
}

Ir Builder::real_like(Ir model, double value) {
  return repeated(LLVMConstReal(scalar_type(model), value), lanes_of(model));
}

Ir Builder::numbers(unsigned bits, unsigned lanes,
                    const std::function<std::uint64_t(unsigned)>& of_lane) const {
  std::vector<Ir> elements(lanes);
  for (unsigned lane = 0; lane < lanes; ++lane) elements[lane] = number(of_lane(lane), bits);
  return LLVMConstVector(elements.data(), lanes);
}

Ir Builder::address_of(const void* object) {
  const auto index = static_cast<std::size_t>(std::ranges::find(imports_, object) - imports_.begin());
  if (index < imports_.size()) return LLVMGetNamedGlobal(module_, import_name(index).c_str());
  imports_.push_back(object);
  return LLVMAddGlobal(module_, LLVMArrayType(integer_type(8), 0), import_name(index).c_str());
}

Ir Builder::both(Ir a, Ir b) {
  if (a == b || known_truth(b) == true) return a;
  return known_truth(a) == true ? b : apply(LLVMAnd, a, b);
}

Ir Builder::resized(Ir value, unsigned bits, bool is_signed) {
  return LLVMBuildIntCast2(builder_, value, integer_type(bits, lanes_of(value)), is_signed ? 1 : 0, "");
}

Ir Builder::intrinsic(std::string_view name, std::vector<Ir> arguments, std::vector<IrType> types) {
  const auto id = LLVMLookupIntrinsicID(name.data(), name.size());
  if (types.empty() && LLVMIntrinsicIsOverloaded(id) != 0) types = {LLVMTypeOf(arguments[0])};
  return call_own(LLVMGetIntrinsicDeclaration(module_, id, types.data(), types.size()), std::move(arguments));
}

Ir Builder::call(const void* function, IrType result, std::vector<Ir> arguments) {
  std::vector<IrType> types(arguments.size());
  std::ranges::transform(arguments, types.begin(), LLVMTypeOf);
  const auto count = static_cast<unsigned>(types.size());
  auto* type =
      LLVMFunctionType(result != nullptr ? result : LLVMVoidTypeInContext(context_), types.data(), count, 0);
  return LLVMBuildCall2(builder_, type, address_of(function), arguments.data(), count, "");
}

Ir Builder::splat(Ir scalar, unsigned lanes) {
  return permute(insert(LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), lanes)), scalar, 0), lanes,
                 [](unsigned) { return 0; });
}

Ir Builder::insert(Ir vector, Ir scalar, unsigned lane) {
  return LLVMBuildInsertElement(builder_, vector, scalar, number(lane, 32), "");
}

Ir Builder::permute(Ir vector, unsigned lanes, const std::function<std::uint64_t(unsigned)>& source_lane) {
  return permute(vector, LLVMGetPoison(LLVMTypeOf(vector)), lanes, source_lane);
}

Ir Builder::permute(Ir first, Ir second, unsigned lanes,
                    const std::function<std::uint64_t(unsigned)>& source_lane) {
  return LLVMBuildShuffleVector(builder_, first, second, numbers(32, lanes, source_lane), "");
}

Ir Builder::concatenate(std::vector<Ir> vectors) {
  for (; vectors.size() > 1; vectors.resize(vectors.size() / 2)) {
    for (std::size_t i = 0; i < vectors.size(); i += 2)
      vectors[i / 2] =
          permute(vectors[i], vectors[i + 1], 2 * lanes_of(vectors[i]), [](unsigned lane) { return lane; });
  }
  return vectors[0];
}

Ir Builder::to_mask(Ir predicates) {
  return resized(cast(LLVMBitCast, predicates, integer_type(lanes_of(predicates))), kMostLanes);
}

Ir Builder::from_mask(Ir mask, unsigned lanes) {
  return cast(LLVMBitCast, resized(mask, lanes), integer_type(1, lanes));
}

Ir Builder::offset(Ir pointer, Ir bytes) {
  bytes = resized(bytes, 64);
  return LLVMBuildGEP2(builder_, integer_type(8), pointer, &bytes, 1, "");
}

Ir Builder::gather(Ir pointer, Ir steps, std::uint64_t unit, unsigned bits, Ir active) {
  // LLVM keeps the steps at 32 bits only in a gather that fits one instruction.
  const unsigned part_lanes = std::min(lanes_of(steps), 512 / bits);
  std::vector<Ir> parts;
  for (unsigned first = 0; first < lanes_of(steps); first += part_lanes) {
    auto* own = slice(steps, first, part_lanes);
    auto* places =
        LLVMBuildGEP2(builder_, integer_type(static_cast<unsigned>(unit * 8)), pointer, &own, 1, "");
    auto* zeros = number(0, bits, part_lanes);
    parts.push_back(intrinsic("llvm.masked.gather",
                              {places, number(1, 32), slice(active, first, part_lanes), zeros},
                              {LLVMTypeOf(zeros), LLVMTypeOf(places)}));
  }
  return concatenate(std::move(parts));
}

void Builder::prefetch(Ir pointer) {
  intrinsic("llvm.prefetch",
            {pointer, number(0, 32), number(2, 32), number(1, 32)});  // to read, from the second level
}

Ir Builder::load(IrType type, Ir pointer, bool is_volatile) {
  auto* instruction = LLVMBuildLoad2(builder_, type, pointer, "");
  LLVMSetAlignment(instruction, 1);
  LLVMSetVolatile(instruction, is_volatile ? 1 : 0);
  return instruction;
}

void Builder::store(Ir value, Ir pointer, bool is_volatile) {
  auto* instruction = LLVMBuildStore(builder_, value, pointer);
  LLVMSetAlignment(instruction, 1);
  LLVMSetVolatile(instruction, is_volatile ? 1 : 0);
}

Ir Builder::load_masked(unsigned bits, Ir pointer, Ir active) {
  auto* zeros = number(0, bits, lanes_of(active));
  return intrinsic("llvm.masked.load", {pointer, number(1, 32), active, zeros},
                   {LLVMTypeOf(zeros), pointer_type()});
}

void Builder::store_masked(Ir vector, Ir pointer, Ir active) {
  intrinsic("llvm.masked.store", {vector, pointer, number(1, 32), active},
            {LLVMTypeOf(vector), pointer_type()});
}

void Builder::fence() { LLVMBuildFence(builder_, LLVMAtomicOrderingSequentiallyConsistent, 0, ""); }

Ir Builder::variable(IrType type) {
  auto* resume = current_block();
  move_to(LLVMGetEntryBasicBlock(function_));
  auto* space = LLVMBuildAlloca(builder_, type, "");
  LLVMSetAlignment(space, 64);
  move_to(resume);
  return space;
}

void Builder::add_function(const char* name, std::vector<IrType> parameters) {
  const auto count = static_cast<unsigned>(parameters.size());
  function_ = LLVMAddFunction(module_, name, LLVMFunctionType(integer_type(32), parameters.data(), count, 0));
  mark(LLVMAttributeFunctionIndex, "nounwind");
  move_to(add_block());
}

void Builder::mark(unsigned index, std::string_view attribute) {
  const auto kind = LLVMGetEnumAttributeKindForName(attribute.data(), attribute.size());
  LLVMAddAttributeAtIndex(function_, index, LLVMCreateEnumAttribute(context_, kind, 0));
}

Ir Builder::begin_function(const char* name, unsigned pointers) {
  add_function(name, std::vector(pointers, pointer_type()));
  for (unsigned i = 1; i <= pointers; ++i) mark(i, "noalias");
  return function_;
}

Ir Builder::begin_inline_function(unsigned pointers, unsigned words) {
  std::vector parameters(pointers, pointer_type());
  parameters.resize(pointers + words, integer_type(32));
  add_function("", std::move(parameters));
  mark(LLVMAttributeFunctionIndex, "alwaysinline");
  LLVMSetLinkage(function_, LLVMPrivateLinkage);
  return function_;
}

Ir Builder::call_own(Ir function, std::vector<Ir> arguments) {
  return LLVMBuildCall2(builder_, LLVMGlobalGetValueType(function), function, arguments.data(),
                        static_cast<unsigned>(arguments.size()), "");
}

IrBlock Builder::add_block() { return LLVMAppendBasicBlockInContext(context_, function_, ""); }

void Builder::move_to(IrBlock block) {
  LLVMPositionBuilder(builder_, block, LLVMGetBasicBlockTerminator(block));
}

void Builder::branch(Ir condition, IrBlock if_true, IrBlock if_false, bool is_likely) {
  auto* instruction = LLVMBuildCondBr(builder_, condition, if_true, if_false);
  if (!is_likely) return;
  constexpr std::string_view kWeights = "branch_weights", kProfile = "prof";
  std::array fields{LLVMMDStringInContext2(context_, kWeights.data(), kWeights.size()),
                    LLVMValueAsMetadata(number(1000, 32)), LLVMValueAsMetadata(number(1, 32))};
  LLVMSetMetadata(
      instruction, LLVMGetMDKindIDInContext(context_, kProfile.data(), kProfile.size()),
      LLVMMetadataAsValue(context_, LLVMMDNodeInContext2(context_, fields.data(), fields.size())));
}

void Builder::dispatch(Ir index, const Cases& cases, IrBlock otherwise) {
  auto* instruction = LLVMBuildSwitch(builder_, index, otherwise, static_cast<unsigned>(cases.size()));
  for (const auto& [value, target] : cases) LLVMAddCase(instruction, number_like(index, value), target);
}

Ir Builder::choose(Ir condition, const std::function<Ir()>& usual, const std::function<Ir()>& rare,
                   bool is_very_rare) {
  if (const auto truth = known_truth(condition)) return *truth ? usual() : rare();
  std::array blocks{add_block(), add_block()};
  std::array<Ir, 2> results{};
  auto* join = add_block();
  branch(condition, blocks[0], blocks[1], is_very_rare);
  for (std::size_t i = 0; i < 2; ++i) {
    move_to(blocks[i]);
    results[i] = i == 0 ? usual() : rare();
    blocks[i] = current_block();
    jump(join);
  }
  move_to(join);
  if (results[0] == nullptr) return nullptr;
  auto* phi = LLVMBuildPhi(builder_, LLVMTypeOf(results[0]), "");
  LLVMAddIncoming(phi, results.data(), blocks.data(), 2);
  return phi;
}

void Builder::repeat(Ir count, const std::function<void(Ir)>& body) {
  if (count == number_like(count, 1)) return body(number_like(count, 0));
  iterate(number_like(count, 0), [&](Ir index) {
    body(index);
    auto* next = apply(LLVMAdd, index, 1);
    return std::pair(next, compare(LLVMIntULT, next, count));
  });
}

void Builder::for_each_lane(Ir mask, const std::function<void(Ir)>& body) {
  iterate(mask, [&](Ir rest) {
    body(first_lane(rest));
    auto* next = apply(LLVMAnd, rest, apply(LLVMSub, rest, 1));
    return std::pair(next, compare(LLVMIntNE, next, 0UL));
  });
}

void Builder::iterate(Ir first, const std::function<std::pair<Ir, Ir>(Ir)>& trip) {
  std::array blocks{current_block(), add_block()};
  auto* head = blocks[1];
  jump(head);
  move_to(head);
  auto* state = LLVMBuildPhi(builder_, LLVMTypeOf(first), "");
  const auto [next, goes_on] = trip(state);
  std::array values{first, next};
  blocks[1] = current_block();
  LLVMAddIncoming(state, values.data(), blocks.data(), 2);
  auto* after = add_block();
  branch(goes_on, head, after);
  move_to(after);
}

}  // namespace outspan::cpu
