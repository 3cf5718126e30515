#pragma once
#include <memory>
#include <mutex>

#include "controller/variables.hpp"
#include "plan/cutter.hpp"

namespace outspan {

/// Cuts one kernel's launches, and remembers the recent ones. Scalars that steer no address and no branch,
/// such as a time step, may differ between launches that share a cut. Safe to use from any thread.
class CutCache {
public:
  struct Choice {
    std::size_t build = 0;  ///< The one to run.
    Cut cut;
  };

  /// `builds` are of one source, and must outlive the cache. The first is the one to analyse; a second,
  /// faster one is analysed too, and chosen wherever it is cut as well.
  /// So must `variables`, which has an entry for each of them.
  CutCache(const std::vector<CompiledKernel>& builds, const std::vector<VariableArguments>& variables,
           bool for_gpus);

  /// `launch` has only the kernel's own arguments. Throws Interrupted.
  std::shared_ptr<const Choice> choose(const Launch& launch, const CutLimits& limits);

private:
  std::string key_of(const Launch& launch, const CutLimits& limits) const;
  Choice work_out(const Launch& launch, const CutLimits& limits) const;

  const std::vector<CompiledKernel>& builds_;
  const std::vector<VariableArguments>& variables_;
  std::vector<ByteRange> steering_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Choice>> choices_;
  std::size_t pieces_ = 0;
};

}  // namespace outspan
