#include "device/cpu/printing.hpp"

#include "device/cpu/console.hpp"

namespace outspan::cpu {

void emit_print(Builder& ir, Values& values, const GroupContext& context, const ptx::Program& program,
                ptx::ValueId print, Ir mask) {
  const auto& operands = program[print].operands;
  IrType lanes = nullptr;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    auto* operand = ir.resized(values.vector(operands[i]), 64);
    ir.store(operand, ir.offset(context.exchange, i * sizeof(Exchange::first)));
    lanes = LLVMTypeOf(operand);
  }
  ir.store(context.shared, ir.offset(context.exchange, offsetof(Exchange, shared)));
  ir.store(context.local, ir.offset(context.exchange, offsetof(Exchange, local)));
  const bool needs_results = program.used_values()[print];
  ir.call(reinterpret_cast<const void*>(print_lanes), ir.integer_type(32),
          {context.gang, ir.number(needs_results ? 1 : 0, 32), mask, context.exchange});
  if (needs_results) values.set(print, ir.resized(ir.load(lanes, context.exchange), 32));
}

}  // namespace outspan::cpu
