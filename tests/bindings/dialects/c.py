import subprocess
from typing import ClassVar

from script import Dialect

PRELUDE = r"""#include <inttypes.h>
#include <outspan/polyglot.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

typedef outspan_value V;
#define VALUES(...) ((V[]){{0}, __VA_ARGS__} + 1)
#define ATTEMPT(...) if (setjmp(*(handler = &in_attempt)) == 0) { __VA_ARGS__ show((V){0}); } \
  else report("error"); handler = &in_case;

static outspan_polyglot* languages;
static jmp_buf in_case, in_attempt, *handler;
static outspan_status failure;
static V result;

static V check(outspan_status status) {
  if ((failure = status) != OUTSPAN_OK) longjmp(*handler, 1);
  return result;
}
static void report(const char* what) {
  const char* kinds[] = {"", "Compile", "Argument", "Kernel", "Capacity", "Worker", "Index", "", ""};
  const char* message = outspan_last_error();
  printf("%s %sError %.*s\n", what, kinds[failure], (int)strcspn(message, "\n"), message);
}
static V eval(const char* language, const char* text) {
  return check(outspan_polyglot_eval(languages, outspan_text(language), outspan_text(text), &result));
}
static V invoke(V target, const char* name, const V* arguments, size_t count) {
  return check(outspan_object_invoke(target.as.object, name, arguments, count, &result));
}
static void set(V array, int64_t index, V value) {
  check(outspan_object_set(array.as.object, index, &value));
}
static V get(V list, int64_t index) {
  if (list.kind == OUTSPAN_VALUE_LIST) return list.as.items[index];
  return check(outspan_object_get(list.as.object, index, &result));
}
static V length(V array) {
  outspan_object_info info;
  check(outspan_object_describe(array.as.object, &info));
  return outspan_integer(info.length);
}
static void show(V value) {
  if (value.kind == OUTSPAN_VALUE_NONE) puts("none");
  if (value.kind == OUTSPAN_VALUE_BOOLEAN) puts(value.as.integer ? "boolean true" : "boolean false");
  if (value.kind == OUTSPAN_VALUE_INTEGER) printf("number %" PRId64 "\n", value.as.integer);
  if (value.kind == OUTSPAN_VALUE_REAL) printf("number %.17g\n", value.as.real);
  if (value.kind == OUTSPAN_VALUE_TEXT) printf("text %s\n", value.as.text);
}
static void run(const char* name, void (*work)(void)) {
  printf("case %s\n", name);
  if (setjmp(*(handler = &in_case)) == 0) work(); else report("crash");
}
"""

MAIN = """int main(int count, char** words) {
  outspan_pair options[8];
  for (int i = 1; i < count; i += 2) options[i / 2] = (outspan_pair){words[i], words[i + 1]};
  if (outspan_polyglot_open(options, count / 2, &languages) != OUTSPAN_OK) return 1;
%s
  return outspan_polyglot_close(languages);
}
"""


class C(Dialect):
    binding = name = "c"
    file = "table.c"
    features: ClassVar = {"js"}
    templates: ClassVar = {
        "eval": "eval({language}, {text})",
        "call": "check(outspan_object_call({callee}.as.object, VALUES({arguments}), {count}, &result))",
        "member": 'check(outspan_object_member({target}.as.object, "{name}", &result))',
        "invoke": 'invoke({target}, "{name}", VALUES({arguments}), {count})',
        "get": "get({target}, {index})",
        "length": "length({target})",
        "list": "outspan_list(VALUES({items}), {count})",
        **{kind: f"outspan_{kind}({{value}})" for kind in ["integer", "real", "text", "boolean"]},
        "bind": "V {variable} = {value};",
        "set": "set({target}, {index}, {value});",
        "show": "show({value});",
        "attempt": "ATTEMPT({statement})",
        "fill": "for (int i = 0; i < {count}; ++i) set({target}, i, VALUES({values})[i]);",
        "iterate": "for (int i = 0; i < length({target}).as.integer; ++i) show(get({target}, i));",
        "case": "static void {name}(void) {{\n{body}\n}}",
        "run": 'run("{name}", {name});',
    }

    def source(self, cases, runs):
        return PRELUDE + cases + "\n" + MAIN % runs

    def command(self, file, options):
        subprocess.run(["cc", "-std=c99", file, "-loutspan", "-o", file.with_suffix("")], check=True)
        return [file.with_suffix(""), *(word for option in options.items() for word in option)]


DIALECTS = [C()]
