#pragma once
#include <memory>

#include "device/cpu/processor.hpp"
#include "device/cpu/runtime.hpp"
#include "device/cpu/scheduler.hpp"

struct LLVMOrcOpaqueLLJIT;

namespace outspan::cpu {

/// A kernel as machine code for `processor()`, from the disk cache if it is there.
/// `program` must follow from `image` and `variant` alone, and outlive this.
class MachineCode {
public:
  MachineCode(const ptx::Image& image, const std::string& variant, const ptx::Program& program,
              const Specialisation& specialisation);

  KernelFunction* function() const { return function_; }
  const Schedule& schedule() const { return schedule_; }

private:
  std::shared_ptr<LLVMOrcOpaqueLLJIT> jit_;
  KernelFunction* function_ = nullptr;
  Schedule schedule_;
};

}  // namespace outspan::cpu
