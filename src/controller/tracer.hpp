#pragma once
#include <unordered_map>

#include "plan/planner.hpp"
#include "trace/timeline.hpp"
#include "wire/messages.hpp"

namespace outspan {

/// Turns the reports of steps into a timeline.
class Tracer {
public:
  /// Times count from here. Throws ArgumentError.
  explicit Tracer(const std::filesystem::path& path);

  /// Call before the rest. It must outlive this.
  void describe(const Cluster& cluster);
  void name(KernelId kernel, std::string name) {
    names_[kernel] = std::make_shared<std::string>(std::move(name));
  }
  void forget(KernelId kernel) { names_.erase(kernel); }
  /// The steps are on behalf of this launch.
  void expect(const Steps& steps, std::uint64_t launch);
  void time(const Step& step, const wire::Report& report);
  /// For every step, after `time`.
  void finish(const Step& step);
  void flush() noexcept { timeline_.flush(); }

private:
  struct Cause {
    std::shared_ptr<const std::string> kernel;
    std::uint64_t launch = 0;
  };

  std::chrono::nanoseconds now() const { return std::chrono::steady_clock::now() - start_; }
  void track_disk(const Step& step);

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  trace::Timeline timeline_;
  const Cluster* cluster_ = nullptr;
  std::map<KernelId, std::shared_ptr<const std::string>> names_;
  std::unordered_map<StepId, Cause> causes_;
  /// What to add to each process's clock. No report arrives before it was sent, so the least is the best.
  std::map<WorkerId, std::chrono::nanoseconds> offsets_;
  std::map<std::pair<WorkerId, std::optional<std::uint32_t>>, StepId> latest_levels_;
  std::map<WorkerId, PageSet> on_disk_;
};

}  // namespace outspan
