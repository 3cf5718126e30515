#include "device/device.hpp"

#include <fmt/format.h>

#include "base/posix.hpp"

namespace outspan::device {

std::vector<BinaryEntry> Device::inspect(const std::string& /*binary*/, const std::string& /*symbol*/) {
  throw InternalError("Only a GPU can read a binary. Please report it.");
}

std::unique_ptr<Device> open_cpu_device(unsigned threads, std::uint64_t pool_bytes) {
  Device* (*create)(unsigned, std::uint64_t) = nullptr;
  try {
    const SharedLibrary plugin({installation_root() / "lib" / "liboutspan_cpu.so"});
    create = plugin.function<Device*(unsigned, std::uint64_t)>("outspan_create_cpu_device");
  } catch (const std::runtime_error& error) {
    throw WorkerError(fmt::format(
        "The CPU device cannot be loaded ({}). Install LLVM 19, and rebuild Outspan.", error.what()));
  }
  return std::unique_ptr<Device>(create(threads, pool_bytes));
}

}  // namespace outspan::device
