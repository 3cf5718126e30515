// Instructions in which threads meet: barriers, shuffles and votes.
#include "ptx/lowering.hpp"

namespace outspan::ptx {
namespace {

constexpr ScalarType kU32{'u', 32}, kPredicate{'p', 1};

/// Counts through a word of shared memory. The first barrier waits for readers of an earlier count.
void counting_barrier(Lowering& l) {
  if (l.instruction().operands.size() != 3) l.unsupported("a barrier for part of a block");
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
  if (l.has("warp")) {
    l.emit(Op::WarpBarrier, 0, {});
  } else if (l.has("red")) {
    counting_barrier(l);
  } else {
    l.allow_only({"sync", "cta", "aligned"});
    if (l.instruction().operands.size() != 1) l.unsupported("a barrier for part of a block");
    l.emit(Op::Barrier, 0, {});
  }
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
  const auto in_range = l.has("up") ? ~wanted.apply(Op::LessS, limit) : ~limit.apply(Op::LessS, wanted);
  const auto value = l.emit(Op::Shuffle, 32, {l.source(1), in_range.select(wanted, lane)});
  const auto& targets = l.operand(0).items;
  l.write(targets.empty() ? l.operand(0) : targets[0], value);
  if (targets.size() == 2) l.write(targets[1], in_range);
}

Term ballot(Lowering& l, Term predicate, std::size_t members_at) {
  const auto lanes = l.emit(Op::Ballot, 32, {predicate});
  return l.has("sync") ? lanes & l.source(members_at, kU32) : lanes;
}

void vote(Lowering& l) {
  const auto predicate = l.source(1, kPredicate);
  const auto ayes = ballot(l, predicate, 2), noes = ballot(l, ~predicate, 2);
  l.result(l.has("ballot") ? ayes
           : l.has("all")  ? noes.equals(0)
           : l.has("any")  ? ~ayes.equals(0)
                           : ayes.equals(0) | noes.equals(0));
}

}  // namespace

void add_collective_instructions(Lowering::Table& table) {
  table["bar"] = table["barrier"] = barrier;
  table["shfl"] = shuffle;
  table["vote"] = vote;
  table["activemask"] = [](Lowering& l) { l.result(l.emit(Op::Ballot, 32, {l.constant(1, 1)})); };
  table["trap"] = table["brkpt"] = [](Lowering& l) { l.emit(Op::Trap, 0, {}); };
  // Its unused value keeps the block from being skipped as empty: a GPU does sleep there.
  table["nanosleep"] = [](Lowering& l) { l.source(0).equals(0); };
}

}  // namespace outspan::ptx
