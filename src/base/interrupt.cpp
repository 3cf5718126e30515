#include "base/interrupt.hpp"

#include <atomic>

#include "base/error.hpp"

namespace outspan {
namespace {

std::atomic<int (*)()> interrupt_check = nullptr;
thread_local bool ignores_interrupts = false;

}  // namespace

void ignore_interrupts_on_this_thread() { ignores_interrupts = true; }

void set_interrupt_check(int (*check)()) { interrupt_check = check; }

void check_interrupt() {
  auto* check = interrupt_check.load();
  if (check != nullptr && !ignores_interrupts && check() != 0) throw Interrupted("The call was interrupted.");
}

}  // namespace outspan
