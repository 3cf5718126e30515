#pragma once
#include "device/device.hpp"

/// Finds and opens a machine's GPUs. The driver is loaded on first use, and applies CUDA_VISIBLE_DEVICES
/// itself.
namespace outspan::cuda {

struct Request {
  std::uint64_t cap = kUnlimited;  ///< For each pool.
  unsigned threads = 1;
  /// Workers that one program has started divide the machine's GPUs, or share them if there are too few.
  unsigned worker = 0, workers = 1;
  /// Told, once for each GPU, why it can never be used again. Its unfinished commands then never complete.
  std::function<void(const std::string& reason)> on_loss;
};

struct Gpus {
  std::vector<std::unique_ptr<device::Device>> devices;
  /// Why there are none, or why some are left out, as a clause.
  std::string trouble;
};

Gpus open_gpus(const Request& request);

struct Survey {
  std::string description;  ///< The driver and its GPUs; or, as a clause, why there are none.
  bool has_gpus = false;
  bool is_broken = false;         ///< There is a driver, and it does not work.
  std::vector<std::string> gpus;  ///< The name, architecture and memory of each.
};
/// Opens no GPU.
Survey survey();

}  // namespace outspan::cuda
