"""Writes a case of the table as a program in some language, and notes what that program must print.

A program prints `case NAME` before each case, and then a line for each observation: `number 1.5`,
`text abc`, `boolean true`, `none`, or `error CLASS MESSAGE` with the first line of the message. A case that
ends early prints `crash` and why.
"""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

import pytest


class Dialect:
    """One way to use Outspan. Its templates are for `str.format`, and indices count from 0 in all of them.

    Expressions: eval {language} {text}; call {callee} {arguments} {count}; member {target} {name};
    invoke {target} {name} {arguments} {count}; get {target} {index}; length {target}; list {items} {count};
    and the literals integer, real, text and boolean {value}.
    Statements: bind {variable} {value}; set {target} {index} {value}; show {value}; attempt {statement},
    which prints the error or else `none`; fill {target} {values} {count}, a loop of stores; and
    iterate {target}, which shows each element.
    Around them: case {name} {body}; run {name}.
    """

    binding: str  # as in `--binding`
    name: str
    file: str
    templates: ClassVar[dict[str, str]]
    features: ClassVar[set[str]] = set()
    indent = "  "

    def source(self, cases, runs):
        """The whole program."""
        raise NotImplementedError

    def command(self, file, options):
        """What runs it, in its own folder, with options such as {"controller.WorkersNetInfo": "..."}."""
        raise NotImplementedError

    def outcome(self, failure, template):
        """What a statement made from that template prints, where a language turns a failure into its own."""
        return failure

    def write(self, template, **parts):
        return self.templates[template].format(**parts)

    def literal(self, value):
        if isinstance(value, Value):
            return value.code
        if isinstance(value, list | tuple):
            return self.write("list", items=self.literals(value), count=len(value))
        if isinstance(value, bool):
            return self.write("boolean", value=json.dumps(value))
        kind = {int: "integer", float: "real", str: "text"}[type(value)]
        return self.write(kind, value=json.dumps(value))

    def literals(self, values):
        return ", ".join(map(self.literal, values))


def flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


@dataclass
class Failure:
    kind: str
    message: str  # the whole first line, unless it ends in "..."

    def __eq__(self, line):
        expected = f"error {self.kind} {self.message}"
        return str(line).startswith(expected[:-3]) if expected.endswith("...") else line == expected


class Value:
    """A variable of the program. What is done to it is written down."""

    def __init__(self, script, code):
        self.script, self.code = script, code

    def __call__(self, *arguments):
        return self.script.compute("call", callee=self.code, **self._listed(arguments))

    def __getitem__(self, index):
        return self.script.compute("get", target=self.code, index=index)

    def __setitem__(self, index, value):
        self.script.state("set", target=self.code, index=index, value=self.script.dialect.literal(value))

    def member(self, name):
        return self.script.compute("member", target=self.code, name=name)

    def invoke(self, name, *arguments):
        return self.script.compute("invoke", target=self.code, name=name, **self._listed(arguments))

    def length(self):
        return self.script.compute("length", target=self.code)

    def _listed(self, arguments):
        return {"arguments": self.script.dialect.literals(arguments), "count": len(arguments)}


class NotForThisDialectError(Exception):
    pass


class Script:
    def __init__(self, dialect, language):
        self.dialect, self.language = dialect, language
        self.statements, self.expected = [], []
        self.last_template = None

    def state(self, template, **parts):
        self.statements.append(self.dialect.write(template, **parts))
        self.last_template = template

    def bind(self, code):
        variable = f"v{len(self.statements)}"
        self.state("bind", variable=variable, value=code)
        return Value(self, variable)

    def compute(self, template, **parts):
        value = self.bind(self.dialect.write(template, **parts))
        self.last_template = template
        return value

    def needs(self, feature):
        if feature not in self.dialect.features:
            raise NotForThisDialectError

    def python(self, expression, **values):
        self.needs("python")
        return self.bind(expression.format(**{name: value.code for name, value in values.items()}))

    def eval(self, text, language=None):
        return self.compute("eval", language=json.dumps(language or self.language), text=json.dumps(text))

    def kernel(self, source, *declaration):
        return self.eval("buildkernel")(source, *declaration)

    def array(self, kind, values):
        array = self.eval(f"{kind}[{len(values)}]")
        self.state("fill", target=array.code, values=self.dialect.literals(values), count=len(values))
        return array

    def expect(self, value, expected):
        self.state("show", value=value.code)
        self.expected.append(expected)

    def expect_elements(self, array, expected):
        self.state("iterate", target=array.code)
        self.expected += list(expected)

    @contextmanager
    def raises(self, kind, message):
        """The last statement of the block fails."""
        yield
        self.statements[-1] = self.dialect.write("attempt", statement=self.statements[-1])
        self.expected.append(self.dialect.outcome(Failure(kind, message), self.last_template))


def observation(line):
    kind, _, rest = line.partition(" ")
    if kind == "number":
        return int(rest) if rest.lstrip("-").isdigit() else float(rest)
    return {"text": rest, "boolean": rest == "true", "none": None}.get(kind, line)


def near(values):
    return [pytest.approx(value, rel=1e-5, abs=1e-6) for value in values]
