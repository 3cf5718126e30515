#pragma once
#include <optional>
#include <set>

#include "base/launch.hpp"
#include "plan/policy_settings.hpp"

namespace outspan {

/// Chooses as GrOUT or GrCUDA would. For that it keeps their view of things, in which a whole array is valid
/// in a place or not. That view only guides the choice: what moves is the planner's business.
class Policy {
public:
  /// An array argument of a launch. One that is passed twice is listed twice.
  struct Use {
    ArrayId array{};
    std::uint64_t bytes = 0;
    bool writes = false;
  };
  struct Choice {
    Place place = 0;
    bool has_rotated = false;
    std::optional<std::uint64_t> stream;  ///< That of the parent which it continues.
  };

  /// There are `places` of them, numbered from 0.
  Policy(PolicySettings settings, std::size_t places) : settings_(std::move(settings)), places_(places) {}

  const PolicySettings& settings() const { return settings_; }
  bool is_named() const { return settings_.rule != PolicySettings::Rule::Auto; }
  /// A DeviceId. Choosing one by hand ends automatic placement.
  void set_current(Place device);
  Place current() const { return current_; }

  /// `candidates` ascend, and are not empty.
  Choice choose(const std::vector<Place>& candidates, const std::vector<Use>& uses) const;
  /// The launch runs in `places`, which are several if it was split, whatever was chosen.
  void record(const Choice& choice, const std::set<Place>& places, const std::vector<Use>& uses);

  void use_on_host(ArrayId array, bool writes);
  void distribute(ArrayId array);
  /// The program has waited for every launch.
  void synchronize() { streams_.clear(), finished_ = launches_; }
  void forget(ArrayId array) { arrays_.erase(array); }

private:
  struct Ancestor {
    std::uint64_t launch = 0;  ///< Counted from 1.
    Place place = 0;
  };
  struct ArrayState {
    std::set<Place> holders;
    std::optional<Ancestor> writer;
    std::map<Place, std::uint64_t> readers;  ///< The latest in each place, since it was written.
  };

  std::set<Place> everywhere() const;
  ArrayState state_of(ArrayId array) const;
  std::vector<Ancestor> pending_parents(const std::vector<Use>& uses) const;
  Choice by_rule(const std::vector<Place>& candidates, const std::vector<Use>& uses) const;
  std::optional<Place> by_data(const std::vector<Place>& candidates, const std::vector<Use>& uses) const;
  double transfer_time(const Use& use, const std::set<Place>& holders, Place to) const;

  PolicySettings settings_;
  std::size_t places_;
  Place current_ = 0;
  std::uint64_t launches_ = 0, finished_ = 0, rotation_ = 0, run_ = 0, launches_in_run_ = 0;
  std::map<ArrayId, ArrayState> arrays_;
  /// A busy stream goes by its latest launch, which no other has continued.
  std::map<std::uint64_t, Place> streams_;
};

}  // namespace outspan
