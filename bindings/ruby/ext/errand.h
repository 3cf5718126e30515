/* Calls of the C API that may wait. */
#pragma once
#include <outspan/polyglot.h>
#include <ruby.h>

void init_errands(void);

/* Raises the exception that stands for a status. */
NORETURN(void fail(outspan_status status, const char* message));
/* Raises this thread's latest failure, unless the status is OUTSPAN_OK. */
void check(outspan_status status);

/* Runs `work`, which must not use Ruby, while other Ruby threads and signal handlers run. Whatever ends the
 * wait, such as Ctrl-C, Timeout or Thread#kill, goes on only after `work` has returned. Raises its failure.
 */
void run_errand(outspan_status (*work)(void*), void* input);
