#include "values.h"

#include <R.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

/* The arguments of a call are one more list around the deepest. */
enum { kDeepestList = 33 };
static const int64_t kLargestExact = INT64_C(1) << 53;

void* address_in(SEXP pointer, const char* tag) {
  if (TYPEOF(pointer) != EXTPTRSXP || R_ExternalPtrTag(pointer) != Rf_install(tag))
    fail(OUTSPAN_ARGUMENT_ERROR, "The object was not made by Outspan. Take one from eval.polyglot.");
  if (R_ExternalPtrAddr(pointer) == NULL)
    fail(OUTSPAN_ARGUMENT_ERROR, "An object of Outspan's cannot be saved or sent. Make it in this process.");
  return R_ExternalPtrAddr(pointer);
}

const outspan_object* object_in(SEXP handle) {
  return address_in(Rf_isFunction(handle) ? Rf_getAttrib(handle, Rf_install("handle")) : handle,
                    "outspan_object");
}

outspan_object_info info_of(const outspan_object* object) {
  outspan_object_info info;
  check(outspan_object_describe(object, &info));
  return info;
}

/* From R */

static int is_na(SEXP vector, R_xlen_t index) {
  switch (TYPEOF(vector)) {
    case LGLSXP: return LOGICAL_ELT(vector, index) == NA_LOGICAL;
    case INTSXP: return INTEGER_ELT(vector, index) == NA_INTEGER;
    case REALSXP: return R_IsNA(REAL_ELT(vector, index));
    case STRSXP: return STRING_ELT(vector, index) == NA_STRING;
    default: return 0;
  }
}

void refuse_na(SEXP vector) {
  const R_xlen_t count = Rf_isVectorAtomic(vector) ? XLENGTH(vector) : 0;
  for (R_xlen_t i = 0; i < count; ++i) {
    if (is_na(vector, i))
      fail(OUTSPAN_ARGUMENT_ERROR, "A device has no NA. Replace it with a number, or with NaN for reals.");
  }
}

static outspan_value lend_at(SEXP value, int depth);

/* The numbers in a factor, a date or an integer64 are not what they stand for. */
static int is_plain(SEXP value) { return !Rf_isObject(value) || Rf_inherits(value, "outspan_address"); }

static outspan_value element_at(SEXP vector, R_xlen_t index, int depth) {
  switch (is_plain(vector) ? TYPEOF(vector) : NILSXP) {
    case LGLSXP: return outspan_boolean(LOGICAL_ELT(vector, index));
    case INTSXP: return outspan_integer(INTEGER_ELT(vector, index));
    case REALSXP: return outspan_real(REAL_ELT(vector, index));
    case RAWSXP: return outspan_integer(RAW_ELT(vector, index));
    case STRSXP: return outspan_text(Rf_translateCharUTF8(STRING_ELT(vector, index)));
    case VECSXP: return lend_at(VECTOR_ELT(vector, index), depth + 1);
    default: return outspan_value_of_kind(OUTSPAN_VALUE_FOREIGN, 0);
  }
}

static outspan_value read_only(outspan_element element, const void* data, R_xlen_t count) {
  outspan_value buffer = outspan_buffer(element, (void*)data, count);
  buffer.kind = OUTSPAN_VALUE_CONST_BUFFER;
  return buffer;
}

static outspan_value lend_at(SEXP value, int depth) {
  if (Rf_isNull(value)) return outspan_value_of_kind(OUTSPAN_VALUE_NONE, 0);
  if (Rf_inherits(value, "outspan_object"))
    return (outspan_value){.kind = OUTSPAN_VALUE_OBJECT, .as.object = (outspan_object*)object_in(value)};
  if (!Rf_isVector(value) || !is_plain(value)) return outspan_value_of_kind(OUTSPAN_VALUE_FOREIGN, 0);
  refuse_na(value);
  const R_xlen_t count = XLENGTH(value);
  if (count == 1 && Rf_isVectorAtomic(value)) return element_at(value, 0, depth);
  if (TYPEOF(value) == INTSXP) return read_only(OUTSPAN_INT32, INTEGER_RO(value), count);
  if (TYPEOF(value) == REALSXP) return read_only(OUTSPAN_FLOAT64, REAL_RO(value), count);
  if (depth == kDeepestList) fail(OUTSPAN_ARGUMENT_ERROR, "A list is nested more than 32 deep. Flatten it.");
  outspan_value* items = (outspan_value*)R_alloc(count, sizeof *items);
  for (R_xlen_t i = 0; i < count; ++i) items[i] = element_at(value, i, depth);
  return outspan_list(items, count);
}

outspan_value lend(SEXP value) { return lend_at(value, 0); }

outspan_value lend_element(SEXP vector, R_xlen_t index) { return element_at(vector, index, 0); }

/* To R */

__attribute__((noreturn)) static void refuse_integer(const char* sign, uint64_t magnitude) {
  char message[200];
  (void)snprintf(message, sizeof message,
                 "R's numbers are exact only up to 2^53, and not at %s%" PRIu64
                 ". Read such an array with as.character.",
                 sign, magnitude);
  fail(OUTSPAN_ARGUMENT_ERROR, message);
}

double exact_real(int64_t integer) {
  if (integer > kLargestExact) refuse_integer("", integer);
  if (integer < -kLargestExact) refuse_integer("-", 0 - (uint64_t)integer);
  return (double)integer;
}

static void release_object(SEXP handle) {
  outspan_object_release(R_ExternalPtrAddr(handle));
  R_ClearExternalPtr(handle);
}

static SEXP wrapped(const outspan_object* object) {
  const outspan_object_info info = info_of(object);
  SEXP handle = PROTECT(R_MakeExternalPtr(NULL, Rf_install("outspan_object"), R_NilValue));
  R_RegisterCFinalizer(handle, release_object);
  R_SetExternalPtrAddr(handle, outspan_object_retain(object));
  const char* names[] = {"is_callable", "is_map", "length", "dimensions", "bytes", ""};
  SEXP facts = PROTECT(Rf_mkNamed(REALSXP, names));
  const double numbers[] = {info.is_callable, info.is_map, (double)info.length, (double)info.dimensions,
                            (double)info.owned_bytes};
  for (R_xlen_t i = 0; i < XLENGTH(facts); ++i) SET_REAL_ELT(facts, i, numbers[i]);
  SEXP result = call_package("wrap", handle, facts);
  UNPROTECT(2);
  return result;
}

static SEXP to_r(void* data) {
  const outspan_value* value = data;
  switch (value->kind) {
    case OUTSPAN_VALUE_BOOLEAN: return Rf_ScalarLogical(value->as.integer != 0);
    case OUTSPAN_VALUE_INTEGER:
      /* INT_MIN is NA. */
      if (value->as.integer > INT_MIN && value->as.integer <= INT_MAX)
        return Rf_ScalarInteger((int)value->as.integer);
      return Rf_ScalarReal(exact_real(value->as.integer));
    case OUTSPAN_VALUE_UNSIGNED: refuse_integer("", value->as.unsigned_integer);
    case OUTSPAN_VALUE_REAL: return Rf_ScalarReal(value->as.real);
    case OUTSPAN_VALUE_TEXT:
      return Rf_ScalarString(Rf_mkCharLenCE(value->as.text, (int)value->count, CE_UTF8));
    case OUTSPAN_VALUE_OBJECT: return wrapped(value->as.object);
    case OUTSPAN_VALUE_LIST:
    case OUTSPAN_VALUE_STORE: {
      SEXP items = PROTECT(Rf_allocVector(VECSXP, (R_xlen_t)value->count));
      for (R_xlen_t i = 0; i < XLENGTH(items); ++i)
        SET_VECTOR_ELT(items, i, to_r((void*)&value->as.items[i]));
      UNPROTECT(1);
      return items;
    }
    default: return R_NilValue;
  }
}

static void release_result(void* result) { outspan_value_release(result); }

SEXP take(outspan_value* result) { return R_ExecWithCleanup(to_r, result, release_result, result); }
