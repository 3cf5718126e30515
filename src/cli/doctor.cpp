#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/trial.hpp"
#include "cluster/slurm.hpp"
#include "compile/nvrtc.hpp"
#include "device/cuda/gpus.hpp"
#include "files/disk_cache.hpp"
#include "files/spill_file.hpp"
#include "launcher/subprocess.hpp"
#include "window/transport.hpp"
#include "wire/token.hpp"

namespace outspan::cli {
namespace {

std::string describe_machine() {
  return fmt::format("{} cores and {} of memory are usable", usable_cores(), format_bytes(usable_memory()));
}

std::string describe_driver() {
  const auto found = cuda::survey();
  if (found.is_broken)
    throw std::runtime_error(found.description + ". Check `nvidia-smi`, or give device='cpu'.");
  return found.has_gpus ? found.description : "no GPU, so kernels run on the CPU: " + found.description;
}

std::string describe_cpu_device() {
  try {
    return device::open_cpu_device(usable_cores())->info().name;
  } catch (const WorkerError& error) {
    if (!cuda::survey().has_gpus) throw;
    return fmt::format("none, and the GPUs need none. {}", error.what());
  }
}

std::string describe_slurm() {
  const auto job = cluster::Allocation::read();
  const auto srun = launcher::find_program("srun");
  if (!job) return srun ? *srun + ", outside an allocation" : "none found, and none needed";
  if (!srun)
    throw std::runtime_error(job->describe() + ", but `outspan run` finds no srun. Put it on the path.");
  return fmt::format("{}; `outspan run` starts a worker on each with {}", job->describe(), *srun);
}

std::string describe_token() {
  const auto given = environment_variable("OUTSPAN_TOKEN_FILE");
  if (std::error_code ignored; !given && !std::filesystem::exists(wire::Token::default_file(), ignored))
    return wire::Token::default_file().string() + " will be made when a remote worker needs it";
  return wire::Token::read(given).file;
}

}  // namespace

int doctor() {
  const std::vector<std::pair<const char*, std::string (*)()>> checks{
      {"Outspan", [] { return fmt::format("{} ({})", OUTSPAN_VERSION, installation_root().string()); }},
      {"Machine", describe_machine},
      {"NVRTC", describe_nvrtc},
      {"CPU device", describe_cpu_device},
      {"Disk cache", [] { return DiskCache::of_user().describe(); }},
      {"Spill folder",
       [] { return SpillFile(environment_variable("OUTSPAN_SPILL_DIR").value_or("")).describe(); }},
      {"CUDA driver", describe_driver},
      {"UCX", window::describe_ucx},
      {"Slurm", describe_slurm},
      {"Token", describe_token},
      {"Trial run", run_trial}};
  int status = 0;
  for (const auto& [subject, check] : checks) {
    try {
      fmt::print("{:<13}{}\n", subject, check());
    } catch (const std::exception& error) {
      fmt::print("{:<13}PROBLEM: {}\n", subject, error.what());
      status = 1;
    }
  }
  return status;
}

}  // namespace outspan::cli
