#pragma once
#include <map>
#include <string>

#include "base/launch.hpp"
#include "footprint/cases.hpp"
#include "footprint/safety.hpp"
#include "ptx/program.hpp"

namespace outspan {

/// What a piece does to one array.
struct ArrayFootprint {
  Region reads, writes;  ///< May be too large, never too small.
  Region overwrites;     ///< Written for certain. May be too small, never too large.

  Region touched() const;
  /// What must hold the array's contents before the piece starts: all but what it only overwrites.
  Region needed() const;
};

struct Footprint {
  struct Site {
    ArrayId array{};
    ByteRange range;  ///< Empty for a site that names no argument.
  };
  IdVector<ptx::SiteId, Site> sites;
  std::map<ArrayId, ArrayFootprint> arrays;
};

/// The bytes that each piece of one launch can touch. Accesses outside an argument's view are left out,
/// as they fault.
///
/// Pieces that run one after another, with each block's trips in ascending order, give a result that the
/// whole launch could give, unless there is an `obstacle`.
class Footprints {
public:
  /// `labels` name the parameters in messages. Only with `proves_safety` is there any `safety`.
  Footprints(const ptx::Program& program, const Launch& launch, const std::vector<std::string>& labels,
             bool proves_safety = false);

  /// Without `overwrites`, which take longer to find.
  Footprint reach(const Piece& piece) const;
  Footprint of(const Piece& piece) const;

  /// The launch, with as many trips as can be told apart: one if it cannot be cut between trips.
  const Piece& extent() const { return extent_; }

  /// Of the whole grid; only roughly, for the largest ones.
  double threads() const { return threads_; }

  /// The arguments that the launch may write.
  std::vector<ArrayArgument> outputs() const;

  /// For each site, what holds in the whole launch.
  const IdVector<ptx::SiteId, Safety>& safety() const { return safety_; }
  /// The parameter behind a site, if there is one.
  std::optional<std::uint32_t> parameter_of(ptx::SiteId site) const;

  /// Why the launch must run whole; empty if it need not.
  const std::string& obstacle() const { return obstacle_; }

  struct Explanation {
    std::string text;
    bool is_limit_of_analysis = false;  ///< Otherwise the piece really spreads that far.
  };
  /// Why `piece` is as large as it is.
  Explanation explain_size(const Piece& piece) const;

private:
  static constexpr footprint::Symbol kOffset{~0U};

  /// One case of a site, with all symbols but the offset and the piece's axes eliminated.
  struct Shadow {
    footprint::System system;
    footprint::Wide origin = 0, unit = 1;  ///< The byte offset is origin + unit * kOffset.
    bool is_constant = false;
  };
  struct SiteModel {
    ptx::Site site;
    std::uint32_t line = 0;
    std::string label;
    std::optional<ArrayArgument> argument;
    bool is_reached = false, in_span_loop = false;
    std::string doubt;  ///< Why its bounds may be loose.
    bool may_wrap = false;
    std::vector<Shadow> shadows;
    std::vector<footprint::Case> certain_writes;
  };
  /// An array in which printf may find a string, anywhere.
  struct PrintedArray {
    ArrayArgument argument;
    std::string doubt;
  };
  class Analysis;

  footprint::System confined(footprint::System system, const SiteModel& model, const Piece& piece) const;
  std::optional<footprint::Interval> offsets(const SiteModel& model, const Piece& piece) const;
  ByteRange range(const SiteModel& model, const Piece& piece) const;

  std::vector<ArrayArgument> arguments_;
  std::vector<ArrayArgument> bank_;  // those of them that are __constant__ variables
  std::vector<PrintedArray> printed_;
  IdVector<ptx::SiteId, SiteModel> sites_;
  std::array<std::optional<footprint::Symbol>, 4> axes_;
  Piece extent_;
  double threads_;
  std::string obstacle_;
  IdVector<ptx::SiteId, Safety> safety_;
};

/// The parameter bytes that a launch's footprints depend on, and with `for_safety` its safety too.
Region steering_parameters(const ptx::Program& program, bool for_safety);

}  // namespace outspan
