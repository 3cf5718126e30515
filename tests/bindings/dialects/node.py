from typing import ClassVar

from script import Dialect, flags

PRELUDE = """function show(value) {
  if (value === null) console.log("none");
  else console.log(`${{string: "text", bigint: "number"}[typeof value] ?? typeof value} ${value}`);
}

function fill(array, values) {
  for (let i = 0; i < values.length; i++) array[i] = values[i];
}

function attempt(work) {
  try {
    work();
    show(null);
  } catch (error) {
    console.log(`error ${failure(error).split("\\n")[0]}`);
  }
}

function run(name, work) {
  console.log(`case ${name}`);
  try {
    work();
  } catch (error) {
    console.log(`crash ${error}`);
  }
}
"""


class JavaScript(Dialect):
    """For any engine that has `Polyglot` and `console`. A subclass says how to run it."""

    file = "table.js"
    features: ClassVar = {"js"}
    failure = "`${error.name} ${error.message}`"  # The class and the message of `error`.
    templates: ClassVar = {
        "eval": "Polyglot.eval({language}, {text})",
        "call": "{callee}({arguments})",
        "member": "{target}.{name}",
        "invoke": "{target}.{name}({arguments})",
        "get": "{target}[{index}]",
        "length": "{target}.length",
        "list": "[{items}]",
        **dict.fromkeys(["integer", "real", "text", "boolean"], "{value}"),
        "bind": "const {variable} = {value};",
        "set": "{target}[{index}] = {value};",
        "show": "show({value});",
        "attempt": "attempt(() => {{ {statement} }});",
        "fill": "fill({target}, [{values}]);",
        "iterate": "for (const element of {target}) show(element);",
        "case": "function {name}() {{\n{body}\n}}",
        "run": 'run("{name}", {name});',
    }

    def source(self, cases, runs):
        return f"{PRELUDE}\nconst failure = (error) => {self.failure};\n\n{cases}\n{runs}\n"


class Node(JavaScript):
    binding = name = "node"

    def command(self, file, options):
        return ["outspan", "node", "--polyglot", "--jvm", *flags(options), file]


DIALECTS = [Node()]
