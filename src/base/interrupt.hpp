#pragma once
#include <chrono>

namespace outspan {

/// No wait goes longer than this without calling check_interrupt.
inline constexpr std::chrono::milliseconds kInterruptPeriod{50};

/// `check` returns nonzero when the program wants the calling thread to stop waiting. Null removes it.
void set_interrupt_check(int (*check)());

/// For a thread of Outspan's own, on which the program's code must not run.
void ignore_interrupts_on_this_thread();

/// Throws Interrupted if the check says so. It may run any of the program's code, so hold no lock.
void check_interrupt();

}  // namespace outspan
