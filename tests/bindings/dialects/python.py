from typing import ClassVar

from script import Dialect, flags

PRELUDE = """import polyglot

def show(value):
    if value is None:
        print("none")
    elif isinstance(value, bool):
        print("boolean", str(value).lower())
    else:
        print("text" if isinstance(value, str) else "number", value)

def fill(array, values):
    for i, value in enumerate(values):
        array[i] = value

def attempt(work):
    try:
        work()
        show(None)
    except Exception as error:
        print("error", type(error).__name__, str(error).splitlines()[0])

def run(case):
    print("case", case.__name__)
    try:
        case()
    except Exception as error:
        print("crash", repr(error))

true, false = True, False
"""


class Python(Dialect):
    binding = name = "python"
    file = "table.py"
    features: ClassVar = {"python", "js"}
    templates: ClassVar = {
        "eval": "polyglot.eval(language={language}, string={text})",
        "call": "{callee}({arguments})",
        "member": "{target}.{name}",
        "invoke": "{target}.{name}({arguments})",
        "get": "{target}[{index}]",
        "length": "len({target})",
        "list": "[{items}]",
        **dict.fromkeys(["integer", "real", "text", "boolean"], "{value}"),
        "bind": "{variable} = {value}",
        "set": "{target}[{index}] = {value}",
        "show": "show({value})",
        "attempt": "def work(): {statement}\n  attempt(work)",
        "fill": "fill({target}, [{values}])",
        "iterate": "for element in {target}: show(element)",
        "case": "def {name}():\n{body}",
        "run": "run({name})",
    }

    def source(self, cases, runs):
        return f"{PRELUDE}\n{cases}\n{runs}\n"

    def command(self, file, options):
        return ["outspan", "python", "--polyglot", "--jvm", *flags(options), file]


DIALECTS = [Python()]
