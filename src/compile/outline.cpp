#include "compile/outline.hpp"

#include <algorithm>

namespace outspan {
namespace {

using Kind = Construct::Kind;

/// Deeper namespaces and classes are left as they are.
constexpr int kDeepestScope = 64;
constexpr std::string_view kAttributes =
    "__attribute__ __attribute __declspec __launch_bounds__ __align__ __builtin_align__ __cluster_dims__ "
    "__maxnreg__ __block_size__ alignas decltype typeof __typeof__ noexcept throw requires explicit _Pragma "
    "asm __asm__";
constexpr std::string_view kKeywords =
    "void bool char short int long float double signed unsigned auto const volatile struct class union enum "
    "final static extern inline typedef constexpr __device__ __constant__ __shared__";
constexpr std::string_view kFunctionSuffixes = "const volatile noexcept override final try throw requires";

/// Places count only the tokens that are not alternatives.
class Outliner {
public:
  Outliner(std::span<const Token> code, const Macros& macros) : code_(code), macros_(macros) {
    for (std::size_t i = 0; i < code.size(); ++i) {
      if (!code[i].is_alternative) places_.push_back(i);
    }
  }

  Outline run() && {
    match_brackets();
    if (!outline_.unmatched_line) read_scope(0, places_.size(), {});
    return std::move(outline_);
  }

private:
  struct Scope {
    std::optional<std::size_t> owner;
    std::string_view class_name;
    bool is_std = false;
    int depth = 0;
  };

  /// The parts of one declaration.
  struct Shape {
    std::size_t start = 0, end = 0;  // after any `template <...>`, and after the last token
    std::optional<std::size_t> name, parameters, body, class_key, class_body, initialiser;
    Names names;
    bool has_arguments = false;  // its name is followed by <...>
  };

  std::string_view text(std::size_t at) const { return at < places_.size() ? code_[places_[at]].text : ""; }
  bool is_word(std::size_t at) const { return at < places_.size() && code_[places_[at]].is_word(); }
  std::uint32_t line(std::size_t at) const { return code_[places_[at]].line; }
  std::size_t index(std::size_t at) const { return at < places_.size() ? places_[at] : code_.size(); }
  /// After a token, or after the brackets that it opens.
  std::size_t next(std::size_t at) const { return std::max(at, partners_[at]) + 1; }
  bool is_decoration(std::size_t at) const {
    return is_among(text(at), kAttributes) || macros_.has(text(at));
  }

  Names words(std::size_t begin, std::size_t end) const {
    return macros_.words_in(code_.subspan(index(begin), index(end) - index(begin)));
  }

  void match_brackets() {
    constexpr std::string_view kPairs = "()[]{}";
    partners_.resize(places_.size());
    std::vector<std::size_t> open;
    for (std::size_t at = 0; at < places_.size(); ++at) {
      const auto bracket = text(at).size() == 1 ? kPairs.find(text(at)) : std::string_view::npos;
      if (bracket == std::string_view::npos) continue;
      if (bracket % 2 == 0) {
        open.push_back(at);
      } else if (!open.empty() && text(open.back())[0] == kPairs[bracket - 1]) {
        partners_[open.back()] = at;
        open.pop_back();
      } else {
        outline_.unmatched_line = line(open.empty() || text(at) != "}" ? at : open.back());
        return;
      }
    }
    if (!open.empty()) outline_.unmatched_line = line(open.back());
  }

  /// After the <...> at `at`; `at` itself if there is none.
  std::size_t after_angles(std::size_t at, std::size_t end) const {
    if (text(at) != "<") return at;
    int depth = 0;
    for (auto i = at; i < end && text(i) != ";"; i = next(i)) {
      depth += text(i) == "<" && is_word(i - 1) ? 1 : text(i) == ">" ? -1 : 0;
      if (depth <= 0) return i + 1;
    }
    return at;
  }

  void read_scope(std::size_t at, std::size_t end, const Scope& scope) {
    if (scope.depth > kDeepestScope) return;
    while (at < end) {
      if (is_among(text(at), "; : public private protected")) {
        ++at;
      } else if (const auto brace = opening_of_scope(at, end)) {
        read_scope(*brace + 1, partners_[*brace],
                   {.is_std = scope.is_std || text(at + 1) == "std", .depth = scope.depth + 1});
        at = next(*brace);
      } else if (const auto after = end_of_lone_macro(at, end, scope)) {
        if (!scope.owner) add({}, at, *after, words(at, *after));
        at = *after;
      } else {
        at = read_declaration(at, end, scope);
      }
    }
  }

  /// The brace of a namespace, or of extern "C".
  std::optional<std::size_t> opening_of_scope(std::size_t at, std::size_t end) const {
    if (text(at) == "extern" && text(at + 1).starts_with('"') && text(at + 2) == "{") return at + 2;
    if (text(at) != "namespace" && (text(at) != "inline" || text(at + 1) != "namespace")) return std::nullopt;
    while (at < end && !is_among(text(at), "{ ; =")) at = next(at);
    return at < end && text(at) == "{" ? std::optional(at) : std::nullopt;
  }

  /// A macro that stands for whole declarations. One from an absent header shows by ending its line.
  std::optional<std::size_t> end_of_lone_macro(std::size_t at, std::size_t end, const Scope& scope) const {
    if (!is_word(at)) return std::nullopt;
    const bool is_call = text(at + 1) == "(";
    const auto after = is_call ? next(at + 1) : at + 1;
    if (macros_.is_statement(text(at))) return after;
    const bool is_unknown = is_call && !is_decoration(at) && text(at) != scope.class_name;
    const bool ends_line = after < end && is_word(after) && line(after) > line(after - 1) &&
                           !is_among(text(after), kFunctionSuffixes);
    return is_unknown && ends_line ? std::optional(after) : std::nullopt;
  }

  /// At the word `at`, which parentheses may follow. Returns where to go on.
  std::size_t read_word(std::size_t at, std::size_t end, Shape& shape) const {
    if (text(at) == kOperator) {
      auto open = text(at + 1) == "(" ? next(at + 1) : at + 1;
      while (open < end && !is_among(text(open), "( ;")) open = next(open);
      shape.name = at;
      if (text(open) == "(") shape.parameters = open;
      return open;
    }
    if (is_among(text(at), "struct class union enum") && !shape.class_key) shape.class_key = at;
    const auto after = after_angles(at + 1, end);
    if (is_among(text(at), kAttributes)) return text(after) == "(" ? next(after) : after;
    if (text(after) == "(" && macros_.takes_arguments(text(at)) && !is_among(text(next(after)), "; ("))
      return next(after);
    if (is_among(text(at), kKeywords)) return after;
    const bool is_call = text(after) == "(" && !is_among(text(after + 1), "* &");
    if (is_call) shape.parameters = after;
    if (is_call || is_among(text(after), ", ; = [ { : final") || is_decoration(after)) {
      shape.names.emplace(text(at));
      if (is_call || !shape.name) shape.name = at, shape.has_arguments = after > at + 1;
    }
    return after;
  }

  /// From after the parameters: finds the body, or else the `;`.
  void read_function(std::size_t at, std::size_t end, Shape& shape) const {
    std::optional<std::size_t> colon;
    for (; at < end && text(at) != ";"; at = next(at)) {
      if (text(at) == "=") shape.initialiser = at;
      if (shape.initialiser) continue;
      if (is_among(text(at), ": try") && !colon) colon = at;
      const bool initialises = colon && text(at - 1) != "try" && (is_word(at - 1) || text(at - 1) == ">");
      if (text(at) != "{" || initialises) continue;
      shape.body = colon.value_or(at);
      for (at = next(at); text(at) == "catch" && text(at + 1) == "(" && text(next(at + 1)) == "{";)
        at = next(next(at + 1));
      shape.end = at;
      return;
    }
    shape.end = std::min(at + 1, end);
  }

  Shape shape_at(std::size_t at, std::size_t end) const {
    while (text(at) == "template" && text(at + 1) == "<") at = std::max(after_angles(at + 1, end), at + 2);
    Shape shape{.start = at};
    bool is_in_value = false;
    while (at < end && text(at) != ";") {
      if (shape.parameters) {
        read_function(next(*shape.parameters), end, shape);
        return shape;
      }
      if (is_word(at) && !is_in_value) {
        at = read_word(at, end, shape);
        continue;
      }
      if (text(at) == "=" && !shape.initialiser) shape.initialiser = at;
      if (is_among(text(at), "= ,")) is_in_value = text(at) == "=";
      if (text(at) == ":" && shape.class_key && !shape.class_body) {  // Its bases declare nothing.
        while (at + 1 < end && !is_among(text(at), "{ ;")) at = next(at);
        if (at >= end || text(at) == ";") continue;
      }
      if (is_word(at)) at = after_angles(at + 1, end) - 1;
      if (text(at) == "(" && !is_in_value && is_among(text(at + 1), "* &") && is_word(partners_[at] - 1))
        shape.names.emplace(text(partners_[at] - 1));
      if (text(at) == "{" && !shape.initialiser) {
        if (shape.class_key && !shape.class_body) {
          shape.class_body = at;
        } else if (!is_among(text(next(at)), "; ,")) {  // The body of a function whose head is a macro.
          shape.body = at, shape.end = next(at);
          return shape;
        }
      }
      at = next(at);
    }
    shape.end = std::min(at + 1, end);
    return shape;
  }

  /// Whether the thing itself is const, and not only what it points to.
  bool is_constant(const Shape& shape, std::size_t end, const Names& head) const {
    if (head.contains("constexpr") || head.contains("consteval")) return true;
    if (shape.body) return false;
    auto from = shape.start;
    for (auto at = from; at < end; at = is_word(at) ? after_angles(at + 1, end) : next(at)) {
      if (text(at) == "*") from = at;
    }
    return words(from, end).contains("const");
  }

  Kind kind_of(const Shape& shape, const Names& head, bool is_constant) const {
    const auto first = text(shape.start);
    if (first == "static_assert" || (first == "using" && text(shape.start + 1) == "namespace"))
      return Kind::Other;
    if (head.contains("typedef") || is_among(first, "using namespace concept")) return Kind::Type;
    if (shape.parameters) {
      if (macros_.has(text(*shape.name))) return Kind::Other;
      const bool has_value = code_[index(*shape.parameters + 1)].kind == Token::Kind::Literal;
      const bool is_object = has_value || (is_constant && !head.contains("__device__"));
      return is_object && !shape.body && text(*shape.name) != kOperator ? Kind::Variable : Kind::Function;
    }
    if (shape.body || shape.names.empty() || macros_.has(*shape.names.begin())) return Kind::Other;
    const bool is_forward = shape.class_key && shape.name && *shape.name <= *shape.class_key + 2 &&
                            is_among(text(*shape.name - 1), "struct class union enum");
    return shape.class_body || is_forward ? Kind::Type : Kind::Variable;
  }

  std::size_t add(Construct construct, std::size_t begin, std::size_t end, const Names& head) {
    construct.begin = index(begin), construct.end = index(end);
    if (construct.body == 0) construct.body = construct.end;
    construct.is_kernel = head.contains("__global__");
    for (const auto* word : {"__global__", "__device__", "__constant__", "__shared__", "__managed__"})
      construct.is_device = construct.is_device || head.contains(word);
    construct.is_host = head.contains("__host__");
    construct.is_texture = head.contains("texture") || head.contains("surface");
    construct.is_virtual = head.contains("virtual");
    for (const auto* word : {"inline", "__inline__", "__inline", "__forceinline__", "template"})
      construct.is_inline = construct.is_inline || head.contains(word);
    outline_.constructs.push_back(std::move(construct));
    return outline_.constructs.size() - 1;
  }

  std::size_t read_declaration(std::size_t begin, std::size_t end, const Scope& scope) {
    const auto shape = shape_at(begin, end);
    const auto head_end =
        shape.parameters.value_or(shape.class_body.value_or(shape.initialiser.value_or(shape.end)));
    const auto head = words(begin, shape.body ? std::min(head_end, *shape.body) : head_end);
    Construct construct{.names = shape.names, .owner = scope.owner, .is_in_std = scope.is_std};
    construct.is_constant = is_constant(shape, head_end, head);
    construct.kind = kind_of(shape, head, construct.is_constant);
    construct.is_template = text(begin) == "template" && text(begin + 1) == "<" && text(begin + 2) != ">";
    construct.is_specialisation =
        shape.has_arguments || (text(begin) == "template" && !construct.is_template);
    if (shape.name) {
      const auto name = text(*shape.name), before = *shape.name > begin ? text(*shape.name - 1) : "";
      construct.is_qualified = before == "::" || (before == "~" && text(*shape.name - 2) == "::");
      construct.is_implicit = name == kOperator || name == scope.class_name || before == "~" ||
                              (construct.is_qualified && is_among(text(*shape.name - 2), name));
      if (construct.kind == Kind::Function && !shape.class_body) construct.names = {std::string(name)};
    }
    if (construct.kind == Kind::Other) construct.names.clear();
    if (construct.kind == Kind::Function && shape.body) construct.body = index(*shape.body);

    auto owner = scope.owner;
    if (!owner || construct.kind == Kind::Function) {
      const auto place = add(std::move(construct), begin, shape.end, head);
      owner = owner.value_or(place);
    }
    if (shape.class_body && !shape.parameters) read_class(shape, *owner, scope, head);
    return std::max(shape.end, begin + 1);
  }

  void read_class(const Shape& shape, std::size_t owner, const Scope& scope, const Names& head) {
    const auto open = *shape.class_body, close = partners_[open];
    if (text(*shape.class_key) != "enum") {
      const auto name = shape.name && *shape.name < open ? text(*shape.name) : "";
      read_scope(open + 1, close, {owner, name, scope.is_std, scope.depth + 1});
    } else if (!scope.owner) {
      outline_.constructs[owner].names.merge(words(open, close));
    }
    // In `struct Options {...} options;` the variable is the host's, though the type may not be.
    const auto& type = outline_.constructs[owner];
    if (scope.owner || type.is_device || type.is_constant || head.contains("typedef")) return;
    Construct variable{.kind = Kind::Variable};
    for (auto at = close + 1; at + 1 < shape.end && text(at) != "="; at = next(at)) {
      if (is_decoration(at) || text(at).starts_with("__") || text(at) == "const") return;
      if (is_word(at)) variable.names.emplace(text(at));
    }
    if (!variable.names.empty()) add(std::move(variable), close + 1, shape.end - 1, {});
  }

  std::span<const Token> code_;
  const Macros& macros_;
  std::vector<std::size_t> places_, partners_;
  Outline outline_;
};

}  // namespace

Outline outline_of(std::span<const Token> code, const Macros& macros) { return Outliner(code, macros).run(); }

}  // namespace outspan
