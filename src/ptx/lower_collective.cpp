// Instructions in which threads meet: barriers, shuffles, votes, matches and reductions.
#include "ptx/fold.hpp"
#include "ptx/lowering.hpp"

namespace outspan::ptx {
namespace {

constexpr ScalarType kU32{'u', 32}, kPredicate{'p', 1};

/// Counts through a word of shared memory. The first barrier waits for readers of an earlier count.
void counting_barrier(Lowering& l) {
  if (l.instruction().operands.size() != 3) l.unsupported("a counting barrier for part of a block");
  const auto word = l.shared_scratch(), vote = l.source(2, kPredicate);
  l.emit(Op::Barrier, 0, {});
  l.access({.space = Space::Shared, .bytes = 4, .writes = true}, {word, l.constant(0, 32)});
  l.emit(Op::Barrier, 0, {});
  l.access({.space = Space::Shared, .bytes = 4, .reads = true, .writes = true},
           {word, (l.has("and") ? ~vote : vote).resized(32)});
  l.emit(Op::Barrier, 0, {});
  const auto count = l.access({.space = Space::Shared, .bytes = 4, .reads = true}, {word});
  l.result(l.has("popc") ? count : l.has("and") ? count.equals(0) : ~count.equals(0));
}

void barrier(Lowering& l) {
  l.allow_only({"sync", "cta", "aligned", "arrive", "warp", "red", "popc", "and", "or"});
  if (l.has("warp")) {
    l.emit(Op::WarpBarrier, 0, {l.source(0, kU32)});
  } else if (l.has("red")) {
    counting_barrier(l);
  } else if (l.instruction().operands.size() == 1 && !l.has("arrive")) {
    l.emit(Op::Barrier, 0, {});
  } else {
    l.emit(Op::Barrier, 0, {l.source(0, kU32), l.source(1, kU32)}, l.has("arrive") ? 1 : 0);
  }
}

/// The lanes that are named to take part. The forms without `.sync` take whichever are there.
Term members(Lowering& l) {
  return l.has("sync") ? l.source(l.instruction().operands.size() - 1, kU32)
                       : l.emit(Op::Ballot, 32, {l.constant(1, 1)});
}

Term ballot(Term predicate, Term members) {
  return predicate.lowering->emit(Op::Ballot, 32, {predicate, members}) & members;
}

/// For a target that is written `value` or `value|flag`.
void write_with_flag(Lowering& l, Term value, Term flag) {
  const auto& targets = l.operand(0).items;
  l.write(targets.empty() ? l.operand(0) : targets[0], value);
  if (targets.size() == 2) l.write(targets[1], flag);
}

void shuffle(Lowering& l) {
  const auto lane = l.special(Special::Lane);
  const auto argument = l.source(2) & 31, control = l.source(3);
  const auto segment = (control >> 8) & 31;
  const auto first = lane & segment, limit = first | (control & 31 & ~segment);
  const auto wanted = l.has("up")     ? lane - argument
                      : l.has("down") ? lane + argument
                      : l.has("bfly") ? lane ^ argument
                                      : first | (argument & ~segment);
  auto in_range = l.has("up") ? ~wanted.apply(Op::LessS, limit) : ~limit.apply(Op::LessS, wanted);
  // Said outright, this lets a broadcast be known to give all lanes one value.
  if (l.has("idx") && l.program().constant(control.id) == 31) in_range = l.constant(1, 1);
  write_with_flag(l, l.emit(Op::Shuffle, 32, {l.source(1), in_range.select(wanted, lane), members(l)}),
                  in_range);
}

void vote(Lowering& l) {
  const auto predicate = l.source(1, kPredicate), voters = members(l);
  const auto ayes = ballot(l.has("all") ? ~predicate : predicate, voters);
  l.result(l.has("ballot") ? ayes
           : l.has("all")  ? ayes.equals(0)
           : l.has("any")  ? ~ayes.equals(0)
                           : ayes.equals(0) | ballot(~predicate, voters).equals(0));
}

Term has_bit(Term value, unsigned bit) { return ~(value & (std::uint64_t{1} << bit)).equals(0); }

/// Each bit of the value rules out the lanes that differ in it.
void match(Lowering& l) {
  const auto value = l.source(1), voters = members(l), present = ballot(l.constant(1, 1), voters);
  auto alike = present;
  for (unsigned bit = 0; bit < value.bits(); ++bit) {
    const auto is_set = has_bit(value, bit), ayes = ballot(is_set, voters);
    alike = alike & is_set.select(ayes, ~ayes);
  }
  const auto all_alike = alike.equals(present);
  write_with_flag(l, l.has("all") ? all_alike.select(present, present.literal(0)) : alike, all_alike);
}

/// From the top bit down, the lanes that are still in the running vote on each bit of the greatest value.
Term greatest(Term value, Term voters) {
  auto result = value.literal(0), is_running = value.lowering->constant(1, 1);
  for (unsigned bit = value.bits(); bit-- > 0;) {
    const auto offers = is_running & has_bit(value, bit), none = ballot(offers, voters).equals(0);
    result = result | ((~none).resized(32) << bit);
    is_running = none.select(is_running, offers);
  }
  return result;
}

void reduce(Lowering& l) {
  l.allow_only({"sync", "add", "min", "max", "and", "or", "xor"});
  if (l.type().is_float()) l.unsupported();
  const auto voters = members(l);
  const std::uint64_t flip = (l.has("min") || l.has("and") ? all_ones(32) : 0) ^
                             (l.type().is_signed() && !l.has("add") ? 1U << 31 : 0);
  const auto value = l.source(1) ^ flip;
  if (l.has("min") || l.has("max")) return l.result(greatest(value, voters) ^ flip);
  auto result = value.literal(0);
  for (unsigned bit = 0; bit < value.bits(); ++bit) {
    const auto count = l.emit(Op::PopCount, 32, {ballot(has_bit(value, bit), voters)});
    result = result + ((l.has("add") ? count : l.has("xor") ? count & 1 : count.apply(Op::MinU, 1)) << bit);
  }
  l.result(result ^ flip);
}

void elect(Lowering& l) {
  const auto present = ballot(l.constant(1, 1), members(l));
  const auto leader = l.emit(Op::PopCount, 32, {~present & (present - 1)});
  write_with_flag(l, leader, leader.equals(l.special(Special::Lane)));
}

}  // namespace

void add_collective_instructions(Lowering::Table& table) {
  table["bar"] = table["barrier"] = barrier;
  table["shfl"] = shuffle;
  table["vote"] = vote;
  table["match"] = match;
  table["redux"] = reduce;
  table["elect"] = elect;
  table["activemask"] = [](Lowering& l) { l.result(l.emit(Op::Ballot, 32, {l.constant(1, 1)})); };
  table["trap"] = table["brkpt"] = [](Lowering& l) { l.emit(Op::Trap, 0, {}); };
  // Its unused value keeps the block from being skipped as empty: a GPU does sleep there.
  table["nanosleep"] = [](Lowering& l) { l.source(0).equals(0); };
}

}  // namespace outspan::ptx
