#include "compat/expression.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace outspan::compat {
namespace {

constexpr int kDeepest = 200;

Expression literal(Value value) {
  return [value = std::move(value)](Object&) { return value; };
}

Expression lookup(std::vector<std::string> path) {
  return [path = std::move(path)](Object& root) {
    auto value = root.member(path.front());
    for (const auto& name : std::span(path).subspan(1)) {
      const auto* scope = value.as<ObjectPtr>();
      if (scope == nullptr)
        throw ArgumentError(
            fmt::format("'{}' is looked up in {}. Name a namespace before '::'.", name, describe(value)));
      value = ObjectPtr(*scope)->member(name);
    }
    return value;
  };
}

Expression application(Expression callee, std::vector<Expression> arguments) {
  return [callee = std::move(callee), arguments = std::move(arguments)](Object& root) {
    const auto function = callee(root);
    List values;
    for (const auto& argument : arguments) values.push_back(argument(root));
    return call(function, values);
  };
}

class Parser {
public:
  explicit Parser(std::string_view text) : scanner_(text, "The expression") {}

  Expression whole() {
    auto result = expression();
    scanner_.expect_end();
    return result;
  }

private:
  Expression expression() {
    if (auto text = scanner_.quoted()) return literal(std::move(*text));
    const bool is_rooted = scanner_.accept("::");
    std::vector<std::string> path;
    do {
      const auto name = scanner_.word();
      if (!name && !is_rooted && path.empty()) return literal(sum());
      if (!name) scanner_.fail("a name");
      path.push_back(*name);
    } while (scanner_.accept("::"));
    if (scanner_.sees("[") && !is_rooted && path.size() == 1) return array_of(path.front());
    if (!scanner_.accept("(")) return lookup(path);
    std::vector<Expression> arguments;
    if (!scanner_.sees(")")) {
      do {
        arguments.push_back(nested(&Parser::expression));
      } while (scanner_.accept(","));
    }
    scanner_.expect(")");
    return application(lookup(path), std::move(arguments));
  }

  Expression array_of(const std::string& type) {
    std::vector<Expression> arguments{literal(type)};
    while (scanner_.accept("[")) {
      arguments.push_back(literal(sum()));
      scanner_.expect("]");
    }
    return application(lookup({"DeviceArray"}), std::move(arguments));
  }

  std::int64_t sum() {
    auto value = product();
    while (true) {
      const auto at_operator = scanner_;
      if (scanner_.accept("+")) {
        value = in_range(__int128_t{value} + product(), at_operator);
      } else if (scanner_.accept("-")) {
        value = in_range(__int128_t{value} - product(), at_operator);
      } else {
        return value;
      }
    }
  }

  std::int64_t product() {
    auto value = factor();
    while (true) {
      const auto at_operator = scanner_;
      if (scanner_.accept("*")) {
        value = in_range(__int128_t{value} * factor(), at_operator);
      } else if (scanner_.accept("/") || scanner_.accept("%")) {
        const __int128_t divisor = factor();
        if (divisor == 0) at_operator.fail("a divisor other than zero");
        value = in_range(at_operator.sees("/") ? value / divisor : value % divisor, at_operator);
      } else {
        return value;
      }
    }
  }

  std::int64_t factor() {
    const auto start = scanner_;
    if (const auto number = scanner_.integer()) return *number;
    if (scanner_.accept("-")) return in_range(-__int128_t{nested(&Parser::factor)}, start);
    if (!scanner_.accept("("))
      scanner_.fail("an integer, or one such as float[100], CU or DeviceArray(\"int\", 4)");
    const auto value = nested(&Parser::sum);
    scanner_.expect(")");
    return value;
  }

  static std::int64_t in_range(__int128_t value, const Scanner& place) {
    if (value < INT64_MIN || value > INT64_MAX) place.fail("numbers whose result fits 64 bits");
    return static_cast<std::int64_t>(value);
  }

  template <class Result>
  Result nested(Result (Parser::*read)()) {
    if (++depth_ > kDeepest) scanner_.fail("it with less nesting");
    auto result = (this->*read)();
    --depth_;
    return result;
  }

  Scanner scanner_;
  int depth_ = 0;
};

}  // namespace

Expression parse_expression(std::string_view text) { return Parser(text).whole(); }

}  // namespace outspan::compat
