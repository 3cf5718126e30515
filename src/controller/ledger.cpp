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
        constexpr bool kIsInbound = std::is_same_v<Order, step::Fetch> || std::is_same_v<Order, step::Upload> ||
                                    std::is_same_v<Order, step::Move> || std::is_same_v<Order, step::Restore> ||
                                    std::is_same_v<Order, step::ReadFile>;
        if constexpr (requires { order.part; }) {
          if (!kIsInbound || !is_executor_lost) return &order.part;
        }
        return nullptr;
      },
      step.action);
}

}  // namespace

void Ledger::show(Trouble& trouble) {
  trouble.is_seen = true;
  throw Error(trouble.failure);
}

void Ledger::open(StepId operation, Effects effects, std::uint64_t launch) {
  open_.emplace_hint(open_.end(), operation, Entry{std::move(effects), launch});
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

Ledger::TroublePtr Ledger::obstacle(const Entry& entry) const {
  for (const auto& [array, footprint] : entry.effects) {
    const auto found = stains_.find(array);
    if (found == stains_.end()) continue;
    for (const auto& stain : found->second) {
      if (footprint.reads.overlaps(stain.bytes)) return stain.trouble;
    }
  }
  return entry.trouble;
}

bool Ledger::is_spoilt(ArrayId array, ByteRange range) const {
  return obstacle({{{array, {.reads = range}}}}) != nullptr;
}

void Ledger::check(StepId operation) {
  if (const auto trouble = obstacle(open_.at(operation))) show(*trouble);
}

void Ledger::conclude(StepId operation) {
  const auto entry = std::move(open_.at(operation));
  open_.erase(operation);
  const auto trouble = obstacle(entry);
  for (const auto& [array, footprint] : entry.effects) {
    trouble ? spoil(array, footprint.writes, trouble, operation)
            : heal(array, footprint.overwrites, operation);
  }
  if (trouble && entry.launch != 0) list(trouble);
}

void Ledger::fail(const Step& step, Failure failure) {
  const auto launch = owner(step.id).launch;
  if (launch != 0) failure.message = fmt::format("Launch {} failed: {}", launch, failure.message);
  fail(step, std::make_shared<Trouble>(Trouble{std::move(failure)}), false);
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
  heal(array, bytes, since);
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
}

void Ledger::raise_unseen() {
  for (const auto& trouble : listed_) {
    if (!trouble->is_seen) show(*trouble);
  }
}

}  // namespace outspan
