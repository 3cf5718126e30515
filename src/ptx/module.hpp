#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/launch.hpp"

/// PTX as it is written: functions, variables and instructions, with no meaning attached.
namespace outspan::ptx {

/// The name under which the user's source is compiled; line numbers refer to this file.
inline constexpr std::string_view kSourceName = "kernel.cu";

struct ScalarType {
  char kind = 'b';  ///< b, s, u, f, or p for a predicate.
  unsigned bits = 0;
  bool is_signed() const { return kind == 's'; }
  bool is_float() const { return kind == 'f'; }
};

/// Reads "u32", "f64", "pred" and the like.
std::optional<ScalarType> scalar_type(std::string_view name);

struct Operand {
  enum class Kind : std::uint8_t {
    Name,     ///< A register, variable or label, plus `value` as an offset.
    Integer,  ///< `value`
    Single,   ///< `value` holds the bits of a float,
    Double,   ///< or of a double.
    Address,  ///< [name + value]; the name may be empty.
    List,     ///< {items}, (items) or item|item
  };
  Kind kind = Kind::Name;
  std::string name;
  std::uint64_t value = 0;
  bool negated = false;
  bool is_pair = false;  ///< A list written item|item.
  std::vector<Operand> items;

  /// The bits of an immediate when it is used as `type`.
  std::uint64_t bits_as(ScalarType type) const;
};

struct Instruction {
  std::string opcode;                  ///< "ld"
  std::vector<std::string> modifiers;  ///< "global", "f32"
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  std::uint32_t scope = 0;
  std::uint32_t line = 0;          ///< In the user's source; 0 when unknown.
  bool forbids_unrolling = false;  ///< It follows a `.pragma "nounroll"`.

  bool has(std::string_view modifier) const;
  std::string spelling() const;
};

struct Variable {
  /// An initial value that is the address of another variable or function.
  struct Reference {
    std::uint64_t at = 0;
    std::string name;
    std::uint64_t offset = 0;
  };
  std::string name;
  std::string space;  ///< "reg", "param", "shared", "local", "const" or "global"
  ScalarType type;
  std::uint64_t bytes = 0, alignment = 1;
  bool is_array = false;
  bool is_extern = false;
  bool is_pointer = false;  ///< A parameter that is declared to be one.
  bool is_family = false;   ///< %r<9> declares %r0 to %r8.
  Bytes initial;
  std::vector<Reference> references;
  std::optional<std::uint32_t> parameter;  ///< The kernel's that points to it, if it is an array.
};

/// The names declared between one pair of braces.
struct Scope {
  std::uint32_t parent = 0;
  std::map<std::string, Variable, std::less<>> variables;
  std::map<std::string, std::size_t, std::less<>> labels;  ///< To the next instruction's index.
  std::map<std::string, std::vector<std::string>, std::less<>> branch_targets;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  std::vector<Variable> parameters, results;
  bool is_address_taken = false;   ///< Anywhere in the module, where its address has become a number.
  std::uint64_t most_threads = 0;  ///< From __launch_bounds__; 0 when there is none.
  std::string tuning;              ///< Its directives for the assembler, as written.
  std::vector<Scope> scopes;       ///< The first is the body. Empty for a mere declaration.
  std::vector<Instruction> instructions;
};

/// Of the instruction set.
struct Version {
  unsigned major = 0, minor = 0;
  auto operator<=>(const Version&) const = default;
};

struct Module {
  Version version;
  unsigned architecture = 0;  ///< 75 for sm_75.
  std::map<std::string, Function, std::less<>> functions;
  std::map<std::string, Variable, std::less<>> variables;
};

/// Throws CompileError, with the line of the PTX, for text that is not PTX.
Module parse(std::string_view text);

}  // namespace outspan::ptx
