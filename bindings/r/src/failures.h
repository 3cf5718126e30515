/* Failures and interrupts as R's conditions. These functions jump, so no caller may own anything unguarded.
 */
#pragma once
#include <Rinternals.h>
#include <outspan/polyglot.h>

void init_interrupts(void);

/* Calls a function of the package. */
SEXP call_package(const char* function, SEXP first, SEXP second);

__attribute__((noreturn)) void fail(outspan_status status, const char* message);
/* Signals the latest failure, unless the status is OUTSPAN_OK. */
void check(outspan_status status);
