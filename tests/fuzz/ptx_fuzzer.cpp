// Any text is read as sound programs, or refused with a CompileError.
#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "ptx/spans.hpp"

namespace outspan::ptx {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

/// Some of what program.hpp promises to the analysis and the devices.
void check(const Program& program) {
  for (const auto id : program.values.ids()) {
    const auto& value = program[id];
    for (const auto operand : value.operands)
      require(operand < (value.op == Op::Phi ? program.values.end_id() : id));
    if (value.op == Op::Phi)
      require(value.operands.size() == program.blocks[value.block].predecessors.size());
    if (accesses_memory(value.op)) require(program.sites[value.site()].value == id);
  }
  for (const auto id : program.blocks.ids()) {
    for (const auto target : program.blocks[id].successors)
      require(target > id ||
              (program.is_header(target) && program.loops[program.blocks[target].loop].latch == id));
  }
  for (const auto& loop : program.loops)
    require(program.blocks[loop.header].predecessors == std::vector{loop.preheader, loop.latch});
}

void read_kernel(const Module& module, const Function& kernel) {
  std::vector<bool> is_pointer;
  for (const auto& parameter : kernel.parameters) is_pointer.push_back(parameter.type.bits == 64);
  const auto program = build_program(module, kernel.name, is_pointer);
  check(program);
  with_spans(program);
  build_native_program(module, kernel.name, program);
}

}  // namespace
}  // namespace outspan::ptx

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const auto module = outspan::ptx::parse({reinterpret_cast<const char*>(data), size});
    for (const auto& [name, function] : module.functions) {
      if (function.is_kernel) outspan::ptx::read_kernel(module, function);
    }
  } catch (const outspan::CompileError&) {  // NOLINT(bugprone-empty-catch): most inputs end so
  }
  return 0;
}
