#include "ptx/passes.hpp"
#include "ptx/subnormals.hpp"

namespace outspan::ptx {
namespace {

IdVector<ValueId, std::uint32_t> count_uses(const Program& program) {
  IdVector<ValueId, std::uint32_t> uses(program.values.size());
  for (const auto& value : program.values) {
    for (const auto operand : value.operands) ++uses[operand];
  }
  return uses;
}

/// Adds the negation of `id` to `body`, for the sake of `user`.
ValueId negated(Program& program, ValueId id, const Value& user, std::vector<ValueId>& body) {
  const std::uint64_t top_bit = std::uint64_t{1} << (user.bits - 1);
  const auto sign = program.values.add(
      {.bits = user.bits, .immediate = user.format == Format::Plain ? top_bit : top_bit | 0x8000});
  return body.emplace_back(program.values.add(
      {.op = Op::Xor, .bits = user.bits, .operands = {id, sign}, .block = user.block, .line = user.line}));
}

}  // namespace

void fuse_products(Program& program) {
  const auto uses = count_uses(program);
  for (auto& block : program.blocks) {
    for (const auto id : std::exchange(block.body, {})) {
      auto sum = program[id];
      for (std::size_t side = 0; side < 2 && sum.may_fuse && sum.op != Op::FMul; ++side) {
        auto term = sum.operands[side];
        // With `.ftz` on both, it is the fused result that is flushed.
        if (program[term].op == Op::FFlush && uses[term] == 1 &&
            is_never_subnormal(program, sum.operands[1 - side]))
          term = program[term].operands[0];
        const auto product = program[term];
        if (product.op != Op::FMul || !product.may_fuse || product.block != sum.block ||
            product.format != sum.format || uses[term] > 1)
          continue;
        sum.operands = {product.operands[0], product.operands[1], sum.operands[1 - side]};
        if (auto& subtracted = sum.operands[side == 0 ? 2 : 0]; sum.op == Op::FSub)
          subtracted = negated(program, subtracted, sum, block.body);
        sum.op = Op::FMulAdd;
        sum.may_fuse = false;
        program.values[id] = sum;
      }
      block.body.push_back(id);
    }
  }
}

}  // namespace outspan::ptx
