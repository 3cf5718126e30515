#include "worker/devices.hpp"

#include <fmt/format.h>

#include "base/posix.hpp"
#include "device/cuda/gpus.hpp"

namespace outspan::worker {
namespace {

[[noreturn]] void refuse_cuda(std::string_view trouble) {
  throw ArgumentError(fmt::format(
      "device is 'cuda', but {}. Install NVIDIA's driver and check `nvidia-smi`, or give auto or cpu.",
      trouble));
}

/// Unless the job has hidden them on purpose.
bool slurm_granted_gpus() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && (*visible == '\0' || *visible == '-')) return false;
  return environment_variable("SLURM_JOB_GPUS") || environment_variable("SLURM_STEP_GPUS") ||
         environment_variable("SLURM_GPUS_ON_NODE").value_or("0") != "0";
}

}  // namespace

Devices open_devices(const wire::Hello& settings, std::function<void(const std::string&)> on_loss) {
  const auto& limits = settings.limits;
  Devices devices;
  if (limits.device != DeviceKind::Cpu) {
    auto [gpus, trouble] = cuda::open_gpus(
        {limits.device_bytes, limits.threads, settings.rank, settings.siblings, std::move(on_loss)});
    if (!gpus.empty())
      return {std::move(gpus), trouble.empty() ? "" : trouble + ". The other GPUs are used."};
    if (limits.device == DeviceKind::Cuda) refuse_cuda(trouble);
    if (slurm_granted_gpus()) {
      throw WorkerError(fmt::format(
          "Slurm granted it GPUs, but {}. Check `nvidia-smi` on that node, or give device='cpu'.", trouble));
    }
    devices.notice = fmt::format("kernels run on the CPU, as {}. Give device='cpu' to choose that.", trouble);
  }
  devices.all.push_back(device::open_cpu_device(limits.threads, limits.device_bytes));
  return devices;
}

void require_gpus() {
  if (const auto found = cuda::survey(); !found.has_gpus) refuse_cuda(found.description);
}

}  // namespace outspan::worker
