#pragma once
#include "controller/cut_cache.hpp"

namespace outspan {

/// Cuts one kernel's launches and hands them to a context. It owns nothing in that context, so the context's
/// record can keep it, and launch again after the kernel has gone. Safe to use from any thread.
class Launcher : public std::enable_shared_from_this<Launcher> {
public:
  using Builds = std::vector<CompiledKernel>;  ///< As CutCache takes them.

  /// Adds the builds to the context. Its owner drops their `ids`.
  Launcher(Context& context, Builds builds, Variables& variables);

  const Builds& builds() const { return builds_; }
  const std::vector<KernelId>& ids() const { return ids_; }
  /// Whether the same input always gives the same result, but for the rounding of floating-point atomics.
  bool is_repeatable() const { return is_repeatable_; }

  /// `given` has only the kernel's own arguments. `check` runs under the context's lock, and may throw to
  /// refuse.
  void launch(Context& context, const Launch& given, CutLimits limits, const std::function<void()>& check);
  std::shared_ptr<const CutCache::Choice> choose(Context& context, const Launch& given,
                                                 const CutLimits& limits, bool needs_reason);
  Launch with_variables(const Launch& given, std::size_t build) const;

private:
  Builds builds_;
  std::vector<VariableArguments> variable_arguments_;  // of each build
  CutCache cuts_;
  std::vector<KernelId> ids_;
  bool is_repeatable_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace outspan
