#include "ptx/draft.hpp"

#include "base/error.hpp"
#include "ptx/fold.hpp"
#include "ptx/limits.hpp"

namespace outspan::ptx {
namespace {

constexpr std::size_t kMostValues = 4'000'000;

[[noreturn]] void refuse_size() {
  throw CompileError("The kernel is too large once its calls are inlined. Divide it into smaller kernels.");
}

}  // namespace

BlockId Draft::add_block() {
  if (contents.size() >= kMostBlocks) refuse_size();
  contents.emplace_back();
  return program.blocks.add({});
}

void Draft::count_instruction() {
  if (++instruction_count > kMostInstructions) refuse_size();
}

ValueId Draft::append(Value value) {
  if (program.values.size() >= kMostValues) refuse_size();
  if (is_leaf(value.op)) value.block = kNoBlock;
  const auto id = program.values.end_id();
  if (value.block != kNoBlock) {
    auto& block = program.blocks[value.block];
    (value.op == Op::Phi ? block.phis : block.body).push_back(id);
  }
  return program.values.add(std::move(value));
}

ValueId Draft::constant(std::uint64_t number, unsigned bits) {
  return append({.op = Op::Constant, .bits = bits, .immediate = number & all_ones(bits)});
}

ValueId Draft::read(BlockId block, Register source) {
  const auto [entry, is_new] = contents[block].try_emplace(source);
  if (is_new)
    entry->second = append({.op = Op::Phi, .bits = source.bits, .immediate = source.number, .block = block});
  return entry->second;
}

}  // namespace outspan::ptx
