#include "failures.h"

#include <R_ext/GraphicsEngine.h> /* for R_interrupts_pending */
#include <R_ext/Utils.h>

static _Thread_local int is_thread_of_r;

/* It only looks, as handling the interrupt would jump over the runtime's C++ frames. */
static int is_interrupted(void) { return is_thread_of_r && R_interrupts_pending && !R_interrupts_suspended; }

void init_interrupts(void) {
  is_thread_of_r = 1;
  outspan_set_interrupt_check(is_interrupted);
}

SEXP call_package(const char* function, SEXP first, SEXP second) {
  SEXP package = PROTECT(R_FindNamespace(PROTECT(Rf_mkString("outspan"))));
  SEXP result = Rf_eval(PROTECT(Rf_lang3(Rf_install(function), first, second)), package);
  UNPROTECT(3);
  return result;
}

void fail(outspan_status status, const char* message) {
  static const char* const kinds[] = {
      [OUTSPAN_COMPILE_ERROR] = "compile",   [OUTSPAN_ARGUMENT_ERROR] = "argument",
      [OUTSPAN_KERNEL_ERROR] = "kernel",     [OUTSPAN_CAPACITY_ERROR] = "capacity",
      [OUTSPAN_WORKER_ERROR] = "worker",     [OUTSPAN_INDEX_ERROR] = "index",
      [OUTSPAN_INTERRUPTED] = "interrupted", [OUTSPAN_INTERNAL_ERROR] = "internal"};
  SEXP text = PROTECT(Rf_ScalarString(Rf_mkCharCE(message, CE_UTF8)));
  /* It returns only if a handler resumes, but the call has been given up. */
  if (status == OUTSPAN_INTERRUPTED) R_CheckUserInterrupt();
  call_package("fail", PROTECT(Rf_mkString(kinds[status])), text);
  __builtin_unreachable();
}

void check(outspan_status status) {
  if (status != OUTSPAN_OK) fail(status, outspan_last_error());
}
