#pragma once
#include <deque>
#include <set>

#include "base/error.hpp"
#include "plan/planner.hpp"

namespace outspan {

/// Knows which operations have failed, which bytes that has spoilt, and what the program has been told.
/// An operation goes by the id of its conclusion.
class Ledger {
public:
  /// One failure, however far it spreads.
  struct Trouble {
    Failure failure;
    bool is_listed = false, is_seen = false;
    bool may_pass = false;  ///< It is a loss from which the context may yet recover.
  };
  using TroublePtr = std::shared_ptr<Trouble>;

  /// `launch` counts from 1, and is 0 for any other operation. For a chain it is the first.
  void open(StepId operation, Effects effects, std::uint64_t launch, Operation::Calls calls = {});
  StepId latest() const { return latest_; }
  bool is_open_up_to(StepId operation) const { return !open_.empty() && open_.begin()->first <= operation; }
  /// The launches of open chains.
  std::size_t open_calls() const { return open_calls_; }
  /// The steps of this open operation lie among those of others, which end with `last`.
  void interleave(const Steps& steps, StepId last);
  /// What keeps the operation from succeeding, if anything: a failed step, or spoilt input.
  TroublePtr trouble_of(StepId operation) const {
    return obstacle(open_.at(operation).effects, open_.at(operation).trouble);
  }
  /// Throws that.
  void check(StepId operation);
  /// Spoils what the operation writes if it failed, and otherwise heals what it overwrites.
  void conclude(StepId operation);

  void fail(const Step& step, Failure failure);
  void fail(StepId operation, const TroublePtr& loss) { open_.at(operation).trouble = loss; }
  /// For one launch of a step::Chain.
  void fail_call(const Step& step, std::uint32_t call, Failure failure);
  /// The step's worker, or the source of its bytes, is lost.
  void fail(const Step& step, const TroublePtr& loss, bool is_executor_lost);
  /// No operation opened so far heals these bytes.
  void lose(const std::map<ArrayId, Region>& bytes, const TroublePtr& loss);
  bool is_spoilt(ArrayId array, const Region& bytes) const;
  bool is_spoilt_otherwise(ArrayId array, const TroublePtr& than_by) const;
  std::set<ArrayId> spoilt_by(const TroublePtr& trouble) const;
  /// The arrays that a trouble which will not pass has spoilt since the last call, even if they have healed.
  std::set<ArrayId> take_spoilt() { return std::exchange(lately_spoilt_, {}); }
  /// The launches that a trouble which may pass has failed, or whose text was not to be trusted.
  std::set<std::uint64_t>& lost_launches() { return lost_launches_; }
  std::uint64_t launch_of(StepId step) { return owner(step).launch; }
  void forget(ArrayId array) { stains_.erase(array); }

  /// The program will hear of it, unless it is shown first.
  void list(const TroublePtr& trouble);
  [[noreturn]] static void show(Trouble& trouble);
  /// Throws the earliest failure that the program has not seen, if there is one.
  void raise_unseen();

private:
  struct Entry {
    Effects effects;
    std::uint64_t launch = 0;
    Operation::Calls calls;
    std::map<std::uint32_t, TroublePtr> failed_calls;
    TroublePtr trouble;
    std::vector<StepId> steps;  ///< In order, and only if they are interleaved.
    StepId last_of_group{};
  };
  struct Stain {
    Region bytes;
    TroublePtr trouble;
    StepId since{};  ///< Only later operations heal it.
  };

  Entry& owner(StepId step);
  /// What has spoilt its input, or else `own`.
  TroublePtr obstacle(const Effects& effects, const TroublePtr& own) const;
  void blame(std::uint64_t launch, const TroublePtr& trouble);
  void settle(const Effects& effects, const TroublePtr& trouble, StepId since, StepId by);
  void spoil(ArrayId array, const Region& bytes, const TroublePtr& trouble, StepId since);
  void heal(ArrayId array, const Region& bytes, StepId by);

  std::map<StepId, Entry> open_;
  StepId latest_{};
  std::size_t open_calls_ = 0;
  std::map<ArrayId, std::vector<Stain>> stains_;
  std::deque<TroublePtr> listed_;
  std::set<ArrayId> lately_spoilt_;
  std::set<std::uint64_t> lost_launches_;
};

}  // namespace outspan
