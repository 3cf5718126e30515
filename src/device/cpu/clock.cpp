#include <chrono>

#include "device/cpu/runtime.hpp"

namespace outspan::cpu {

std::uint64_t read_clock() {
  return static_cast<std::uint64_t>(
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

}  // namespace outspan::cpu
