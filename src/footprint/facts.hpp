#pragma once
#include <map>
#include <optional>
#include <string_view>

#include "footprint/system.hpp"

namespace outspan::footprint {

/// Why a value is not known exactly.
struct Cause {
  enum class Kind : std::uint8_t { Arithmetic, Wrap, Data, Loop };

  std::string_view phrase;  ///< Completes "'x' is indexed by ...".
  std::uint32_t line = 0;
  Kind kind = Kind::Arithmetic;
};

enum class FormulaId : std::uint32_t {};
inline constexpr FormulaId kTrue{0}, kFalse{1};
/// May or may not hold. It is taken to hold, and whatever rests on it is inexact.
inline constexpr FormulaId kUnknown{2};

/// A statement about symbols. There is no negation: both polarities are built from the source.
struct Formula {
  enum class Kind : std::uint8_t { All, Any, Unknown, NonNegative, Defines };
  Kind kind = Kind::All;
  std::vector<FormulaId> parts;
  Form form;
  Symbol symbol{};  ///< Defines: it equals `form`, which names only earlier symbols.
};

struct SymbolFacts {
  Interval range;
  /// Holds wherever the symbol has a value.
  FormulaId definition = kTrue;
  std::optional<Cause> cause;
  /// Set if the symbol counts how often an index wrapped round, at that line.
  std::optional<std::uint32_t> wraps_at;
  bool is_quotient = false;
};

/// One of the values that a choice can take, and when.
struct Alternative {
  FormulaId when = kTrue;
  Form value;
};

/// All that is known about one launch's symbols. Makes new symbols for what is not linear.
class Facts {
public:
  Facts();

  const Formula& operator[](FormulaId id) const { return formulas_[id]; }
  const SymbolFacts& operator[](Symbol symbol) const { return symbols_[symbol]; }
  SymbolFacts& operator[](Symbol symbol) { return symbols_[symbol]; }

  Symbol add_symbol(Interval range, std::optional<Cause> cause = std::nullopt);
  /// From the symbols' ranges alone.
  Interval range_of(const Form& form) const;
  std::optional<Cause> cause_of(const Form& form) const;

  FormulaId all(const std::vector<FormulaId>& parts);
  FormulaId any(const std::vector<FormulaId>& parts);
  FormulaId at_most(const Form& small, const Form& large);

  Form choice(std::vector<Alternative> alternatives);
  /// A choice that always has a symbol, so that the conditions are known wherever the value is used.
  Symbol named(const std::vector<Alternative>& alternatives);

  struct Division {
    Form quotient, remainder;
  };
  /// Rounds down; divisor > 0.
  Division divide(const Form& dividend, Wide divisor);

  /// The number that the low `bits` of `form` stand for.
  Form exact(const Form& form, unsigned bits, bool is_signed, std::uint32_t line);

  /// The work done on these facts so far; see effort_so_far.
  std::uint64_t effort() const { return effort_so_far() - effort_before_; }

private:
  FormulaId combine(Formula::Kind kind, const std::vector<FormulaId>& parts);
  FormulaId defines(Symbol symbol, const Form& form);

  IdVector<FormulaId, Formula> formulas_;
  IdVector<Symbol, SymbolFacts> symbols_;
  std::map<std::pair<Form, Wide>, Division> divisions_;
  std::uint64_t effort_before_ = effort_so_far();
};

/// The form with the smallest factors that is the same modulo 2^bits.
Form reduced(const Form& form, unsigned bits);

}  // namespace outspan::footprint
