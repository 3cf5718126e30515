#include "controller/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace outspan {
namespace {

/// A program that never looks at its failures must not run out of memory for them.
constexpr std::size_t kMostListed = 1024;

/// The bytes that the planner takes for valid somewhere although the step did not bring them.
/// What a lost worker was to receive does not count: the planner forgets that worker's copies.
const step::Part* undelivered(const Step& step, bool is_executor_lost) {
  return std::visit(
      [&]<class Order>(const Order& order) -> const step::Part* {
        constexpr bool kIsInbound =
            std::is_same_v<Order, step::Fetch> || std::is_same_v<Order, step::Upload> ||
            std::is_same_v<Order, step::Move> || std::is_same_v<Order, step::Restore> ||
            std::is_same_v<Order, step::ReadFile>;
        if constexpr (requires { order.part; }) {
          if (!kIsInbound || !is_executor_lost) return &order.part;
        }
        return nullptr;
      },
      step.action);
}

Ledger::TroublePtr trouble_in(std::uint64_t launch, Failure failure) {
  if (launch != 0) failure.message = fmt::format("Launch {} failed: {}", launch, failure.message);
  return std::make_shared<Ledger::Trouble>(Ledger::Trouble{std::move(failure)});
}

}  // namespace

void Ledger::show(Trouble& trouble) {
  trouble.is_seen = true;
  throw Error(trouble.failure);
}

void Ledger::open(StepId operation, Effects effects, std::uint64_t launch, Operation::Calls calls) {
  open_calls_ += calls.order.size();
  open_.emplace_hint(open_.end(), operation, Entry{std::move(effects), launch, std::move(calls)});
  latest_ = operation;
}

void Ledger::interleave(const Steps& steps, StepId last) {
  auto& entry = open_.at(steps.back().id);
  std::ranges::transform(steps, std::back_inserter(entry.steps), &Step::id);
  entry.last_of_group = last;
}

Ledger::Entry& Ledger::owner(StepId step) {
  return std::find_if(open_.lower_bound(step), open_.end(),
                      [&](const auto& entry) {
                        return entry.second.steps.empty() ||
                               std::ranges::binary_search(entry.second.steps, step);
                      })
      ->second;
}

Ledger::TroublePtr Ledger::obstacle(const Effects& effects, const TroublePtr& own) const {
  for (const auto& [array, footprint] : effects) {
    const auto found = stains_.find(array);
    if (found == stains_.end()) continue;
    for (const auto& stain : found->second) {
      if (footprint.reads.overlaps(stain.bytes)) return stain.trouble;
    }
  }
  return own;
}

bool Ledger::is_spoilt(ArrayId array, const Region& bytes) const {
  return stains_.contains(array) && obstacle({{array, {.reads = bytes}}}, nullptr) != nullptr;
}

bool Ledger::is_spoilt_otherwise(ArrayId array, const TroublePtr& than_by) const {
  const auto found = stains_.find(array);
  return found != stains_.end() &&
         std::ranges::any_of(found->second, [&](const Stain& stain) { return stain.trouble != than_by; });
}

std::set<ArrayId> Ledger::spoilt_by(const TroublePtr& trouble) const {
  std::set<ArrayId> arrays;
  for (const auto& [array, stains] : stains_) {
    if (std::ranges::count(stains, trouble, &Stain::trouble) > 0) arrays.insert(array);
  }
  return arrays;
}

void Ledger::blame(std::uint64_t launch, const TroublePtr& trouble) {
  if (!trouble || launch == 0) return;
  list(trouble);
  if (trouble->may_pass) lost_launches_.insert(launch);
}

void Ledger::check(StepId operation) {
  if (const auto trouble = trouble_of(operation)) show(*trouble);
}

void Ledger::settle(const Effects& effects, const TroublePtr& trouble, StepId since, StepId by) {
  for (const auto& [array, footprint] : effects) {
    heal(array, trouble ? footprint.writes : footprint.overwrites, by);
    if (trouble) spoil(array, footprint.writes, trouble, since);
  }
}

void Ledger::conclude(StepId operation) {
  const auto entry = std::move(open_.extract(operation).mapped());
  const auto& [links, order] = entry.calls;
  open_calls_ -= order.size();
  if (order.empty()) {
    const auto trouble = obstacle(entry.effects, entry.trouble);
    settle(entry.effects, trouble, operation, operation);
    blame(entry.launch, trouble);
  }
  if (stains_.empty() && !entry.trouble && entry.failed_calls.empty()) return;
  // A chain's stains date from its step, so that its later launches can heal them.
  for (std::uint32_t call = 0; call < order.size(); ++call) {
    const auto failed = entry.failed_calls.find(call);
    const auto& effects = *links[order[call]];
    const auto trouble = obstacle(
        effects, entry.trouble || failed == entry.failed_calls.end() ? entry.trouble : failed->second);
    settle(effects, trouble, entry.trouble ? operation : StepId{raw(operation) - 1}, operation);
    blame(entry.launch + call, trouble);
  }
}

void Ledger::fail(const Step& step, Failure failure) {
  fail(step, trouble_in(owner(step.id).launch, std::move(failure)), false);
}

void Ledger::fail_call(const Step& step, std::uint32_t call, Failure failure) {
  auto& entry = owner(step.id);
  entry.failed_calls[call] = trouble_in(entry.launch + call, std::move(failure));
}

void Ledger::fail(const Step& step, const TroublePtr& loss, bool is_executor_lost) {
  auto& entry = owner(step.id);
  if (!entry.trouble) entry.trouble = loss;
  // In a group, the bytes may be a later launch's, so that one's conclusion must not heal them.
  if (const auto* part = undelivered(step, is_executor_lost))
    spoil(part->array, Region::of(part->strips), entry.trouble, std::max(step.id, entry.last_of_group));
}

void Ledger::lose(const std::map<ArrayId, Region>& bytes, const TroublePtr& loss) {
  for (const auto& [array, own] : bytes) spoil(array, own, loss, latest_);
}

void Ledger::list(const TroublePtr& trouble) {
  if (trouble->is_listed) return;
  std::erase_if(listed_, [](const TroublePtr& old) { return old->is_seen; });
  trouble->is_listed = true;
  if (listed_.size() < kMostListed) listed_.push_back(trouble);
}

void Ledger::spoil(ArrayId array, const Region& bytes, const TroublePtr& trouble, StepId since) {
  if (bytes.empty()) return;
  if (!trouble->may_pass) lately_spoilt_.insert(array);
  heal(array, bytes, since);
  for (auto& stain : stains_[array]) {
    if (stain.since == since && stain.trouble == trouble) return stain.bytes.add(bytes);
  }
  stains_[array].push_back({bytes, trouble, since});
  list(trouble);
}

void Ledger::heal(ArrayId array, const Region& bytes, StepId by) {
  const auto found = stains_.find(array);
  if (found == stains_.end()) return;
  for (auto& stain : found->second) {
    if (stain.since < by) stain.bytes.remove(bytes);
  }
  std::erase_if(found->second, [](const Stain& stain) { return stain.bytes.empty(); });
  if (found->second.empty()) stains_.erase(found);
}

void Ledger::raise_unseen() {
  for (const auto& trouble : listed_) {
    if (!trouble->is_seen) show(*trouble);
  }
}

}  // namespace outspan
