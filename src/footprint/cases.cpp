#include "footprint/cases.hpp"

#include <deque>
#include <set>

namespace outspan::footprint {
namespace {

using Kind = Formula::Kind;

constexpr std::size_t kMostCases = 64;
/// Bounds the work on one case when an index or a guard hangs on a long computation.
constexpr std::size_t kMostSymbols = 48, kMostSymbolsWhenSpent = 12, kMostSteps = 256;
/// Beyond these, alternatives are not told apart. A million is about a fifth of a second.
constexpr std::uint64_t kEffortPerQuestion = 100'000, kEffortPerLaunch = 1'000'000;

/// A case in the making.
class Draft {
public:
  Draft(const Facts& facts, const Form& value) : facts_(&facts), value_(value) { introduce(value); }

  /// Takes in all of `formula` that involves no alternatives.
  void assume(FormulaId formula) {
    pending_.push_back(formula);
    for (; !pending_.empty(); pending_.pop_front()) {
      if (assumed_.insert(pending_.front()).second) absorb(pending_.front());
    }
  }

  /// The next set of alternatives, those that decide the value coming first.
  std::optional<FormulaId> take_fork() {
    if (forks_.empty()) return std::nullopt;
    const auto fork = forks_.front();
    forks_.pop_front();
    return fork;
  }

  void give_up_exactness() { is_exact_ = false; }

  Case finish() const {
    Case result{system_, value_, is_exact_};
    for (auto definition = definitions_.rbegin(); definition != definitions_.rend(); ++definition) {
      result.system.substitute(definition->first, definition->second);
      result.value = result.value.with(definition->first, definition->second);
    }
    for (const auto symbol : symbols_) {
      if (!(*facts_)[symbol].wraps_at) continue;
      const auto wraps = result.system.bounds_of(symbol);
      if (wraps && wraps->low == wraps->high) {
        result.system.substitute(symbol, wraps->low);
        result.value = result.value.with(symbol, wraps->low);
      } else if (result.value.factor_of(symbol) != 0) {
        result.wraps_at = (*facts_)[symbol].wraps_at;
      }
    }
    return result;
  }

private:
  void introduce(const Form& form) {
    const auto most_symbols = facts_->effort() < kEffortPerLaunch ? kMostSymbols : kMostSymbolsWhenSpent;
    for (const auto& term : form.terms()) {
      if (!symbols_.insert(term.symbol).second) continue;
      const auto& known = (*facts_)[term.symbol];
      system_.bound(term.symbol, known.range);
      is_exact_ &= !known.cause;
      pending_.push_back(symbols_.size() > most_symbols ? kUnknown : known.definition);
    }
  }

  void absorb(FormulaId id) {
    const auto& formula = (*facts_)[id];
    switch (formula.kind) {
      case Kind::All: pending_.insert(pending_.end(), formula.parts.begin(), formula.parts.end()); break;
      case Kind::Any: formula.parts.empty() ? system_.require(-1) : forks_.push_back(id); break;
      case Kind::Unknown: is_exact_ = false; break;
      case Kind::NonNegative:
        introduce(formula.form);
        system_.require(formula.form);
        break;
      case Kind::Defines:
        introduce(formula.form);
        definitions_.emplace(formula.symbol, formula.form);
        break;
    }
  }

  const Facts* facts_;
  Form value_;
  System system_;
  std::set<Symbol> symbols_;
  std::set<FormulaId> assumed_;
  std::map<Symbol, Form> definitions_;
  std::deque<FormulaId> pending_, forks_;
  bool is_exact_ = true;
};

bool is_viable(const Draft& draft) { return !draft.finish().system.is_empty(); }

void expand(const Facts& facts, Draft draft, std::size_t budget, std::uint64_t last_effort,
            std::vector<Case>& cases) {
  for (std::size_t step = 0; const auto fork = draft.take_fork(); ++step) {
    if (step == kMostSteps || facts.effort() > last_effort) {
      draft.give_up_exactness();
      break;
    }
    std::vector<Draft> branches;
    for (const auto part : facts[*fork].parts) {
      auto branch = draft;
      branch.assume(part);
      if (is_viable(branch)) branches.push_back(std::move(branch));
    }
    if (branches.size() == 1) {
      draft = std::move(branches[0]);
    } else if (branches.size() > budget) {
      draft.give_up_exactness();
    } else {
      for (auto& branch : branches)
        expand(facts, std::move(branch), budget / branches.size(), last_effort, cases);
      return;
    }
  }
  cases.push_back(draft.finish());
}

}  // namespace

std::vector<Case> cases_of(const Facts& facts, FormulaId condition, const Form& value) {
  Draft draft(facts, value);
  draft.assume(kTrue);  // Follows the value's definitions first.
  draft.assume(condition);
  std::vector<Case> cases;
  if (is_viable(draft))
    expand(facts, std::move(draft), kMostCases,
           std::min(facts.effort() + kEffortPerQuestion, kEffortPerLaunch), cases);
  return cases;
}

}  // namespace outspan::footprint
