from typing import ClassVar

from script import Dialect, flags

PRELUDE = """def show(value)
  case value
  when nil then puts "none"
  when true, false then puts "boolean #{value}"
  when String then puts "text #{value}"
  else puts "number #{value}"
  end
end

def attempt
  yield
  show(nil)
rescue Outspan::Error => error
  puts "error #{error.class.name.delete_prefix('Outspan::')} #{error.message.lines.first}"
end

def run(name)
  puts "case #{name}"
  send(name)
rescue StandardError => error
  puts "crash #{error.inspect}"
end
"""


class Ruby(Dialect):
    binding = name = "ruby"
    file = "table.rb"
    features: ClassVar = {"js"}
    templates: ClassVar = {
        "eval": "Polyglot.eval({language}, {text})",
        "call": "{callee}.call({arguments})",
        "member": "{target}.{name}",
        "invoke": "{target}.{name}({arguments})",
        "get": "{target}[{index}]",
        "length": "{target}.size",
        "list": "[{items}]",
        **dict.fromkeys(["integer", "real", "text", "boolean"], "{value}"),
        "bind": "{variable} = {value}",
        "set": "{target}[{index}] = {value}",
        "show": "show({value})",
        "attempt": "attempt {{ {statement} }}",
        "fill": "[{values}].each_with_index {{ |value, i| {target}[i] = value }}",
        "iterate": "{target}.each {{ |element| show(element) }}",
        "case": "def {name}\n{body}\nend",
        "run": "run(:{name})",
    }

    def source(self, cases, runs):
        return f"{PRELUDE}\n{cases}\n{runs}\n"

    def command(self, file, options):
        return ["outspan", "ruby", "--polyglot", "--jvm", *flags(options), file]


DIALECTS = [Ruby()]
