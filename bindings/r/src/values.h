/* The values of outspan/polyglot.h as R's own. */
#pragma once
#include "failures.h"

/* The address in an external pointer with that tag. */
void* address_in(SEXP pointer, const char* tag);
const outspan_object* object_in(SEXP handle);
outspan_object_info info_of(const outspan_object* object);

/* What a lent value points to lasts until the .Call returns. NA is refused. */
outspan_value lend(SEXP value);
/* One element of a vector or a list. */
outspan_value lend_element(SEXP vector, R_xlen_t index);
void refuse_na(SEXP vector);

/* Refuses an integer that a double would change. */
double exact_real(int64_t integer);
/* Converts a result and releases it, even if that fails. */
SEXP take(outspan_value* result);
