from typing import ClassVar

from script import Dialect, flags

PRELUDE = r"""say <- function(...) cat(paste(...), "\n", sep = "")

show <- function(value) {
  if (is.null(value)) say("none")
  else if (is.logical(value)) say("boolean", tolower(value))
  else if (is.character(value)) say("text", value)
  else say("number", sprintf("%.17g", as.double(value)))
}

attempt <- function(statement) {
  tryCatch({ statement; show(NULL) }, outspan_error = function(error) {
    kind <- sub("outspan_(.)(.*)_error", "\\U\\1\\E\\2Error", class(error)[[1]], perl = TRUE)
    say("error", kind, sub("\n.*", "", conditionMessage(error)))
  })
}

run <- function(name) {
  say("case", name)
  tryCatch(get(name)(), error = function(error) say("crash", conditionMessage(error)))
}

true <- TRUE
false <- FALSE
"""


class R(Dialect):
    binding = name = "r"
    file = "table.R"
    features: ClassVar = {"js"}
    templates: ClassVar = {
        "eval": "eval.polyglot({language}, {text})",
        "call": "{callee}({arguments})",
        "member": "{target}${name}",
        "invoke": "{target}${name}({arguments})",
        "get": "{target}[[{index} + 1]]",
        "length": "length({target})",
        "list": "list({items})",
        **dict.fromkeys(["integer", "real", "text", "boolean"], "{value}"),
        "bind": "{variable} <- {value}",
        "set": "{target}[{index} + 1] <- {value}",
        "show": "show({value})",
        "attempt": "attempt({statement})",
        "fill": "{target}[seq_len({count})] <- c({values})",
        "iterate": "for (element in as.vector({target})) show(element)",
        "case": "{name} <- function() {{\n{body}\n}}",
        "run": 'run("{name}")',
    }

    def write(self, template, **parts):
        """In R, a bare number is a vector, so an address is marked as one."""
        if template == "invoke" and parts["name"] == "copyFrom" and parts["arguments"].isdigit():
            parts["arguments"] = f"as_address({parts['arguments']})"
        return super().write(template, **parts)

    def source(self, cases, runs):
        return f"{PRELUDE}\n{cases}\n{runs}\n"

    def command(self, file, options):
        return ["outspan", "Rscript", "--polyglot", "--jvm", *flags(options), file]


DIALECTS = [R()]
