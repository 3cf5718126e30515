#include "device/cpu/jit.hpp"

#include <fmt/format.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "base/posix.hpp"
#include "device/cpu/object_code.hpp"
#include "device/cpu/processor.hpp"

namespace outspan::cpu {
namespace {

constexpr const char* kFunctionName = "kernel";

/// The IR is already vector code, so the vectorisers and most of -O2 would only cost time.
constexpr const char* kPasses =
    "function(sroa),always-inline,"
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

LLVMTargetMachineRef target_machine() {
  static const bool has_target = LLVMInitializeNativeTarget() == 0 && LLVMInitializeNativeAsmPrinter() == 0;
  const auto triple = taken(LLVMGetDefaultTargetTriple());
  LLVMTargetRef target = nullptr;
  if (!has_target || LLVMGetTargetFromTriple(triple.c_str(), &target, nullptr) != 0)
    fail("it does not know " + triple);
  return LLVMCreateTargetMachine(target, triple.c_str(), processor().name.c_str(),
                                 processor().features.c_str(), LLVMCodeGenLevelDefault, LLVMRelocPIC,
                                 LLVMCodeModelSmall);
}

bool prints_ir() { return environment_variable("OUTSPAN_PRINT_IR").has_value(); }

void optimise(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  char* complaint = nullptr;
  const bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &complaint) != 0;
  if (const auto reason = taken(complaint); is_broken) fail(reason);
  LLVMSetModuleDataLayout(module, owned(LLVMCreateTargetDataLayout(machine), LLVMDisposeTargetData).get());
  LLVMSetTarget(module, taken(LLVMGetTargetMachineTriple(machine)).c_str());
  const auto options = owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  check(LLVMRunPasses(module, kPasses, machine, options.get()));
  if (prints_ir()) LLVMDumpModule(module);
}

ObjectCode compile(const ptx::Program& program, const Specialisation& specialisation) {
  const auto context = owned(LLVMContextCreate(), LLVMContextDispose);
  const auto module = owned(LLVMModuleCreateWithNameInContext("outspan", context.get()), LLVMDisposeModule);
  ObjectCode code;
  {
    Builder ir(module.get());
    code.schedule = emit_kernel(ir, kFunctionName, program, specialisation);
    code.imports = ir.imports();
  }
  const auto machine = owned(target_machine(), LLVMDisposeTargetMachine);
  optimise(module.get(), machine.get());
  char* complaint = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module.get(), LLVMObjectFile, &complaint, &buffer) !=
      0)
    fail(taken(complaint));
  const auto object = owned(buffer, LLVMDisposeMemoryBuffer);
  code.file.assign(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
  return code;
}

std::shared_ptr<LLVMOrcOpaqueLLJIT> make_linker() {
  auto* settings = LLVMOrcCreateLLJITBuilder();
  LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
      settings, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(target_machine()));
  LLVMOrcLLJITRef jit = nullptr;
  check(LLVMOrcCreateLLJIT(&jit, settings));
  return {jit, [](LLVMOrcLLJITRef old) { LLVMConsumeError(LLVMOrcDisposeLLJIT(old)); }};
}

KernelFunction* link(LLVMOrcLLJITRef jit, const ObjectCode& code) {
  auto* library = LLVMOrcLLJITGetMainJITDylib(jit);
  std::vector<LLVMOrcCSymbolMapPair> symbols;
  for (const void* import : code.imports) {
    symbols.push_back({LLVMOrcLLJITMangleAndIntern(jit, Builder::import_name(symbols.size()).c_str()),
                       {reinterpret_cast<std::uintptr_t>(import), {LLVMJITSymbolGenericFlagsExported, 0}}});
  }
  if (!symbols.empty())
    check(LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(symbols.data(), symbols.size())));
  check(LLVMOrcLLJITAddObjectFile(
      jit, library, LLVMCreateMemoryBufferWithMemoryRangeCopy(code.file.data(), code.file.size(), "kernel")));
  LLVMOrcExecutorAddress address = 0;
  check(LLVMOrcLLJITLookup(jit, &address, kFunctionName));
  return reinterpret_cast<KernelFunction*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

MachineCode::MachineCode(const ptx::Image& image, const std::string& variant, const ptx::Program& program,
                         const Specialisation& specialisation)
    : jit_(make_linker()) {
  const auto afresh = [&] { return compile(program, specialisation); };
  const auto code = prints_ir() ? afresh() : through_cache(image, variant, program, specialisation, afresh);
  schedule_ = code.schedule;
  function_ = link(jit_.get(), code);
}

}  // namespace outspan::cpu
