#pragma once
#include <string>

#include "footprint/addresses.hpp"
#include "footprint/footprint.hpp"
#include "footprint/index_summary.hpp"
#include "footprint/safety.hpp"

namespace outspan {

/// What keeps a launch from being split, or its pieces from being small.
struct Hindrance {
  std::string cause;  ///< A clause, which names the line. Empty if there is none.
  std::string cure;   ///< A clause in the imperative.
};

/// Bytes to which a launch does nothing but one kind of atomic update, whose results it ignores.
struct Reduction {
  ArrayId array{};
  ByteRange range;  ///< Of whole, aligned elements.
  ptx::AtomicOp operation = ptx::AtomicOp::Add;
  std::uint32_t bytes = 0;
};

/// The bytes that each piece of one launch can touch. Accesses outside an argument's view are left out,
/// as they fault.
///
/// Pieces that run one after another, with each block's trips in ascending order, give a result that the
/// whole launch could give, unless there is an `obstacle`.
class Footprints {
public:
  using IndexLoads = std::map<ptx::SiteId, Indices>;
  using Summaries = std::map<ptx::SiteId, SummaryPtr>;

  /// `labels` name the parameters in messages. Only with `proves_safety` is there any `safety`. `summaries`
  /// are of what `index_loads` gave without them, and the answers hold only as long as they do.
  Footprints(const ptx::Program& program, const Launch& launch, const std::vector<std::string>& labels,
             bool proves_safety = false, const Summaries& summaries = {});

  /// Without `overwrites`, which take longer to find.
  Footprint reach(const Piece& piece) const;
  Footprint of(const Piece& piece) const;

  /// The launch, with as many trips as can be told apart: one if it cannot be cut between trips. The last
  /// stands for all that follow.
  const Piece& extent() const { return extent_; }

  /// Of the whole grid; only roughly, for the largest ones.
  double threads() const { return threads_; }

  /// The loop whose trips are cut, if it carries state.
  struct Carried {
    ptx::LoopId loop = ptx::kNoLoop;
    std::uint64_t block_bytes = 0;
    std::uint32_t parameter = 0;
    ParameterSlot slot;
  };
  const Carried& carried() const { return carried_; }

  /// The arguments that the launch may write.
  std::vector<ArrayArgument> outputs() const;
  /// An array that is in one of them is touched nowhere else.
  std::vector<Reduction> reductions() const;
  /// The loads whose summaries could narrow the sites that may touch more than `bytes`.
  IndexLoads index_loads(std::uint64_t bytes) const;
  /// The parameters that are indexed by loaded data.
  std::vector<std::uint32_t> indirect_parameters() const;

  /// For each site, what holds in the whole launch.
  const IdVector<ptx::SiteId, Safety>& safety() const { return safety_; }
  /// The parameter behind a site, if there is one.
  std::optional<std::uint32_t> parameter_of(ptx::SiteId site) const;
  std::size_t site_count() const { return site_count_; }

  /// Why the launch must run whole.
  const Hindrance& obstacle() const { return obstacle_; }

  struct Explanation : Hindrance {
    bool is_limit_of_analysis = false;  ///< Otherwise the piece really spreads that far.
  };
  /// Why `piece` is as large as it is.
  Explanation explain_size(const Piece& piece) const;

private:
  /// In which spans a site runs.
  enum class Phase : std::uint8_t { Every, Own, First, Last };

  /// One site's accesses to one argument.
  struct SiteModel {
    ptx::Site site;
    std::uint32_t line = 0;
    std::string label;
    std::optional<ArrayArgument> argument;
    bool is_reached = false;
    bool is_used = false;  ///< It has a result, and that is read.
    Phase phase = Phase::Every;
    std::optional<footprint::Cause::Kind> blame;
    Hindrance doubt;  ///< Why its bounds may be loose.
    footprint::Addresses addresses;
    std::vector<footprint::Case> certain_writes;
    std::vector<ptx::SiteId> index_loads;  ///< Those that its address hangs on.
    bool is_unsigned = false;              ///< Its result is widened with zeroes.
  };
  struct SummarisedLoad {
    ptx::SiteId site{};
    footprint::Symbol symbol{};
    SummaryPtr summary;
  };
  /// A piece's bounds, which include its trips only for the sites in the loop.
  struct Scope {
    footprint::Bounds outside, inside;
    bool is_first = true, is_last = true;

    /// Null if the site does not run in the piece.
    const footprint::Bounds* of(const SiteModel& model) const;
  };
  class Analysis;

  Scope scope_of(const Piece& piece) const;
  static footprint::Addresses::Touched touched(const SiteModel& model, const Scope& scope);
  static ByteRange hull(const SiteModel& model, const Scope& scope);
  Footprint reach(const Piece& piece, const Scope& scope) const;
  footprint::Gathering::Use state_of(const Piece& piece, const Scope& scope) const;
  std::optional<Indices> indices_of(const SiteModel& load) const;

  std::vector<ArrayArgument> arguments_;
  /// One for each site, and then one for each argument that a printf or a site of unknown origin may reach.
  std::vector<SiteModel> models_;
  std::size_t site_count_ = 0;
  std::vector<SummarisedLoad> loads_;  // in the program's order
  std::array<std::optional<footprint::Symbol>, 4> axes_;
  Piece extent_;
  Carried carried_;
  double threads_;
  Hindrance obstacle_;
  IdVector<ptx::SiteId, Safety> safety_;
};

/// The parameter bytes that a launch's footprints depend on, and with `for_safety` its safety too.
Region steering_parameters(const ptx::Program& program, bool for_safety);

}  // namespace outspan
