#include "device/cpu/jit.hpp"

#include <fmt/format.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "base/posix.hpp"

namespace outspan::cpu {
namespace {

constexpr const char* kFunctionName = "kernel";

/// The IR is already vector code, so the vectorisers and most of -O2 would only cost time.
constexpr const char* kPasses =
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,jump-threading,correlated-"
    "propagation,"
    "simplifycfg,reassociate,loop-mssa(licm),gvn,instcombine<no-verify-fixpoint>,dse,adce,simplifycfg)";

template <class T, class Release>
std::unique_ptr<T, Release> owned(T* object, Release release) {
  return {object, release};
}

std::string taken(char* message) { return owned(message, LLVMDisposeMessage).get(); }

[[noreturn]] void fail(std::string_view reason) {
  throw InternalError(fmt::format("LLVM could not compile a kernel: {}. Please report it.", reason));
}

void check(LLVMErrorRef error) {
  if (error != nullptr) fail(owned(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).get());
}

LLVMTargetMachineRef host_machine() {
  static const bool has_target = LLVMInitializeNativeTarget() == 0 && LLVMInitializeNativeAsmPrinter() == 0;
  const auto triple = taken(LLVMGetDefaultTargetTriple());
  LLVMTargetRef target = nullptr;
  if (!has_target || LLVMGetTargetFromTriple(triple.c_str(), &target, nullptr) != 0)
    fail("it does not know " + triple);
  return LLVMCreateTargetMachine(target, triple.c_str(), processor_name().c_str(),
                                 taken(LLVMGetHostCPUFeatures()).c_str(), LLVMCodeGenLevelDefault,
                                 LLVMRelocPIC, LLVMCodeModelSmall);
}

void optimise(LLVMModuleRef module) {
  char* complaint = nullptr;
  const bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &complaint) != 0;
  if (const auto reason = taken(complaint); is_broken) fail(reason);
  const auto machine = owned(host_machine(), LLVMDisposeTargetMachine);
  LLVMSetModuleDataLayout(module,
                          owned(LLVMCreateTargetDataLayout(machine.get()), LLVMDisposeTargetData).get());
  LLVMSetTarget(module, taken(LLVMGetTargetMachineTriple(machine.get())).c_str());
  const auto options = owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  check(LLVMRunPasses(module, kPasses, machine.get(), options.get()));
  if (environment_variable("OUTSPAN_PRINT_IR")) LLVMDumpModule(module);
}

}  // namespace

MachineCode::MachineCode(const ptx::Program& program, const Specialisation& specialisation) {
  const auto context = owned(LLVMOrcCreateNewThreadSafeContext(), LLVMOrcDisposeThreadSafeContext);
  auto module =
      owned(LLVMModuleCreateWithNameInContext("outspan", LLVMOrcThreadSafeContextGetContext(context.get())),
            LLVMDisposeModule);
  {
    Builder ir(module.get(), taken(LLVMGetHostCPUFeatures()));
    schedule_ = emit_kernel(ir, kFunctionName, program, specialisation);
  }
  optimise(module.get());

  auto* settings = LLVMOrcCreateLLJITBuilder();
  LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
      settings, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(host_machine()));
  LLVMOrcLLJITRef jit = nullptr;
  check(LLVMOrcCreateLLJIT(&jit, settings));
  jit_.reset(jit, [](LLVMOrcLLJITRef old) { LLVMConsumeError(LLVMOrcDisposeLLJIT(old)); });
  check(LLVMOrcLLJITAddLLVMIRModule(jit, LLVMOrcLLJITGetMainJITDylib(jit),
                                    LLVMOrcCreateNewThreadSafeModule(module.release(), context.get())));
  LLVMOrcExecutorAddress address = 0;
  check(LLVMOrcLLJITLookup(jit, &address, kFunctionName));
  function_ = reinterpret_cast<KernelFunction*>(address);  // NOLINT(performance-no-int-to-ptr)
}

std::string processor_name() { return taken(LLVMGetHostCPUName()); }

}  // namespace outspan::cpu
