#pragma once
#include <memory>
#include <mutex>

#include "controller/variables.hpp"
#include "plan/queued_launch.hpp"

namespace outspan {

/// Cuts one kernel's launches, and remembers the recent ones. Scalars that steer no address and no branch,
/// such as a time step, may differ between launches that share a cut. Safe to use from any thread.
class CutCache {
public:
  struct Choice {
    std::size_t build = 0;  ///< The one to run.
    Cut cut;
    /// The cut holds only while the summaries of these have these serials.
    std::map<Indices, std::uint64_t> summaries;
  };
  using Summarise = std::function<SummaryPtr(const Indices&)>;

  /// `builds` are of one source, and must outlive the cache. The first is the one to analyse; a second,
  /// faster one is analysed too, and chosen wherever it is cut as well.
  /// So must `variables`, which has an entry for each of them.
  CutCache(const std::vector<CompiledKernel>& builds, const std::vector<VariableArguments>& variables,
           bool for_gpus);

  /// `launch` has only the kernel's own arguments. Index arrays are summarised only if the launch has to be
  /// split, or if `needs_reason`. Throws Interrupted, and what `summarise` does.
  std::shared_ptr<const Choice> choose(const Launch& launch, const CutLimits& limits,
                                       const Summarise& summarise, bool needs_reason = false);
  /// A LaunchRequest::cut_thinly, for a choice of this build that needed no summaries. It is not interrupted.
  CutPtr cut_thinly(const Launch& launch, CutLimits limits, std::size_t build);

private:
  using Analyses = std::vector<Footprints>;  // of each build

  /// What is known of launches that differ at most in their arrays' contents.
  struct Entry {
    std::vector<Footprints::IndexLoads> loads;  // of each build
    std::shared_ptr<const Choice> plain, summarised;

    std::size_t pieces() const;
  };

  std::string key_of(const Launch& launch, const CutLimits& limits) const;
  Footprints analyse(std::size_t build, const Launch& launch, const CutLimits& limits,
                     const Footprints::Summaries& summaries = {}) const;
  Entry first_look(const Launch& launch, const CutLimits& limits) const;
  static Choice work_out(const Analyses& analyses, const CutLimits& limits);
  std::optional<Entry> find(const std::string& key);
  void keep(std::string key, const Entry& entry);

  const std::vector<CompiledKernel>& builds_;
  const std::vector<VariableArguments>& variables_;
  std::vector<ByteRange> steering_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::size_t pieces_ = 0;
};

}  // namespace outspan
