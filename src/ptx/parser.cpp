#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <numeric>

#include "base/text.hpp"
#include "ptx/expand.hpp"
#include "ptx/function_addresses.hpp"
#include "ptx/lexer.hpp"
#include "ptx/limits.hpp"
#include "ptx/module.hpp"

namespace outspan::ptx {
namespace {

constexpr std::uint64_t kLargestVariable = std::uint64_t{1} << 40;
constexpr int kDeepestOperand = 8;

bool is_state_space(std::string_view word) {
  return word == ".reg" || word == ".param" || word == ".shared" || word == ".local" || word == ".const" ||
         word == ".global" || word == ".tex";
}

bool starts_number(std::string_view word) {
  return word == "-" || (!word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) != 0);
}

class Parser {
public:
  /// In PTX from elsewhere, the user's source is the first file.
  explicit Parser(std::string_view text) : lexer_(text) {
    const auto& tokens = lexer_.tokens();
    for (std::size_t i = 0; i + 2 < tokens.size(); ++i) {
      const auto path = tokens[i + 2].text;
      if (tokens[i].text == ".file" &&
          (path.ends_with(fmt::format("/{}\"", kSourceName)) || path == fmt::format("\"{}\"", kSourceName))) {
        source_file_ = parse_count(tokens[i + 1].text).value_or(0);
      }
    }
  }

  Module module() {
    Module result;
    bool is_extern = false;
    std::map<std::string, std::string, std::less<>> aliases;
    while (!lexer_.at_end()) {
      const auto word = lexer_.take();
      if (word == ".extern") {
        is_extern = true;
        continue;
      }
      if (word == ".version") {
        const auto text = lexer_.take();
        const auto dot = text.find('.');
        result.version = {static_cast<unsigned>(digits(text.substr(0, dot), 10)),
                          static_cast<unsigned>(digits(text.substr(dot + 1), 10))};
      } else if (word == ".target") {
        const auto name = lexer_.take();  // sm_90a, compute_75
        std::from_chars(name.begin() + (name.find('_') + 1), name.end(), result.architecture);
        lexer_.skip_line();
      } else if (word == ".address_size") {
        if (number().value != 64) lexer_.fail("its addresses are not 64 bits wide");
      } else if (word == ".file") {
        lexer_.skip_line();
      } else if (word == ".section") {
        skip_through("}");
      } else if (word == ".alias") {
        auto& target = aliases[std::string(lexer_.take())];
        lexer_.expect(",");
        target = lexer_.take();
        lexer_.expect(";");
      } else if (word == ".pragma") {
        skip_through(";");
      } else if (word == ".entry" || word == ".func") {
        auto parsed = function(word == ".entry");
        auto& known = result.functions[parsed.name];
        if (known.scopes.empty()) known = std::move(parsed);
      } else if (is_state_space(word)) {
        declarations(word, is_extern, result.variables);
      } else if (word != ".visible" && word != ".weak" && word != ".common") {
        lexer_.fail(fmt::format("'{}' starts no declaration", word));
      }
      is_extern = false;
    }
    link_functions(result, aliases);
    return result;
  }

private:
  using Location = std::array<std::uint64_t, 3>;  // file, line, column

  void skip_through(std::string_view closer) {
    while (lexer_.take() != closer) {
    }
  }

  std::uint64_t digits(std::string_view text, int base) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
    if (error != std::errc{} || end != text.end()) lexer_.fail(fmt::format("'{}' is not a number", text));
    return value;
  }

  Operand number() {
    const bool negative = lexer_.accept("-");
    std::string text = lowercase(lexer_.take());
    const auto with_sign = [&](Operand::Kind kind, std::uint64_t bits, unsigned sign_bit) {
      return Operand{.kind = kind, .value = bits ^ (std::uint64_t{negative} << sign_bit)};
    };
    if (text.starts_with("0f")) return with_sign(Operand::Kind::Single, digits(text.substr(2), 16), 31);
    if (text.starts_with("0d")) return with_sign(Operand::Kind::Double, digits(text.substr(2), 16), 63);
    if (!text.starts_with("0x") && text.find_first_of(".e") != std::string::npos) {
      if (text.ends_with('e')) {  // The exponent's sign split the word.
        text += lexer_.take();
        text += lexer_.take();
      }
      double value = 0;
      const char* last = text.data() + text.size();
      if (std::from_chars(text.data(), last, value).ptr != last)
        lexer_.fail("'" + text + "' is not a number");
      return with_sign(Operand::Kind::Double, std::bit_cast<std::uint64_t>(value), 63);
    }
    if (text.ends_with('u')) text.pop_back();
    const auto value = text.starts_with("0x")   ? digits(text.substr(2), 16)
                       : text.starts_with("0b") ? digits(text.substr(2), 2)
                                                : digits(text, text.starts_with('0') ? 8 : 10);
    return {.kind = Operand::Kind::Integer, .value = negative ? -value : value};
  }

  std::uint64_t offset() { return lexer_.accept("+") || lexer_.peek() == "-" ? number().value : 0; }

  Operand operand(int depth = 0) {
    if (depth > kDeepestOperand) lexer_.fail("an operand is nested too deeply");
    if (starts_number(lexer_.peek())) return number();
    Operand result;
    if (lexer_.accept("[")) {
      result.kind = Operand::Kind::Address;
      if (!starts_number(lexer_.peek())) result.name = lexer_.take();
      result.value = result.name.empty() ? number().value : offset();
      while (lexer_.accept(",")) result.items.push_back(operand(depth + 1));  // texture coordinates
      lexer_.expect("]");
    } else if (lexer_.peek() == "{" || lexer_.peek() == "(") {
      const std::string_view closer = lexer_.take() == "{" ? "}" : ")";
      result.kind = Operand::Kind::List;
      while (!lexer_.accept(closer)) {
        if (!result.items.empty()) lexer_.expect(",");
        result.items.push_back(operand(depth + 1));
      }
    } else {
      result.negated = lexer_.accept("!");
      result.name = lexer_.take();
      result.value = offset();
    }
    if (!lexer_.accept("|")) return result;
    return {.kind = Operand::Kind::List, .is_pair = true, .items = {result, operand(depth + 1)}};
  }

  /// Reads the words between the state space and the name.
  Variable attributes(std::string_view space) {
    Variable result{.space = std::string(space.substr(1))};
    std::uint64_t elements = 1, alignment = 0;
    while (lexer_.peek().starts_with('.')) {
      const auto word = lexer_.take().substr(1);
      result.is_pointer |= word.starts_with("ptr");
      if (word.ends_with("align")) {
        const auto value = number().value;
        if (!result.is_pointer) alignment = value;
      } else if (word == "attribute") {
        skip_through(")");
      } else if (word == "v2" || word == "v4") {
        elements = word == "v2" ? 2 : 4;
      } else if (const auto type = scalar_type(word)) {
        result.type = *type;
      }
    }
    result.bytes = elements * std::max(result.type.bits / 8, 1U);
    result.alignment = std::max(alignment, result.bytes);
    if (result.alignment > kLargestVariable) lexer_.fail("an alignment is too large");
    if (!std::has_single_bit(result.alignment)) lexer_.fail("an alignment is no power of two");
    return result;
  }

  Variable declarator(Variable variable) {
    variable.name = lexer_.take();
    if (lexer_.accept("<")) {
      variable.is_family = true;
      skip_through(">");
    }
    while (lexer_.accept("[")) {
      const auto length = lexer_.peek() == "]" ? 0 : number().value;
      if (length != 0 && variable.bytes > kLargestVariable / length) lexer_.fail("a variable is too large");
      variable.bytes *= length;
      variable.is_array = true;
      lexer_.expect("]");
    }
    if (lexer_.accept("=")) initialiser(variable);
    if (!variable.references.empty() && ++linked_variables_ > kMostLinkedVariables)
      lexer_.fail(fmt::format("more than {} variables start with addresses in them", kMostLinkedVariables));
    variable.bytes = std::max<std::uint64_t>(variable.bytes, variable.initial.size());
    return variable;
  }

  void initialiser(Variable& variable) {
    int depth = 0;
    do {
      while (lexer_.accept("{")) ++depth;
      initial_element(variable);
      while (depth > 0 && lexer_.accept("}")) --depth;
    } while (depth > 0 && lexer_.accept(","));
  }

  void initial_element(Variable& variable) {
    std::uint64_t bits = 0;
    // An address inside a byte array is spelt one byte at a time: 0xFF(name), 0xFF00(name), ...
    const bool is_masked = starts_number(lexer_.peek()) && lexer_.peek(1) == "(";
    if (starts_number(lexer_.peek()) && !is_masked) {
      bits = number().bits_as(variable.type);
    } else {
      const bool is_first_byte = !is_masked || number().value == 0xff;
      if (is_masked) lexer_.expect("(");
      const bool is_generic = lexer_.accept("generic") && lexer_.accept("(");
      Variable::Reference reference{.at = variable.initial.size(), .name = std::string(lexer_.take())};
      if (is_generic) lexer_.expect(")");
      reference.offset = offset();
      if (is_masked) lexer_.expect(")");
      if (is_first_byte) variable.references.push_back(std::move(reference));
    }
    for (unsigned byte = 0; byte < variable.type.bits / 8; ++byte, bits >>= 8) {
      variable.initial.push_back(static_cast<std::uint8_t>(bits));
    }
  }

  void declarations(std::string_view space, bool is_extern,
                    std::map<std::string, Variable, std::less<>>& into) {
    auto common = attributes(space);
    common.is_extern = is_extern;
    do {
      auto variable = declarator(common);
      // A family and a single register may share a stem: %r<9> and %r.
      into[variable.name + (variable.is_family ? "<>" : "")] = variable;
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  std::vector<Variable> parameter_list() {
    std::vector<Variable> result;
    if (!lexer_.accept("(")) return result;
    while (!lexer_.accept(")")) {
      if (!result.empty()) lexer_.expect(",");
      if (result.size() == kMostParameters) lexer_.fail("a function has too many parameters");
      result.push_back(declarator(attributes(lexer_.take())));
    }
    return result;
  }

  void check_parameter_bytes(const Function& kernel) const {
    std::uint64_t bytes = 0;
    for (const auto& parameter : kernel.parameters)
      bytes = round_up(bytes, parameter.alignment) + parameter.bytes;
    if (bytes > kMostParameters)
      lexer_.fail(fmt::format("a kernel's parameters take more than {} bytes", kMostParameters));
  }

  Function function(bool is_kernel) {
    Function result{.is_kernel = is_kernel, .results = parameter_list()};
    result.name = lexer_.take();
    result.parameters = parameter_list();
    if (is_kernel) check_parameter_bytes(result);
    while (true) {
      const auto word = lexer_.take();
      if (word == ";") return result;
      if (word == "{") break;
      if (word == ".pragma") skip_through(";");
      const bool counts_threads = word == ".maxntid" || word == ".reqntid";
      if (!counts_threads && word != ".minnctapersm" && word != ".maxnreg") continue;
      std::vector sizes{number().value};
      while (lexer_.accept(",")) sizes.push_back(number().value);
      result.tuning += fmt::format("{} {}\n", word, fmt::join(sizes, ", "));
      if (counts_threads)
        result.most_threads =
            std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{1}, std::multiplies());
    }
    body(result);
    expand_instructions(result);
    return result;
  }

  Location location() { return {number().value, number().value, number().value}; }

  /// Code inlined from a header gets the line of the user's call.
  void source_line() {
    const auto here = location();
    if (here[0] == source_file_ && here[1] != 0) line_ = static_cast<std::uint32_t>(here[1]);
    if (lexer_.accept(",")) {
      skip_through("inlined_at");
      const auto caller = user_lines_.find(location());
      if (here[0] != source_file_ && caller != user_lines_.end()) line_ = caller->second;
    }
    user_lines_[here] = line_;
  }

  void label(std::string_view name, Function& function, Scope& scope) {
    if (lexer_.accept(".branchtargets")) {
      auto& targets = scope.branch_targets[std::string(name)];
      do targets.emplace_back(lexer_.take());
      while (lexer_.accept(","));
      lexer_.expect(";");
    } else if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      skip_through(";");
    } else {
      scope.labels[std::string(name)] = function.instructions.size();
    }
  }

  Instruction instruction(std::string_view word, std::uint32_t scope) {
    Instruction result{
        .scope = scope, .line = line_, .forbids_unrolling = std::exchange(forbids_unrolling_, false)};
    if (word == "@") {
      result.guard = operand();
      word = lexer_.take();
    }
    for (std::size_t dot = word.rfind('.'); dot != std::string_view::npos; dot = word.rfind('.')) {
      if (result.modifiers.size() == kMostModifiers) lexer_.fail("an instruction has too many modifiers");
      result.modifiers.emplace(result.modifiers.begin(), word.substr(dot + 1));
      word = word.substr(0, dot);
    }
    result.opcode = word;
    while (!lexer_.accept(";")) {
      if (!result.operands.empty()) lexer_.expect(",");
      result.operands.push_back(operand());
    }
    return result;
  }

  void body(Function& function) {
    line_ = 0;
    function.scopes.emplace_back();
    for (std::uint32_t scope = 0, depth = 0;;) {
      const auto word = lexer_.take();
      if (word == "}" && scope == 0) return;
      if (word == "}") {
        scope = function.scopes[scope].parent;
        --depth;
      } else if (word == "{") {
        if (++depth > kDeepestScope)
          lexer_.fail(fmt::format("braces are nested more than {} deep", kDeepestScope));
        function.scopes.push_back({.parent = scope});
        scope = static_cast<std::uint32_t>(function.scopes.size() - 1);
      } else if (word == ".loc") {
        source_line();
      } else if (word == ".pragma") {
        forbids_unrolling_ |= lexer_.peek() == "\"nounroll\"";
        skip_through(";");
      } else if (is_state_space(word)) {
        declarations(word, false, function.scopes[scope].variables);
      } else if (lexer_.accept(":")) {
        label(word, function, function.scopes[scope]);
      } else if (word != ";") {
        function.instructions.push_back(instruction(word, scope));
      }
    }
  }

  Lexer lexer_;
  std::uint64_t source_file_ = 1;
  std::size_t linked_variables_ = 0;
  std::uint32_t line_ = 0;
  bool forbids_unrolling_ = false;
  std::map<Location, std::uint32_t> user_lines_;
};

}  // namespace

Module parse(std::string_view text) { return Parser(text).module(); }

}  // namespace outspan::ptx
