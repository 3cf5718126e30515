#pragma once
#include <memory>
#include <string>

#include "device/cpu/runtime.hpp"
#include "device/cpu/scheduler.hpp"

struct LLVMOrcOpaqueLLJIT;

namespace outspan::cpu {

/// A kernel as machine code for this processor. `program` must outlive it.
class MachineCode {
public:
  MachineCode(const ptx::Program& program, const Specialisation& specialisation);

  KernelFunction* function() const { return function_; }
  const Schedule& schedule() const { return schedule_; }

private:
  std::shared_ptr<LLVMOrcOpaqueLLJIT> jit_;
  KernelFunction* function_ = nullptr;
  Schedule schedule_;
};

/// LLVM's name for this processor, such as "znver3".
std::string processor_name();

}  // namespace outspan::cpu
