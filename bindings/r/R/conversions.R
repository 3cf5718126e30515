# An R vector or array with the same elements at the same indices.
contents <- function(x) {
  shape <- shape_of(x)
  from_row_order(.Call(c_copy_out, x, prod(shape), list()), shape)
}

on_host <- function(x) if (inherits(x, "outspan_array")) contents(x) else x

as.array.outspan_array <- function(x, ...) as.array(contents(x))

as.matrix.outspan_array <- function(x, ...) as.matrix(contents(x))

as.vector.outspan_array <- function(x, mode = "any") {
  if (mode == "character") as.character(x) else as.vector(c(contents(x)), mode)
}

as.double.outspan_array <- function(x, ...) as.double(contents(x))

as.integer.outspan_array <- function(x, ...) as.integer(contents(x))

as.character.outspan_array <- function(x, ...) {
  shape <- shape_of(x)
  texts <- gather(x, lapply(shape, all_positions), c_get_digits)
  as.character(if (is.null(texts)) contents(x) else from_row_order(texts, shape))
}

# Its elements, or its rows.
as.list.outspan_array <- function(x, ...) {
  if (attr(x, "axes") == 1) as.list(contents(x)) else lapply(all_positions(length(x)), row_at, x = x)
}

Summary.outspan_array <- function(..., na.rm = FALSE) { # nolint: object_name_linter.
  do.call(.Generic, c(lapply(list(...), on_host), na.rm = na.rm)) # nolint: object_usage_linter.
}

# By default, any two external pointers would be equal.
all.equal.outspan_array <- function(target, current, ...) all.equal(contents(target), on_host(current), ...)

mean.outspan_array <- function(x, ...) mean(contents(x), ...)

is.na.outspan_array <- function(x) is.na(contents(x))

anyNA.outspan_array <- function(x, recursive = FALSE) anyNA(contents(x))

# It shows only a corner, as the whole may be larger than the host's memory.
print.outspan_array <- function(x, ...) {
  NextMethod()
  shape <- shape_of(x)
  shown <- pmin(shape, if (length(shape) == 1) 100 else 10)
  if (!x$isMemoryFreed && all(shown > 0)) {
    selection <- lapply(shown, all_positions)
    values <- gather(x, selection, c_get_digits)
    if (is.null(values)) values <- gather(x, selection)
    print(from_row_order(values, shown), quote = FALSE, right = TRUE, ...)
    if (any(shown < shape)) cat("...\n")
  }
  invisible(x)
}
