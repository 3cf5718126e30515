#pragma once
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "base/launch.hpp"
#include "ptx/module.hpp"

/// One kernel, with its calls inlined, in SSA form over a few dozen operations. The footprint analysis
/// and the CPU device both read this form, so they cannot disagree on what an instruction means.
namespace outspan::ptx {

enum class ValueId : std::uint32_t {};
enum class BlockId : std::uint32_t {};
enum class LoopId : std::uint32_t {};
enum class SiteId : std::uint32_t {};

inline constexpr auto kNoValue = static_cast<ValueId>(std::numeric_limits<std::uint32_t>::max());
inline constexpr auto kNoBlock = static_cast<BlockId>(std::numeric_limits<std::uint32_t>::max());
inline constexpr auto kNoLoop = static_cast<LoopId>(std::numeric_limits<std::uint32_t>::max());
inline constexpr unsigned kWarpSize = 32;

/// Values are untyped bits. Every operation is defined for all inputs, as on a GPU: integers wrap, a
/// shift by the width or more shifts everything out, and division by zero gives all ones.
// clang-format off
enum class Op : std::uint8_t {
  // Leaves, which belong to no block.
  Constant,   ///< `immediate`
  Parameter,  ///< The kernel's parameter bytes at offset `immediate`.
  Special,    ///< `immediate` is a Special.
  SpaceBase,  ///< The generic address at which the Space `immediate` starts.
  // Pure integer operations.
  Add, Sub, Mul, MulHighS, MulHighU, DivS, DivU, RemS, RemU, MinS, MinU, MaxS, MaxU,
  And, Or, Xor, Shl, ShrS, ShrU, SignExtend, ZeroExtend, Truncate, Equal, LessS, LessU, Select,
  PopCount, LeadingZeros, ReverseBits,
  Placement,  ///< (value): where a thread runs. The CPU device says `value`, and a GPU what it likes.
  // Pure floating-point operations; `immediate` is a Rounding. For FMin and FMax, -0 is less than +0.
  FAdd, FSub, FMul, FDiv, FMulAdd, FSqrt, FMin, FMax, FRoundToInteger, FResize,
  FSaturate,  ///< Clamps to [0, 1]; NaN gives 0.
  FFlush,     ///< Turns a subnormal number into the zero of its sign.
  FromSigned, FromUnsigned, ToSigned, ToUnsigned, Exp2, FlushedExp2, Log2, Sin, Cos, Tanh,
  FCompare,  ///< True when the operands' relation is in the Relation set `immediate`.
  Native,    ///< A pure instruction as it was written; `immediate` is its index in Program::natives.
  Result,    ///< (instruction): its result number `immediate`.
  // The rest depend on where and when they run.
  Phi,         ///< One operand for each predecessor, in order; `immediate` is the register that it stands for.
  Clock,       ///< Nanoseconds.
  Load,        ///< (address); `immediate` is the SiteId, as for the next two.
  Shuffle,     ///< (value, lane to read, the lanes to wait for)
  Ballot,      ///< (predicate[, the lanes to wait for]): one bit for each active lane in which it holds.
  Store,       ///< (address, value)
  Atomic,      ///< (address, value[, replacement]); gives the old value.
  Barrier,     ///< For the whole block, or (number, threads). With `immediate`, a thread only arrives.
  WarpBarrier,  ///< (the lanes to wait for)
  Fence, Trap,
  AssertFailed,  ///< (address of the condition's text)
  /// (address of the format, address of the arguments, whether to write the text): gives what printf does.
  /// `immediate` is its index in Program::prints.
  Print,
  NativeEffect,  ///< Like Native, for any other instruction.
};

enum class Special : std::uint8_t {
  ThreadX, ThreadY, ThreadZ, BlockX, BlockY, BlockZ, BlockSizeX, BlockSizeY, BlockSizeZ,
  GridSizeX, GridSizeY, GridSizeZ, Lane, DynamicSharedBytes, FirstTrip, EndTrip,
  SharedOrigin,  ///< Zero. In a native program, the addresses of shared variables are counted from it.
  SharedStart,   ///< Where they start on the GPU.
};
enum class Rounding : std::uint8_t { Nearest, Zero, Down, Up };
/// How a sum, a product or FResize reads and writes 16 bits. Sums and products of 32 bits work on pairs.
enum class Format : std::uint8_t { Plain, Half, Bfloat };
enum Relation : std::uint8_t { kEqual = 1, kGreater = 2, kLess = 4, kUnordered = 8 };
enum class AtomicOp : std::uint8_t {
  Add, FAdd, MinS, MinU, MaxS, MaxU, And, Or, Xor, Exchange, CompareSwap, Increment, Decrement,
  FlushedFAdd,  ///< Of floats outside shared memory, where a GPU takes subnormals for zero.
  HalfAdd, HalfMin, HalfMax, BfloatAdd, BfloatMin, BfloatMax,  ///< On one number or a pair.
};
// clang-format on

constexpr bool is_leaf(Op op) { return op <= Op::SpaceBase; }
constexpr bool is_pure(Op op) { return op < Op::Phi; }
constexpr bool has_effect(Op op) { return op >= Op::Store; }
constexpr bool accesses_memory(Op op) { return op == Op::Load || op == Op::Store || op == Op::Atomic; }

enum class Space : std::uint8_t {
  Unknown,    ///< A generic address whose origin only the run can tell.
  Shared,     ///< Addressed by a 32-bit offset,
  Local,      ///< and so is this.
  Constant,   ///< The module's data that nothing writes. Its other variables are arguments.
  Parameter,  ///< The kernel's parameters, when indexed at run time.
  Argument,   ///< The array behind one pointer parameter.
};

/// Where a space lies among generic addresses: below every array.
constexpr std::uint64_t space_base(Space space) { return std::uint64_t{raw(space)} << 36; }

struct Value {
  Op op = Op::Constant;
  unsigned bits = 0;  ///< 1 for a predicate, 0 when there is no result.
  std::uint64_t immediate = 0;
  std::vector<ValueId> operands;
  BlockId block = kNoBlock;
  std::uint32_t line = 0;
  bool may_fuse = false;        ///< A floating-point sum or product that names no rounding.
  bool is_approximate = false;  ///< Devices may differ in its last bits.
  Format format = Format::Plain;

  SiteId site() const { return static_cast<SiteId>(immediate); }
};

/// One instruction that touches memory, or one element of a vector that it moves.
struct Site {
  ValueId value = kNoValue;
  Space space = Space::Unknown;
  std::uint32_t parameter = 0;  ///< For Space::Argument.
  std::uint32_t bytes = 0;
  /// A GPU faults unless the address is `lead` more than a multiple of `alignment`, the instruction's width.
  std::uint32_t alignment = 1, lead = 0;
  bool reads = false, writes = false;
  bool is_volatile = false;
  bool is_library_scratch = false;  ///< Local memory that printf or a maths function writes and then reads.
  bool reads_two_over_pi = false;   ///< In the block that names the maths library's table of it.
  bool reads_bank = false;          ///< It can only reach constants and Program::bank_parameters.
  /// The register that it saves on the stack for a recursive call, or restores.
  std::optional<std::uint32_t> saved_register;
  AtomicOp atomic = AtomicOp::Add;
  /// For Space::Unknown, if conditions choose its pointer among known ones: a bit for each of their spaces.
  std::uint8_t choices = 0;
  /// Which of a piece's mappings it uses: its id as build_program left it, whatever is added later.
  std::uint32_t binding = 0;
  bool is_packed = false;  ///< Its mapping may have a Packing.

  bool is_atomic() const { return reads && writes; }
  bool may_touch_arrays() const { return space == Space::Argument || space == Space::Unknown; }
  bool may_touch(Space other) const {
    return space == other || (space == Space::Unknown && (choices == 0 || (choices >> raw(other) & 1) != 0));
  }
};

/// Blocks are numbered so that every edge but a loop's back edge goes forward, and a loop's blocks are
/// adjacent. A block's scope is [itself, scope_end): the blocks that can only run after it, where a
/// loop's header stands for the whole loop to those outside it.
struct Block {
  std::vector<ValueId> phis, body;
  std::vector<BlockId> predecessors;
  /// With a condition, successors are {if true, if false}. A thread that goes to kNoBlock ends.
  ValueId condition = kNoValue;
  std::vector<BlockId> successors;
  LoopId loop = kNoLoop;      ///< The innermost one.
  BlockId parent = kNoBlock;  ///< The block whose scope most closely encloses this one.
  BlockId scope_end = kNoBlock;
  bool forbids_unrolling = false;  ///< The PTX tells the assembler so.
  bool waits = false;              ///< In a native program: it heads a loop that is_waiting in the model.
};

/// The header's predecessors are {preheader, latch}. Each edge that leaves a loop has a block of its own,
/// and values leave the loop only through that block's phis.
struct Loop {
  BlockId preheader = kNoBlock, header = kNoBlock, latch = kNoBlock;
  LoopId parent = kNoLoop;

  bool contains(BlockId block) const { return header <= block && block <= latch; }
  auto blocks() const { return id_range(header, successor(latch)); }
};

/// An instruction that a GPU runs as it was written.
struct NativeInstruction {
  std::string spelling;  ///< "ld.global.v2.f32"
  /// A format string. Its fields are the results, and then the operands of the value; an address comes last.
  std::string operands;
  std::vector<unsigned> result_bits;
  std::vector<SiteId> sites;  ///< Those of its elements, if it touches memory.

  bool names(const std::string& state_space) const {
    return spelling.find("." + state_space) != std::string::npos;
  }
};

/// What one call of printf may read, beyond constants and shared and local memory, and where it finds that.
struct Print {
  /// The pointer for a %s that may not be a literal.
  struct String {
    std::uint32_t offset = 0;  ///< Among the arguments.
    std::uint32_t most_bytes = 0;
  };
  std::uint32_t argument_bytes = 0;  ///< At most.
  bool has_literal_format = false;
  bool follows_any_pointer = false;
  std::vector<String> strings;
  std::vector<std::uint32_t> parameters;  ///< It may read all of their arrays.
};

struct Program {
  IdVector<ValueId, Value> values;
  IdVector<BlockId, Block> blocks;
  IdVector<LoopId, Loop> loops;  ///< Outer loops come before the loops inside them.
  IdVector<SiteId, Site> sites;
  std::vector<NativeInstruction> natives;  ///< Only build_native_program makes any.
  std::vector<Print> prints;

  std::vector<ParameterSlot> parameters;
  std::vector<std::uint32_t> bank_parameters;  ///< Those that point to __constant__ variables.
  std::uint32_t parameter_bytes = 0;
  std::uint32_t shared_bytes = 0;  ///< Static; the dynamic part follows it.
  std::uint32_t local_bytes = 0;
  Bytes constants;
  std::uint64_t alignment = 16;  ///< The strictest of any variable.
  std::uint64_t most_threads = 0;

  const Value& operator[](ValueId id) const { return values[id]; }
  std::optional<std::uint64_t> constant(ValueId id) const {
    return values[id].op == Op::Constant ? std::optional(values[id].immediate) : std::nullopt;
  }
  bool is_header(BlockId block) const {
    return blocks[block].loop != kNoLoop && loops[blocks[block].loop].header == block;
  }
  /// Whether every thread that reaches `later` has passed `earlier`, in this trip of any loop around it.
  bool precedes(BlockId earlier, BlockId later) const {
    return earlier <= later && later < blocks[earlier].scope_end;
  }
  /// Whether every thread that enters the block's parent goes on to the block.
  bool gathers_parent(BlockId id) const;
  bool uses(Op op) const;
  /// Of any space but Argument and Unknown, with this much dynamic shared memory.
  std::uint64_t size_of(Space space, std::uint64_t dynamic_shared_bytes) const;
  /// For each value, whether an operation or a branch reads it.
  IdVector<ValueId, bool> used_values() const;
  /// `roots` and all that they are computed from. The contents of memory end the search.
  IdVector<ValueId, bool> inputs_of(std::vector<ValueId> roots) const;
};

/// Builds the kernel `entry`. `is_pointer` tells which of its parameters are arrays.
/// Throws CompileError, naming the construct and its source line, for what Outspan cannot run.
Program build_program(const Module& module, const std::string& entry, const std::vector<bool>& is_pointer);

/// The same kernel for a GPU, which must not lose what `model`, its build_program, abstracts from: vectors,
/// approximations, cache hints, masks and scopes. Only moves, sums and address conversions remain operations;
/// all else is native. It has the model's blocks, loops and layout, and names the model's sites. The
/// `immediate` of a trap or a failed assertion is its ValueId in the model.
Program build_native_program(const Module& module, const std::string& entry, const Program& model);

}  // namespace outspan::ptx
