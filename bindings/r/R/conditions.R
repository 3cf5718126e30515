# Signals an error of the classes outspan_KIND_error and outspan_error.
fail <- function(kind, ...) {
  message <- iconv(paste0(...), "UTF-8", "UTF-8", sub = "byte")
  stop(errorCondition(message, class = c(paste0("outspan_", kind, "_error"), "outspan_error")))
}
