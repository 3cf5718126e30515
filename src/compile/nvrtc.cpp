#include "compile/nvrtc.hpp"

#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/posix.hpp"
#include "ptx/module.hpp"

namespace outspan {
namespace {

struct Nvrtc {
  SharedLibrary library{{OUTSPAN_NVRTC_LIBRARY, "libnvrtc.so.13", "libnvrtc.so.12"}};
  OUTSPAN_IMPORT(nvrtcVersion);
  OUTSPAN_IMPORT(nvrtcGetErrorString);
  OUTSPAN_IMPORT(nvrtcCreateProgram);
  OUTSPAN_IMPORT(nvrtcDestroyProgram);
  OUTSPAN_IMPORT(nvrtcAddNameExpression);
  OUTSPAN_IMPORT(nvrtcCompileProgram);
  OUTSPAN_IMPORT(nvrtcGetLoweredName);
  OUTSPAN_IMPORT(nvrtcGetProgramLogSize);
  OUTSPAN_IMPORT(nvrtcGetProgramLog);
  OUTSPAN_IMPORT(nvrtcGetPTXSize);
  OUTSPAN_IMPORT(nvrtcGetPTX);

  /// NVRTC opens a second library by its bare name. That fails where dlopen is wrapped, as by a sanitizer,
  /// unless the library is loaded already.
  Nvrtc() {
    int major = 0, minor = 0;
    nvrtcVersion(&major, &minor);
    const auto builtins =
        library.path().replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
    if (std::filesystem::exists(builtins)) const SharedLibrary loaded({builtins});
  }
};

const Nvrtc& nvrtc() {
  try {
    static const Nvrtc instance;
    return instance;
  } catch (const std::runtime_error& error) {
    throw CompileError(fmt::format(
        "NVRTC, NVIDIA's compiler library, cannot be loaded ({}). Install cuda-nvrtc from conda-forge or "
        "nvidia-cuda-nvrtc with pip, and put its folder on LD_LIBRARY_PATH.",
        error.what()));
  }
}

void check(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return;
  throw CompileError(fmt::format("NVRTC failed with {}. Check the kernel's name and options.",
                                 nvrtc().nvrtcGetErrorString(result)));
}

template <class GetSize, class GetText>
std::string text_of(nvrtcProgram program, GetSize get_size, GetText get_text) {
  std::size_t size = 0;
  check(get_size(program, &size));
  std::string text(size, '\0');
  check(get_text(program, text.data()));
  std::erase(text, '\0');
  return text;
}

std::vector<std::string> options_for(const Source& source) {
  auto options = source.options;
  const auto unless_given = [&](std::string_view brief, std::string_view spelled_out, const char* option) {
    const auto sets_it = [&](const std::string& given) {
      return given.starts_with(brief) || given.starts_with(spelled_out);
    };
    if (std::ranges::none_of(source.options, sets_it)) options.emplace_back(option);
  };
  unless_given("-arch", "--gpu-architecture", "-arch=compute_75");
  // This level keeps counted loops whole, which lets a launch be cut between their trips.
  unless_given("-Ofc", "--Ofast-compile", "-Ofc=min");
  unless_given("-lineinfo", "--generate-line-info", "-lineinfo");
  options.emplace_back("-I" OUTSPAN_CUDA_INCLUDE);
  options.emplace_back("-I" OUTSPAN_CUDA_INCLUDE "/cccl");
  return options;
}

}  // namespace

Compilation compile_to_ptx(const Source& source, const std::vector<std::string>& expressions) {
  const auto& api = nvrtc();
  std::vector<const char*> header_names, header_texts, option_texts;
  for (const auto& [name, text] : source.headers) {
    header_names.push_back(name.c_str());
    header_texts.push_back(text.c_str());
  }
  const auto options = options_for(source);
  std::ranges::transform(options, std::back_inserter(option_texts), &std::string::c_str);

  nvrtcProgram program = nullptr;
  check(api.nvrtcCreateProgram(&program, source.text.c_str(), std::string(ptx::kSourceName).c_str(),
                               static_cast<int>(header_names.size()), header_texts.data(),
                               header_names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(&program,
                                                                               api.nvrtcDestroyProgram);
  for (const auto& expression : expressions) check(api.nvrtcAddNameExpression(program, expression.c_str()));

  const auto status =
      api.nvrtcCompileProgram(program, static_cast<int>(option_texts.size()), option_texts.data());
  Compilation result{.log = text_of(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog)};
  if (status != NVRTC_SUCCESS) {
    if (result.log.empty()) result.log = api.nvrtcGetErrorString(status);
    return result;
  }
  result.ptx = text_of(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
  for (const auto& expression : expressions) {
    const char* symbol = nullptr;
    check(api.nvrtcGetLoweredName(program, expression.c_str(), &symbol));
    result.symbols.emplace_back(symbol);
  }
  return result;
}

std::string describe_nvrtc() {
  int major = 0, minor = 0;
  check(nvrtc().nvrtcVersion(&major, &minor));
  return fmt::format("{}.{} ({})", major, minor, nvrtc().library.path().string());
}

}  // namespace outspan
