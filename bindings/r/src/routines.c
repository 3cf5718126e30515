/* What the package's R code calls. Lists of arguments are R's lists. */
#include <R.h>
#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

#include "elements.h"

static const char* text_at(SEXP texts, R_xlen_t index) {
  return Rf_translateCharUTF8(STRING_ELT(texts, index));
}

static void release_polyglot(SEXP context) {
  outspan_polyglot_release(R_ExternalPtrAddr(context));
  R_ClearExternalPtr(context);
}

static SEXP open_context(SEXP names, SEXP values) {
  outspan_pair* options = (outspan_pair*)R_alloc(XLENGTH(names), sizeof *options);
  for (R_xlen_t i = 0; i < XLENGTH(names); ++i)
    options[i] = (outspan_pair){text_at(names, i), text_at(values, i)};
  SEXP context = PROTECT(R_MakeExternalPtr(NULL, Rf_install("outspan_context"), R_NilValue));
  R_RegisterCFinalizer(context, release_polyglot);
  outspan_polyglot* polyglot = NULL;
  check(outspan_polyglot_open(options, XLENGTH(names), &polyglot));
  R_SetExternalPtrAddr(context, polyglot);
  UNPROTECT(1);
  return context;
}

static SEXP close_context(SEXP context) {
  check(outspan_polyglot_close(address_in(context, "outspan_context")));
  return R_NilValue;
}

static SEXP evaluate(SEXP context, SEXP language, SEXP code) {
  outspan_value result;
  check(outspan_polyglot_eval(address_in(context, "outspan_context"), lend(language), lend(code), &result));
  return take(&result);
}

static SEXP show(SEXP object) {
  outspan_value result;
  check(outspan_object_show(object_in(object), &result));
  return take(&result);
}

static SEXP shape(SEXP array) {
  const outspan_object_info info = info_of(object_in(array));
  SEXP sizes = Rf_allocVector(REALSXP, (R_xlen_t)info.dimensions);
  for (size_t i = 0; i < info.dimensions; ++i) REAL(sizes)[i] = (double)info.shape[i];
  return sizes;
}

static SEXP members(SEXP object) {
  outspan_value result;
  check(outspan_object_members(object_in(object), &result));
  return take(&result);
}

static SEXP member(SEXP object, SEXP name) {
  outspan_value result;
  check(outspan_object_member(object_in(object), text_at(name, 0), &result));
  return take(&result);
}

static SEXP call(SEXP object, SEXP arguments) {
  const outspan_value list = lend(arguments);
  outspan_value result;
  check(outspan_object_call(object_in(object), list.as.items, list.count, &result));
  return take(&result);
}

/* For a method that returns its own array, which must not be weighed again. */
static SEXP invoke_for_effect(SEXP object, SEXP name, SEXP arguments) {
  const outspan_value list = lend(arguments);
  outspan_value result;
  check(outspan_object_invoke(object_in(object), text_at(name, 0), list.as.items, list.count, &result));
  outspan_value_release(&result);
  return R_NilValue;
}

attribute_visible void R_init_outspan(DllInfo* library) {
  static const R_CallMethodDef routines[] = {{"open_context", (DL_FUNC)open_context, 2},
                                             {"close_context", (DL_FUNC)close_context, 1},
                                             {"evaluate", (DL_FUNC)evaluate, 3},
                                             {"show", (DL_FUNC)show, 1},
                                             {"shape", (DL_FUNC)shape, 1},
                                             {"members", (DL_FUNC)members, 1},
                                             {"member", (DL_FUNC)member, 2},
                                             {"call", (DL_FUNC)call, 2},
                                             {"invoke_for_effect", (DL_FUNC)invoke_for_effect, 3},
                                             {"try_get", (DL_FUNC)try_get, 2},
                                             {"try_set", (DL_FUNC)try_set, 3},
                                             {"get_row", (DL_FUNC)get_row, 2},
                                             {"get_elements", (DL_FUNC)get_elements, 2},
                                             {"get_digits", (DL_FUNC)get_digits, 2},
                                             {"set_elements", (DL_FUNC)set_elements, 3},
                                             {"copy_out", (DL_FUNC)copy_out, 3},
                                             {NULL, NULL, 0}};
  R_registerRoutines(library, NULL, routines, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  init_interrupts();
}
