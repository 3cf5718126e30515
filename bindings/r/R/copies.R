# R has no scalars, so a number is a list of one element wherever an address could be meant too.
as_address <- function(number) {
  if (!is.numeric(number) || length(number) != 1) {
    fail("argument", "An address is one number. Give one, such as the `pointer` of an array.")
  }
  structure(as.double(number), class = "outspan_address")
}

as_elements <- function(value) {
  if (!is.object(value) && length(value) == 1 && (is.numeric(value) || is.raw(value))) list(value) else value
}

copy_from <- function(x, ...) {
  arguments <- arguments_of(...)
  if (length(arguments) > 0) arguments[1] <- list(as_elements(arguments[[1]]))
  .Call(c_invoke_for_effect, x, "copyFrom", arguments)
  invisible(x)
}

# A vector is a value, so a filled copy of it is returned.
copy_to <- function(x, ...) {
  arguments <- arguments_of(...)
  target <- if (length(arguments) > 0) arguments[[1]]
  if (is.null(target) || is.object(target)) {
    .Call(c_invoke_for_effect, x, "copyTo", arguments)
    return(invisible(x))
  }
  if (!is.numeric(target)) {
    fail("argument", "copyTo cannot fill a ", typeof(target), ". Pass a numeric vector or a DeviceArray.")
  }
  values <- .Call(c_copy_out, x, length(target), arguments[-1])
  filled <- seq_len(if (length(arguments) > 1) arguments[[2]] else prod(shape_of(x)))
  target[filled] <- values[filled]
  # Reversing the axes again undoes it.
  in_row_order(target)
}
