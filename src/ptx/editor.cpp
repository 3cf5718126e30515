#include "ptx/editor.hpp"

#include <algorithm>

namespace outspan::ptx {

ValueId Editor::leaf(Op op, std::uint64_t immediate, unsigned bits) {
  return program_.values.add({.op = op, .bits = bits, .immediate = immediate});
}

ValueId Editor::add(BlockId block, Value value) {
  value.block = block;
  auto& list = value.op == Op::Phi ? program_.blocks[block].phis : program_.blocks[block].body;
  return list.emplace_back(program_.values.add(std::move(value)));
}

ValueId Editor::resized(BlockId block, ValueId id, unsigned bits) {
  const unsigned own = program_[id].bits;
  return own == bits ? id : add(block, own < bits ? Op::ZeroExtend : Op::Truncate, bits, {id});
}

void Editor::jump(BlockId from, BlockId to) {
  program_.blocks[from].successors.push_back(to);
  program_.blocks[to].predecessors.push_back(from);
}

void Editor::branch(BlockId from, ValueId condition, BlockId if_true, BlockId if_false) {
  program_.blocks[from].condition = condition;
  jump(from, if_true);
  jump(from, if_false);
}

BlockId Editor::split(BlockId block, std::size_t kept) {
  const auto id = add_block();
  auto &head = program_.blocks[block], &tail = program_.blocks[id];
  tail.body.assign(head.body.begin() + static_cast<std::ptrdiff_t>(kept), head.body.end());
  head.body.resize(kept);
  tail.condition = std::exchange(head.condition, kNoValue);
  tail.successors = std::exchange(head.successors, {});
  for (const auto value : tail.body) program_.values[value].block = id;
  for (const auto to : tail.successors) std::ranges::replace(program_.blocks[to].predecessors, block, id);
  return id;
}

}  // namespace outspan::ptx
