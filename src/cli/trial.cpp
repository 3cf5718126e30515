#include "cli/trial.hpp"

#include <fmt/format.h>

#include <numeric>
#include <outspan/outspan.hpp>

namespace outspan::cli {

std::string run_trial() {
  constexpr int kCount = 1 << 16;
  const auto context = connect({{"workers", "2"}, {"device_memory", "64KiB"}});
  const auto mirror = context.buildkernel(R"(
    __global__ void mirror(int *out, const int *in, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      out[i] = in[n - 1 - i] + 1;
    })",
                                          "mirror");
  std::vector<int> values(kCount);
  std::iota(values.begin(), values.end(), 0);
  const auto there = context.array(values), back = context.zeros<int>({kCount});
  mirror(kCount / 256, 256)(back, there, kCount);
  mirror(kCount / 256, 256)(there, back, kCount);
  std::iota(values.begin(), values.end(), 2);
  if (there.read<int>() != values)
    throw std::runtime_error("A trial kernel gave a wrong result. Please report it.");
  return fmt::format("{} pieces on two local workers gave the right result", context.counter("pieces"));
}

}  // namespace outspan::cli
