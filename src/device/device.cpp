#include "device/device.hpp"

#include <fmt/format.h>

#include "base/posix.hpp"

namespace outspan::device {

std::unique_ptr<Device> open_cpu_device(unsigned threads) {
  Device* (*create)(unsigned) = nullptr;
  try {
    const SharedLibrary plugin({installation_root() / "lib" / "liboutspan_cpu.so"});
    create = plugin.function<Device*(unsigned)>("outspan_create_cpu_device");
  } catch (const std::runtime_error& error) {
    throw WorkerError(fmt::format(
        "The CPU device cannot be loaded ({}). Install LLVM 19, and rebuild Outspan.", error.what()));
  }
  return std::unique_ptr<Device>(create(threads));
}

}  // namespace outspan::device
