#pragma once
#include "footprint/footprints.hpp"
#include "footprint/semantics.hpp"
#include "ptx/carry.hpp"

namespace outspan {

/// Prepares the Footprints of one launch.
class Footprints::Analysis {
public:
  Analysis(Footprints& result, const ptx::Program& program, const Launch& launch,
           const std::vector<std::string>& labels, const Summaries& summaries);

  void run();
  /// Comes last, so that the work on other spaces is not taken from the footprints.
  void prove_safety();

private:
  // analysis.cpp: a model of each site.
  SiteModel model_of(const ptx::Site& site);
  void add_cases(SiteModel& model, const ArrayArgument& argument, bool is_one_of_several);
  void add_chosen_arguments(const SiteModel& model);
  void add_printed_arrays();
  std::vector<ptx::SiteId> index_loads_behind(ptx::ValueId address) const;

  // span_choice.cpp: the loop whose trips are cut.
  void choose_span_loop();
  std::string try_to_cut(ptx::LoopId loop, bool is_plain);
  Phase phase_of(const ptx::Site& site) const;
  void confirm_span_loop();
  Hindrance uncut_loop_around(const SiteModel& model) const;

  // obstacles.cpp
  static void blame(SiteModel& model, const footprint::Cause& cause);
  Hindrance obstacle_in(const SiteModel& model, const Scope& whole) const;
  Hindrance find_obstacle() const;

  Footprints& result_;
  const ptx::Program& program_;
  const Launch& launch_;
  const std::vector<std::string>& labels_;
  footprint::Semantics semantics_;
  IdVector<ptx::ValueId, bool> used_;
  std::vector<footprint::Symbol> kept_;  // those that pieces narrow
  ptx::LoopId span_loop_ = ptx::kNoLoop;
  std::optional<ptx::Carry> carry_;
  std::map<ptx::LoopId, std::string> uncut_;  // why not, as a clause
};

}  // namespace outspan
