#include "elements.h"

#include <R.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { kBetweenInterruptChecks = 1 << 16 };

static int64_t index_at(SEXP positions, R_xlen_t i) {
  if ((i + 1) % kBetweenInterruptChecks == 0) R_CheckUserInterrupt();
  return (int64_t)REAL_ELT(positions, i) - 1;
}

static outspan_value element(const outspan_object* array, SEXP positions, R_xlen_t i) {
  outspan_value result;
  check(outspan_object_get(array, index_at(positions, i), &result));
  return result;
}

static SEXP narrowed(SEXP reals, outspan_element type) {
  if (type > OUTSPAN_INT32) return reals;
  for (R_xlen_t i = 0; i < XLENGTH(reals); ++i) {
    if (REAL_ELT(reals, i) == INT_MIN) return reals;
  }
  return Rf_coerceVector(reals, INTSXP);
}

/* NaN unless it is one number with no class. */
static double plain_number(SEXP value) {
  const int is_number = TYPEOF(value) == REALSXP || TYPEOF(value) == INTSXP;
  return is_number && XLENGTH(value) == 1 && !Rf_isObject(value) ? Rf_asReal(value) : R_NaN;
}

/* From 0, or else -1, which is outside every array. */
static int64_t plain_index(SEXP index) {
  const double position = plain_number(index);
  return position >= 1 && position <= 0x1p53 && position == trunc(position) ? (int64_t)position - 1 : -1;
}

static double real_of(outspan_value number) {
  return number.kind == OUTSPAN_VALUE_REAL ? number.as.real : exact_real(number.as.integer);
}

SEXP try_get(SEXP array, SEXP index) {
  const outspan_object* object = object_in(array);
  outspan_value number;
  if (!outspan_object_try_get(object, plain_index(index), &number)) return R_NilValue;
  SEXP result = narrowed(PROTECT(Rf_ScalarReal(real_of(number))), info_of(object).element);
  UNPROTECT(1);
  return result;
}

SEXP try_set(SEXP array, SEXP index, SEXP value) {
  const outspan_value number = outspan_real(plain_number(value));
  return Rf_ScalarLogical(!isnan(number.as.real) &&
                          outspan_object_try_set(object_in(array), plain_index(index), &number));
}

SEXP get_row(SEXP array, SEXP position) {
  outspan_value row = element(object_in(array), position, 0);
  return take(&row);
}

SEXP get_elements(SEXP array, SEXP positions) {
  const outspan_object* object = object_in(array);
  SEXP reals = PROTECT(Rf_allocVector(REALSXP, XLENGTH(positions)));
  for (R_xlen_t i = 0; i < XLENGTH(reals); ++i) {
    SET_REAL_ELT(reals, i, real_of(element(object, positions, i)));
  }
  SEXP result = narrowed(reals, info_of(object).element);
  UNPROTECT(1);
  return result;
}

SEXP get_digits(SEXP array, SEXP positions) {
  const outspan_object* object = object_in(array);
  if (info_of(object).element != OUTSPAN_INT64) return R_NilValue;
  SEXP texts = PROTECT(Rf_allocVector(STRSXP, XLENGTH(positions)));
  for (R_xlen_t i = 0; i < XLENGTH(texts); ++i) {
    char digits[sizeof "-9223372036854775808"];
    (void)snprintf(digits, sizeof digits, "%" PRId64, element(object, positions, i).as.integer);
    SET_STRING_ELT(texts, i, Rf_mkChar(digits));
  }
  UNPROTECT(1);
  return texts;
}

SEXP set_elements(SEXP array, SEXP positions, SEXP values) {
  const outspan_object* object = object_in(array);
  refuse_na(values);
  for (R_xlen_t i = 0; i < XLENGTH(positions); ++i) {
    const outspan_value value =
        Rf_isVector(values) ? lend_element(values, XLENGTH(values) == 1 ? 0 : i) : lend(values);
    check(outspan_object_set(object, index_at(positions, i), &value));
  }
  return R_NilValue;
}

SEXP copy_out(SEXP array, SEXP capacity, SEXP others) {
  const outspan_object* object = object_in(array);
  const outspan_element type = info_of(object).element;
  const R_xlen_t count = (R_xlen_t)Rf_asReal(capacity);
  SEXP reals = PROTECT(Rf_allocVector(REALSXP, count));
  double* numbers = REAL(reals);
  memset(numbers, 0, count * sizeof *numbers);
  /* The runtime would round a long, so those arrive as they are. */
  outspan_value* arguments = (outspan_value*)R_alloc(1 + XLENGTH(others), sizeof *arguments);
  arguments[0] = outspan_buffer(type == OUTSPAN_INT64 ? type : OUTSPAN_FLOAT64, numbers, count);
  for (R_xlen_t i = 0; i < XLENGTH(others); ++i) arguments[1 + i] = lend_element(others, i);
  outspan_value same;
  check(outspan_object_invoke(object, "copyTo", arguments, 1 + XLENGTH(others), &same));
  outspan_value_release(&same);
  for (R_xlen_t i = 0; type == OUTSPAN_INT64 && i < count; ++i) {
    int64_t integer = 0;
    memcpy(&integer, &numbers[i], sizeof integer);
    numbers[i] = exact_real(integer);
  }
  SEXP result = narrowed(reals, type);
  UNPROTECT(1);
  return result;
}
