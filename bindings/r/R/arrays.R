shape_of <- function(x) .Call(c_shape, x)

row_position <- function(x, index) {
  position <- positions_of(index, attr(x, "size"))
  if (length(position) != 1) {
    fail("index", "A single index of ", format(x), " chooses one row. Give one number, or index each axis.")
  }
  position
}

# It notes where it is from, as `m[i][j] <- v` ends by assigning the row to its own place.
row_at <- function(x, position) {
  row <- .Call(c_get_row, x, position)
  attr(row, "place") <- list(x, position)
  row
}

# The selected elements, row by row.
gather <- function(x, selection, routine = c_get_elements) {
  if (length(selection) == 1 || length(selection[[1]]) == 0) {
    return(.Call(routine, x, selection[[1]]))
  }
  unlist(lapply(selection[[1]], function(position) gather(row_at(x, position), selection[-1], routine)))
}

# `values` is one value, or one for each selected element, row by row.
scatter <- function(x, selection, values) {
  if (length(selection) == 1) {
    return(.Call(c_set_elements, x, selection[[1]], values))
  }
  width <- prod(lengths(selection[-1]))
  for (i in seq_along(selection[[1]])) {
    part <- if (length(values) == 1) values else values[(i - 1) * width + seq_len(width)]
    scatter(row_at(x, selection[[1]][[i]]), selection[-1], part)
  }
}

from_row_order <- function(values, shape) {
  if (length(shape) == 1) values else aperm(array(values, rev(shape)))
}

`[.outspan_array` <- function(x, ..., drop = TRUE) {
  if (...length() == 1 && !missing(..1)) {
    element <- .Call(c_try_get, x, ..1)
    if (!is.null(element)) {
      return(element)
    }
    if (attr(x, "axes") > 1) {
      return(row_at(x, row_position(x, ..1)))
    }
    return(.Call(c_get_elements, x, positions_of(..1, attr(x, "size"))))
  }
  selection <- selection_of(x, ...)
  values <- from_row_order(gather(x, selection), lengths(selection))
  if (drop) drop(values) else values
}

`[<-.outspan_array` <- function(x, ..., value) {
  has_one_index <- ...length() == 1 && !missing(..1)
  if (has_one_index && .Call(c_try_set, x, ..1, value)) {
    return(x)
  }
  if (has_one_index && attr(x, "axes") > 1) {
    position <- row_position(x, ..1)
    if (!identical(attr(value, "place"), list(x, position))) .Call(c_set_elements, x, position, NULL)
    return(x)
  }
  selection <- if (has_one_index) list(positions_of(..1, attr(x, "size"))) else selection_of(x, ...)
  scatter(x, selection, values_for(value, lengths(selection)))
  x
}

values_for <- function(value, shape) {
  if (inherits(value, "outspan_array")) value <- as.vector(value)
  if (is.object(value)) {
    fail("argument", "An element cannot be of class ", class(value)[[1]], ". Convert it with as.numeric.")
  }
  if (length(value) == 1) {
    return(value)
  }
  if (length(value) != prod(shape)) {
    count <- digits(prod(shape))
    fail("argument", "The value has length ", length(value), " and the selection ", count, ". Match them.")
  }
  if (length(shape) > 1 && length(value) > 0) aperm(array(value, shape)) else value
}

`[[.outspan_array` <- function(x, ...) {
  if (...length() == 1 && is.character(..1)) {
    return(member(x, ..1))
  }
  require_single(...)
  x[...]
}

`[[<-.outspan_array` <- function(x, ..., value) {
  require_single(...)
  x[...] <- value
  x
}

length.outspan_array <- function(x) attr(x, "size")

dim.outspan_array <- function(x) {
  if (attr(x, "axes") > 1) {
    shape <- shape_of(x)
    if (all(shape <= .Machine$integer.max)) as.integer(shape) else shape
  }
}

names.outspan_array <- function(x) NULL
