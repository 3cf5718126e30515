# Runs lintr: Rscript lint.R SETTINGS FILE...
arguments <- commandArgs(trailingOnly = TRUE)
options(lintr.linter_file = arguments[[1]])
lints <- Filter(length, lapply(arguments[-1], lintr::lint))
for (found in lints) print(found)
quit(status = as.integer(length(lints) > 0))
