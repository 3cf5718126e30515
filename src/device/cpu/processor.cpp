#include "device/cpu/processor.hpp"

#include <fmt/format.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/TargetParser/X86TargetParser.h>  // The C interface aborts on a name that it does not know.

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.hpp"
#include "base/posix.hpp"
#include "base/text.hpp"

namespace outspan::cpu {
namespace {

std::string taken(char* message) {
  return std::unique_ptr<char, void (*)(char*)>(message, LLVMDisposeMessage).get();
}

/// The rest serve operating systems and intrinsics, and virtual machines often hide them.
bool may_serve_kernels(std::string_view feature) {
  constexpr std::array kFamilies{"sse",   "ssse",   "avx",   "evex", "fma", "f16c", "bmi",
                                 "lzcnt", "popcnt", "movbe", "gfni", "xop", "tbm"};
  return std::ranges::any_of(kFamilies, [&](const char* family) { return feature.starts_with(family); });
}

Processor named(const std::string& name, const Processor& host) {
  if (llvm::X86::parseArchX86(name, true) == llvm::X86::CK_None) {
    throw ArgumentError(
        fmt::format("OUTSPAN_CPU is '{}', which LLVM does not know as a 64-bit processor. Give a name such "
                    "as x86-64-v3 or {}, or unset it.",
                    name, host.name));
  }
  llvm::SmallVector<llvm::StringRef> wanted;
  llvm::X86::getFeaturesForCPU(name, wanted);
  std::vector<std::string> features, missing;
  for (const std::string_view feature : wanted) {
    const bool is_missing =
        ("," + host.features + ",").find(fmt::format(",-{},", feature)) != std::string::npos;
    if (is_missing && may_serve_kernels(feature)) missing.emplace_back(feature);
    features.push_back(fmt::format("{}{}", is_missing ? '-' : '+', feature));
  }
  if (!missing.empty()) {
    throw ArgumentError(fmt::format(
        "OUTSPAN_CPU is '{}', but this machine's processor ({}) lacks {}. Name an older one, or unset it.",
        name, host.name, joined(missing)));
  }
  return {name, joined(features, ",")};
}

Processor choose() {
  // LLVM lists the features in no fixed order, and they are part of a key in the disk cache.
  auto features = split_list(taken(LLVMGetHostCPUFeatures()));
  std::ranges::sort(features);
  const Processor host{taken(LLVMGetHostCPUName()), joined(features, ",")};
  const auto name = environment_variable("OUTSPAN_CPU").value_or("native");
  return name == "native" ? host : named(name, host);
}

}  // namespace

bool Processor::has(std::string_view feature) const {
  return (features + ",").find(fmt::format("+{},", feature)) != std::string::npos;
}

const Processor& processor() {
  static const auto chosen = choose();
  return chosen;
}

}  // namespace outspan::cpu
