# The positions that an index stands for on an axis of `size` elements. Where R would drop, truncate, recycle
# or give NA, it is an error.
positions_of <- function(index, size) {
  if (is.object(index) || !(is.numeric(index) || is.logical(index))) {
    fail("argument", "An index cannot be of class ", class(index)[[1]], ". Give numbers or logicals.")
  }
  if (anyNA(index)) fail("index", "An index cannot be NA. Leave it out.")
  if (is.logical(index)) {
    return(positions_of_mask(index, size))
  }
  index <- as.double(index)
  if (any(index != trunc(index))) {
    fail("index", "Index ", index[index != trunc(index)][[1]], " is not a whole number. Round it.")
  }
  if (all(index >= 1 & index <= size)) index else positions_left(index, size)
}

positions_of_mask <- function(mask, size) {
  if (length(mask) != size) {
    fail("index", "A logical index has length ", length(mask), ". Give one of length ", digits(size), ".")
  }
  as.double(which(mask))
}

# As elsewhere in R, negative indices say what to leave out.
positions_left <- function(index, size) {
  outside <- index[index == 0 | abs(index) > size]
  if (length(outside) > 0) {
    fail(
      "index", "Index ", digits(outside[[1]]), " is outside the array, which has ", digits(size),
      " elements. Count from 1."
    )
  }
  if (any(index > 0)) fail("index", "The indices are both positive and negative. Give one kind.")
  all_positions(size)[index]
}

all_positions <- function(size) as.double(seq_len(size))

digits <- function(number) format(number, scientific = FALSE)

# The positions on each axis, for the indices between brackets. An empty one stands for all.
selection_of <- function(x, ...) {
  shape <- shape_of(x)
  if (any(nzchar(...names()))) fail("argument", "An index has a name. Give them all by position.")
  is_empty <- vapply(as.list(substitute(list(...)))[-1], function(code) identical(code, substitute()), NA)
  if (length(is_empty) <= 1 && all(is_empty)) {
    return(lapply(shape, all_positions))
  }
  if (length(is_empty) != length(shape)) {
    fail("index", format(x), " cannot take ", length(is_empty), " indices. Give one for each dimension.")
  }
  selection <- vector("list", length(shape))
  for (axis in seq_along(shape)) {
    size <- shape[[axis]]
    selection[[axis]] <- if (is_empty[[axis]]) all_positions(size) else positions_of(...elt(axis), size)
  }
  selection
}

require_single <- function(...) {
  if (...length() == 0 || !all(vapply(list(...), function(i) is.numeric(i) && isTRUE(i >= 0), NA))) {
    fail("index", "[[ takes one positive number for each dimension. Use [ for anything else.")
  }
}
