// Loads by which each lane walks along a row of its own. A cache line of every row is read at once, and
// transposed, so that the following trips each find their vector ready.
#include "device/cpu/memory.hpp"
#include "device/cpu/runtime.hpp"
#include "device/cpu/schedule.hpp"
#include "ptx/fold.hpp"
#include "ptx/loops.hpp"

namespace outspan::cpu {

using namespace ptx;

namespace {

constexpr int kDeepestIndex = 12;
/// In elements. With longer steps a line serves too few trips.
constexpr std::uint64_t kLongestStep = 4;
constexpr std::uint64_t kPrefetchDistance = 4 * kCacheLine;

/// How much the value seems to grow in each trip. It is a guess, which is checked as the kernel runs.
std::optional<std::uint64_t> growth(const Program& program, ValueId id, const Loop& loop, int depth = 0) {
  const auto& value = program[id];
  if (is_invariant(program, id, loop)) return 0;
  if (depth == kDeepestIndex) return std::nullopt;
  if (value.op == Op::Phi && value.block == loop.header) {
    const auto terms = step_of(program, id, loop);
    return terms && terms->size() == 1 && !terms->front().subtracted ? program.constant(terms->front().value)
                                                                     : std::nullopt;
  }
  const bool resizes = value.op == Op::SignExtend || value.op == Op::ZeroExtend || value.op == Op::Truncate;
  if (!resizes && value.op != Op::Add && value.op != Op::Mul && value.op != Op::Shl) return std::nullopt;
  const auto left = growth(program, value.operands[0], loop, depth + 1);
  if (resizes || !left) return left;
  const auto right = value.op == Op::Add ? growth(program, value.operands[1], loop, depth + 1)
                                         : program.constant(value.operands[1]);
  if (!right) return std::nullopt;
  return value.op == Op::Add ? *left + *right : value.op == Op::Mul ? *left * *right : *left << (*right & 63);
}

}  // namespace

/// Null if the access is not of this kind.
Ir Memory::read_ahead(const Access& access) {
  const auto& site = access.site;
  const auto loop = program_.blocks[access.value.block].loop;
  const unsigned lanes = layout_.lanes(), bits = access.value.bits;
  if (site.writes || site.is_volatile || site.space != Space::Argument || site.bytes < 4 || lanes == 1 ||
      loop == kNoLoop)
    return nullptr;
  const auto step = growth(program_, access.index, program_.loops[loop]).value_or(0);
  const auto distance = step * access.scale;
  if (step == 0 || step > kCacheLine || distance % site.bytes != 0 || distance > kLongestStep * site.bytes ||
      pauses_in(program_, program_.loops[loop]))
    return nullptr;

  // What was read ahead is known by its addresses and never changes, so all groups can share these.
  auto* index = values_.vector(access.index);
  auto *tile = ir_.variable(ir_.integer_type(8, lanes * kCacheLine)),
       *starts = ir_.variable(LLVMTypeOf(index));
  auto *loaded = ir_.variable(ir_.integer_type(kMostLanes)), *trip = ir_.variable(ir_.integer_type(64));
  values_.at_entry([&] {
    ir_.store(ir_.number_like(index, 0), starts);
    for (auto* variable : {loaded, trip}) ir_.store(ir_.number(0, 64), variable);
    return nullptr;
  });
  auto* now = ir_.load(ir_.integer_type(64), trip);
  auto* advance = ir_.splat(ir_.resized(ir_.apply(LLVMMul, now, step), Builder::bits_of(index)), lanes);
  auto* as_foreseen =
      ir_.compare(LLVMIntEQ, index, ir_.apply(LLVMAdd, ir_.load(LLVMTypeOf(index), starts), advance));
  auto* ready = ir_.apply(LLVMAnd, ir_.to_mask(as_foreseen), ir_.load(ir_.integer_type(kMostLanes), loaded));
  const auto take = [&](Ir number) {
    ir_.store(ir_.apply(LLVMAdd, number, 1), trip);
    return ir_.load(ir_.integer_type(bits, lanes),
                    ir_.offset(tile, ir_.apply(LLVMMul, number, distance * lanes)));
  };
  const auto refill = [&] {
    const auto reach = reach_of(access);
    auto* steps = ir_.apply(LLVMSub, index, ir_.splat(reach.lowest, lanes));
    auto* room = ir_.intrinsic(
        "llvm.usub.sat", {reach.count, ir_.number(divide_up(kCacheLine - site.bytes, access.scale), 64)});
    auto* is_safe =
        ir_.both(ir_.compare(LLVMIntEQ, lanes_outside(access, steps, room), 0UL),
                 ir_.compare(LLVMIntNE,
                             window_field(access, offsetof(Window, is_read_only), ir_.integer_type(8)), 0UL));
    Places places{reach.first, steps, access.scale, access.mask};
    if (site.is_packed) {
      const auto [packed, outside] = pack(access, places, kCacheLine);
      places = packed;
      is_safe = ir_.both(is_safe, ir_.compare(LLVMIntEQ, outside, 0UL));
    }
    const auto read_lines = [&] {
      auto* first = ir_.extract(places.steps, ir_.first_lane(access.mask));
      places.steps = ir_.select(ir_.from_mask(access.mask, lanes), places.steps, ir_.splat(first, lanes));
      transpose_into(tile, places, bits);
      ir_.store(index, starts);
      ir_.store(access.mask, loaded);
      return take(ir_.number(0, 64));
    };
    return ir_.choose(is_safe, read_lines, [&] { return scattered(access, false); }, false);
  };
  return ir_.choose(
      ir_.both(ir_.compare(LLVMIntULE, now, (kCacheLine - site.bytes) / distance),
               ir_.compare(LLVMIntEQ, ir_.apply(LLVMAnd, ready, access.mask), access.mask)),
      [&] { return take(now); }, refill);
}

/// Reads a line's worth at every lane's place, masked or not.
void Memory::transpose_into(Ir tile, const Places& places, unsigned bits) {
  const unsigned side = kCacheLine * 8 / bits, lanes = layout_.lanes(),
                 step_bits = Builder::bits_of(places.steps);
  ir_.store(places.steps, context_.exchange);
  ir_.repeat(ir_.number(lanes / side, 64), [&](Ir square) {
    std::vector<Ir> lines;
    for (unsigned row = 0; row < side; ++row) {
      auto* lane = ir_.apply(LLVMAdd, ir_.apply(LLVMMul, square, side), row);
      auto* steps = ir_.load(ir_.integer_type(step_bits), ir_.element(context_.exchange, lane, step_bits));
      auto* pointer = ir_.offset(places.first, ir_.apply(LLVMMul, ir_.resized(steps, 64), places.scale));
      ir_.prefetch(ir_.offset(pointer, kPrefetchDistance));
      lines.push_back(ir_.load(ir_.integer_type(bits, side), pointer));
    }
    // Interleaving the upper lines with the lower ones, log2(side) times over, transposes them.
    for (unsigned round = 1; round < side; round *= 2) {
      const auto before = lines;
      for (unsigned row = 0; row < side; ++row) {
        lines[row] = ir_.permute(before[row / 2], before[row / 2 + side / 2], side,
                                 [&](unsigned at) { return at % 2 * side + row % 2 * side / 2 + at / 2; });
      }
    }
    for (unsigned row = 0; row < side; ++row)
      ir_.store(lines[row], ir_.offset(ir_.offset(tile, ir_.apply(LLVMMul, square, kCacheLine)),
                                       std::uint64_t{row} * lanes * bits / 8));
  });
}

}  // namespace outspan::cpu
