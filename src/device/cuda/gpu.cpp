#include "device/cuda/gpu.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace outspan::cuda {
namespace {

constexpr std::size_t kMostReserve = 64 << 20;

}  // namespace

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, attribute, device), "describe a GPU");
  return value;
}

unsigned architecture_of(CUdevice device) {
  return 10 * attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

std::string name_of(CUdevice device) {
  std::array<char, 256> model{};
  CUuuid uuid{};
  check(driver().cuDeviceGetName(model.data(), model.size() - 1, device), "name a GPU");
  check(driver().cuDeviceGetUuid(&uuid, device), "name a GPU");
  std::string digits;
  for (std::size_t i = 0; i < sizeof uuid.bytes; ++i) {
    const bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    digits += fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return fmt::format("{} (GPU{})", model.data(), digits);
}

Gpu::Gpu(CUdevice device, LossHandler on_loss) : device_(device), on_loss_(std::move(on_loss)) {
  check(driver().cuDevicePrimaryCtxRetain(&context_, device), "open it");
  enter();
  std::size_t free = 0, total = 0;
  check(driver().cuMemGetInfo(&free, &total), "tell its free memory");
  CUdeviceptr reserve = 0;
  check(driver().cuMemAlloc(&reserve, std::clamp<std::size_t>(free / 64, 1, kMostReserve)),
        "allocate memory");
  reserve_ = reserve;
}

void Gpu::enter() const { check(driver().cuCtxSetCurrent(context_), "enter a context"); }

void Gpu::attempt(const std::function<void()>& work) noexcept {
  try {
    enter();
    work();
  } catch (const std::exception& error) {
    if (!is_lost_.exchange(true)) on_loss_(fmt::format("its GPU {} failed, as {}", device_, error.what()));
  }
}

void Gpu::with_reserve(const std::function<void()>& work) {
  try {
    return work();
  } catch (const DriverError& error) {
    const auto reserve = error.status() == CUDA_ERROR_OUT_OF_MEMORY ? reserve_.exchange(0) : 0;
    if (reserve == 0) throw;
    check(driver().cuMemFree(reserve), "free memory");
  }
  work();
}

}  // namespace outspan::cuda
