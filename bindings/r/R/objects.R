# An object is an external pointer, or a closure with one if it can be called. `for` refuses both.
wrap <- function(handle, facts) {
  if (facts[["length"]] >= 0) {
    weigh(facts[["bytes"]])
    attributes(handle) <- list(
      class = c("outspan_array", "outspan_object"), size = facts[["length"]], axes = facts[["dimensions"]]
    )
  } else if (facts[["is_callable"]]) {
    return(callable(handle))
  } else {
    class(handle) <- c(if (facts[["is_map"]]) "outspan_map", "outspan_object")
  }
  handle
}

callable <- function(handle, adapt = identity) {
  call <- function(...) hide_null(.Call(c_call, handle, adapt(arguments_of(...))))
  structure(call, handle = handle, class = c("outspan_object", "function"))
}

hide_null <- function(value) if (is.null(value)) invisible() else value

arguments_of <- function(...) {
  if (any(nzchar(...names()))) fail("argument", "An argument has a name. Pass them all by position.")
  in_row_order(list(...))
}

# Outspan counts the elements of a matrix row by row.
in_row_order <- function(value) {
  if (is.object(value)) {
    return(value)
  }
  if (length(dim(value)) > 1) value <- aperm(value)
  if (is.list(value)) lapply(value, in_row_order) else value
}

# R cannot be told what an external pointer weighs, so new arrays bring a collection about.
weigh <- local({
  between_collections <- 256 * 2^20
  uncollected <- 0
  function(bytes) {
    uncollected <<- uncollected + bytes
    if (uncollected > between_collections) {
      uncollected <<- 0
      gc(verbose = FALSE)
    }
  }
})

member <- function(x, name) {
  if (!is.character(name) || length(name) != 1 || is.na(name)) {
    fail("argument", format(x), " has no elements. Give the name of one member.")
  }
  value <- .Call(c_member, x, name)
  if (inherits(x, "outspan_array")) {
    return(switch(name,
      copyFrom = function(...) copy_from(x, ...),
      copyTo = function(...) copy_to(x, ...),
      pointer = as_address(value),
      value
    ))
  }
  if (name == "map" && format(x) == "Function(DeviceArray)") {
    return(callable(attr(value, "handle"), function(arguments) lapply(arguments, as_elements)))
  }
  value
}

member_names <- function(x) as.character(.Call(c_members, x))

refuse_assignment <- function(x, ..., value) {
  fail("argument", "No member of ", format(x), " can be assigned. Assign to the elements of an array.")
}

`$.outspan_object` <- member

`[[.outspan_object` <- member

`[.outspan_object` <- member

`$<-.outspan_object` <- refuse_assignment # nolint: object_name_linter.

`[[<-.outspan_object` <- refuse_assignment

`[<-.outspan_object` <- refuse_assignment

names.outspan_object <- member_names

.DollarNames.outspan_object <- function(x, pattern = "") { # nolint: object_name_linter.
  grep(pattern, member_names(x), value = TRUE)
}

format.outspan_object <- function(x, ...) .Call(c_show, x)

print.outspan_object <- function(x, ...) {
  cat("<Outspan ", format(x), ">\n", sep = "")
  invisible(x)
}

length.outspan_map <- function(x) length(member_names(x))

as.list.outspan_map <- function(x, ...) sapply(member_names(x), member, x = x, simplify = FALSE)
