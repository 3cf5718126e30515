#include "device/cuda/driver.hpp"

#include <fmt/format.h>

#include <array>

#include "base/text.hpp"

namespace outspan::cuda {
namespace {

std::string describe(CUresult status, std::string_view action, std::string_view log) {
  const char *name = nullptr, *meaning = nullptr;
  driver().cuGetErrorName(status, &name);
  driver().cuGetErrorString(status, &meaning);
  return fmt::format("the CUDA driver cannot {}: {} ({}){}{}", action,
                     meaning != nullptr ? meaning : "unknown error",
                     name != nullptr ? name : std::to_string(status), log.empty() ? "" : "\n", log);
}

}  // namespace

const Driver& driver() {
  static const Driver instance;
  return instance;
}

DriverError::DriverError(CUresult status, std::string_view action, std::string_view log)
    : std::runtime_error(describe(status, action, log)), status_(status) {}

int driver_version() {
  int version = 0;
  check(driver().cuDriverGetVersion(&version), "tell its version");
  return version;
}

CUmodule load_module(const std::string& image) {
  std::array<char, 8192> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers in place of pointers.
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  const auto status =
      driver().cuModuleLoadDataEx(&module, image.c_str(), options.size(), options.data(), values.data());
  if (status != CUDA_SUCCESS) throw DriverError(status, "load the code", trimmed(log.data()));
  return module;
}

CUmodule load_ptx(ptx::Version version, std::string_view text) {
  // CUDA 12.n brought PTX 8.n at most, and 13.n brings 9.n. Some releases brought nothing new.
  const auto own = static_cast<unsigned>(driver_version());
  for (version = std::min(version, {own / 1000 - 4, own % 1000 / 10});; --version.minor) {
    try {
      return load_module(fmt::format(".version {}.{}\n{}", version.major, version.minor, text));
    } catch (const DriverError& error) {
      if (error.status() != CUDA_ERROR_UNSUPPORTED_PTX_VERSION || version.minor == 0) throw;
    }
  }
}

}  // namespace outspan::cuda
