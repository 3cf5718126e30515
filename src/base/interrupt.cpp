#include "base/interrupt.hpp"

#include <atomic>

#include "base/error.hpp"

namespace outspan {
namespace {

std::atomic<int (*)()> interrupt_check = nullptr;

}  // namespace

void set_interrupt_check(int (*check)()) { interrupt_check = check; }

void check_interrupt() {
  auto* check = interrupt_check.load();
  if (check != nullptr && check() != 0) throw Interrupted("The call was interrupted.");
}

}  // namespace outspan
