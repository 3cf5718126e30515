contexts <- new.env()

# The names are FastR's.
eval.polyglot <- function(languageId, code, path, context = NULL) { # nolint: object_name_linter.
  if (missing(code) == missing(path)) {
    fail("argument", "eval.polyglot needs one source. Give either `code` or `path`.")
  }
  if (missing(code)) {
    code <- sub("^\ufeff", "", paste(readLines(path, warn = FALSE, encoding = "UTF-8"), collapse = "\n"))
  }
  if (is.null(context)) {
    if (is.null(contexts$default)) contexts$default <- polyglot_context()
    context <- contexts$default
  }
  if (!inherits(context, "outspan_context")) {
    fail("argument", "`context` is not a context. Make one with polyglot_context.")
  }
  hide_null(.Call(c_evaluate, context, languageId, code))
}

polyglot_context <- function(...) {
  options <- Filter(Negate(is.null), list(...))
  if (length(options) > sum(nzchar(names(options)))) {
    fail("argument", "An option has no name. Write it as in: grcuda.NumberOfGPUs = 2.")
  }
  context <- .Call(c_open_context, as.character(names(options)), vapply(options, option_text, ""))
  class(context) <- "outspan_context"
  contexts$open <- c(contexts$open, list(context))
  context
}

option_text <- function(value) {
  if (!is.atomic(value) || anyNA(value)) {
    fail("argument", "An option cannot be NA or a list. Give texts, numbers, TRUE or FALSE.")
  }
  if (is.logical(value)) value <- tolower(value)
  if (is.numeric(value)) value <- sprintf("%.15g", as.double(value))
  paste(value, collapse = ",")
}

close.outspan_context <- function(con, ...) {
  contexts$open <- Filter(function(other) !identical(other, con), contexts$open)
  invisible(.Call(c_close_context, con))
}

print.outspan_context <- function(x, ...) {
  cat("<Outspan Context>\n")
  invisible(x)
}

# Prints the failures that no call has signalled yet, and returns whether there were none.
close_all <- function() {
  report <- function(error) {
    cat(class(error)[[1]], ": ", conditionMessage(error), "\n", sep = "", file = stderr())
    error
  }
  failures <- lapply(contexts$open, function(context) tryCatch(close(context), outspan_error = report))
  all(vapply(failures, is.null, NA))
}

# A launch that failed unseen must not pass for a success.
close_at_exit <- function(...) {
  if (!close_all()) quit(save = "no", status = 1, runLast = FALSE)
}

.onLoad <- function(...) reg.finalizer(contexts, close_at_exit, onexit = TRUE)

.onUnload <- function(...) close_all()
