/* The elements of arrays. `positions` are doubles that count from 1, and that the caller has checked.
 *
 * Elements come as integers for char, short and int, unless one is the integer that R takes for NA, and
 * otherwise as doubles. */
#pragma once
#include "values.h"

/* The quick path for one plain index, which need not be checked. They do nothing, and return NULL and FALSE,
 * whenever there is more to it. */
SEXP try_get(SEXP array, SEXP index);
SEXP try_set(SEXP array, SEXP index, SEXP value);

SEXP get_row(SEXP array, SEXP position);
SEXP get_elements(SEXP array, SEXP positions);
/* The exact digits of an array of long, or NULL for any other. */
SEXP get_digits(SEXP array, SEXP positions);
/* `values` has one element, or one for each position. */
SEXP set_elements(SEXP array, SEXP positions, SEXP values);
/* Calls copyTo with a new vector of `capacity` zeros, and the list of its other arguments. */
SEXP copy_out(SEXP array, SEXP capacity, SEXP others);
