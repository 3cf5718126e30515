"""Java on the plain API, and Java, GraalJS and GraalPy on the Truffle languages."""

from typing import ClassVar

from dialects.python import Python
from script import Dialect, Failure, flags

# The programs are too short to gain from the optimizing compiler.
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
LAUNCHER = [*JAVA, "outspan.truffle.Launcher", "--polyglot", "--jvm"]

JAVA_PROGRAM = """import java.util.*;
import org.graalvm.polyglot.*;
import outspan.*;

public class Table {
  public static void main(String[] words) {
    var options = new HashMap<String, String>();
    for (int i = 0; i < words.length; i += 2) options.put(words[i], words[i + 1]);
    try (var opened = open(options)) {
      context = opened;
      %(runs)s
    }
  }
  static void print(Object value) {
    var kind = value instanceof Boolean ? "boolean " : value instanceof String ? "text " : "number ";
    var exact = value instanceof Float single ? (Object) single.doubleValue() : value;
    System.out.println(value == null ? "none" : kind + exact);
  }
  static void attempt(Runnable work) {
    try {
      work.run();
      print(null);
    } catch (RuntimeException error) {
      System.out.println("error " + nameOf(error) + " " + error.getMessage().lines().findFirst().get());
    }
  }
  static void run(String name, Runnable work) {
    System.out.println("case " + name);
    try {
      work.run();
    } catch (RuntimeException error) {
      System.out.println("crash " + error);
    }
  }
%(helpers)s
%(cases)s
}
"""


class Java(Dialect):
    binding = "jvm"
    file = "Table.java"
    features: ClassVar = {"js"}
    helpers: str
    templates: ClassVar = {
        "eval": "context.eval({language}, {text})",
        "list": "List.of({items})",
        **dict.fromkeys(["integer", "real", "text", "boolean"], "{value}"),
        "bind": "var {variable} = {value};",
        "show": "show({value});",
        "attempt": "attempt(() -> {{ {statement} }});",
        "fill": "fill({target}, {values});",
        "case": "static void {name}() {{\n{body}\n}}",
        "run": 'run("{name}", Table::{name});',
    }

    def literal(self, value):
        is_long = type(value) is int and abs(value) >= 2**31
        return super().literal(value) + ("L" if is_long else "")

    def source(self, cases, runs):
        return JAVA_PROGRAM % {"helpers": self.helpers, "cases": cases, "runs": runs}

    def command(self, file, options):
        return [*JAVA, "-ea", file, *(word for option in options.items() for word in option)]


class PlainJava(Java):
    name = "java"
    helpers = """
      static Outspan context;
      static Outspan open(Map<String, String> options) { return Outspan.open(options); }
      static void show(Object value) { print(value); }
      static Object get(Object from, int i) {
        return from instanceof List<?> list ? list.get(i) : ((DeviceArray) from).get(i);
      }
      static void fill(Object array, Object... values) {
        for (int i = 0; i < values.length; i++) ((DeviceArray) array).set(i, values[i]);
      }
      static String nameOf(RuntimeException error) {
        return error.getClass().getSimpleName().replaceAll("(OutOfBounds)?Exception", "Error");
      }"""
    templates: ClassVar = Java.templates | {
        "call": "((OutspanFunction) {callee}).call(new Object[] {{{arguments}}})",
        "member": '((OutspanObject) {target}).member("{name}")',
        "invoke": '((OutspanObject) {target}).invoke("{name}", new Object[] {{{arguments}}})',
        "get": "get({target}, {index})",
        "length": "((DeviceArray) {target}).length()",
        "set": "((DeviceArray) {target}).set({index}, {value});",
        "iterate": "for (var element : (DeviceArray) {target}) show(element);",
    }


class TruffleJava(Java):
    name = "truffle"
    helpers = """
      static Context context;
      static Context open(Map<String, String> options) {
        return Context.newBuilder().allowAllAccess(true).allowExperimentalOptions(true).options(options)
            .option("engine.WarnInterpreterOnly", "false").build();
      }
      static void show(Object value) { print(context.asValue(value).as(Object.class)); }
      static void fill(Value array, Object... values) {
        for (int i = 0; i < values.length; i++) array.setArrayElement(i, values[i]);
      }
      static String nameOf(RuntimeException error) {
        return error instanceof PolyglotException guest
            ? guest.getGuestObject().getMember("name").asString() : error.getClass().getSimpleName();
      }"""
    templates: ClassVar = Java.templates | {
        "call": "{callee}.execute({arguments})",
        "member": '{target}.getMember("{name}")',
        "invoke": '{target}.invokeMember("{name}", new Object[] {{{arguments}}})',
        "get": "{target}.getArrayElement({index})",
        "length": "{target}.getArraySize()",
        "set": "{target}.setArrayElement({index}, {value});",
        "iterate": "for (var element : {target}.as(Iterable.class)) show(element);",
    }

    def outcome(self, failure, template):
        is_of_an_index = failure.kind == "IndexError" and template in {"get", "set"}
        return (
            Failure("ArrayIndexOutOfBoundsException", "Invalid array index ...")
            if is_of_an_index
            else failure
        )


JAVASCRIPT_PRELUDE = r"""'use strict';
function show(value) {
  const kind = typeof value === 'string' ? 'text' : typeof value;
  console.log(value == null ? 'none' : `${kind} ${value}`);
}
function attempt(work) {
  try {
    work();
    show(null);
  } catch (error) {
    console.log(`error ${error.name} ${error.message.split('\n')[0]}`);
  }
}
function run(work) {
  console.log(`case ${work.name}`);
  try {
    work();
  } catch (error) {
    console.log(`crash ${error}`);
  }
}
"""


class GraalJs(Dialect):
    binding, name = "jvm", "graaljs"
    file = "table.js"
    features: ClassVar = {"js"}
    templates: ClassVar = Python.templates | {
        "eval": "Polyglot.eval({language}, {text})",
        "length": "{target}.length",
        "bind": "const {variable} = {value};",
        "set": "{target}[{index}] = {value};",
        "show": "show({value});",
        "attempt": "attempt(() => {{ {statement} }});",
        "fill": "[{values}].forEach((value, i) => {{ {target}[i] = value; }});",
        "iterate": "for (const element of {target}) show(element);",
        "case": "function {name}() {{\n{body}\n}}",
        "run": "run({name});",
    }

    def outcome(self, failure, template):
        """Beyond an array, GraalJS reads undefined, and in strict mode refuses to write."""
        own = {"get": None, "set": Failure("TypeError", "writeArrayElement ...")}
        return own.get(template, failure) if failure.kind == "IndexError" else failure

    def source(self, cases, runs):
        return f"{JAVASCRIPT_PRELUDE}\n{cases}\n{runs}\n"

    def command(self, file, options):
        return [*LAUNCHER, *flags(options), file]


GRAALPY_HELPERS = """
def length(array):
    try:
        return len(array)
    except OverflowError:  # GraalPy's lists end at 2**31 elements.
        return polyglot.__get_size__(array)

def attempt(work):
    try:
        work()
        show(None)
    except polyglot.ForeignException as error:
        print("error", error.name, error.message.splitlines()[0])
    except Exception as error:
        print("error", type(error).__name__, error)
"""


class GraalPy(Python):
    binding, name = "jvm", "graalpy"
    templates: ClassVar = Python.templates | {"length": "length({target})"}

    def outcome(self, failure, template):
        is_of_an_index = failure.kind == "IndexError" and template in {"get", "set"}
        return Failure("IndexError", "...") if is_of_an_index else failure

    def source(self, cases, runs):
        return super().source(GRAALPY_HELPERS + cases, runs)

    def command(self, file, options):
        return [*LAUNCHER, *flags(options), file]


DIALECTS = [PlainJava(), TruffleJava(), GraalJs(), GraalPy()]
