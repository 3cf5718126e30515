#include "controller/launcher.hpp"

#include <list>

#include "controller/explanation.hpp"

namespace outspan {
namespace {

/// While the launch was being cut, a worker was lost, a pool could not grow, or an index array was written.
struct StaleCut : std::exception {};

/// Whether its result can depend on the time, or on which thread comes first.
bool rests_on_chance(const ptx::Program& program) {
  const auto is_used = program.used_values();
  return program.uses(ptx::Op::Clock) || std::ranges::any_of(program.sites, [&](const ptx::Site& site) {
           return site.is_atomic() && site.value != ptx::kNoValue &&
                  (is_used[site.value] || site.atomic == ptx::AtomicOp::Exchange ||
                   site.atomic == ptx::AtomicOp::CompareSwap);
         });
}

/// It is freed after its launch, in program order like any other array.
class Scratch {
public:
  Scratch(Context& context, std::uint64_t bytes) : context_(context) {
    std::tie(array_.id, array_.base) = context.add_array({.bytes = bytes}, std::make_shared<Lease>());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { context_.free_array(array_.id); }

  const ScratchArray& array() const { return array_; }

private:
  Context& context_;
  ScratchArray array_;
};

}  // namespace

Launcher::Launcher(Context& context, Builds builds, Variables& variables)
    : builds_(std::move(builds)),
      cuts_(builds_, variable_arguments_, context.architecture() != 0),
      is_repeatable_(!rests_on_chance(builds_.front().program)) {
  for (const auto& build : builds_) variable_arguments_.emplace_back(build, variables);
  for (const auto& build : builds_) ids_.push_back(context.add_kernel(build.image));
}

std::shared_ptr<const CutCache::Choice> Launcher::choose(Context& context, const Launch& given,
                                                         const CutLimits& limits, bool needs_reason) {
  return cuts_.choose(
      given, limits, [&](const Indices& indices) { return context.summarise(indices); }, needs_reason);
}

Launch Launcher::with_variables(const Launch& given, std::size_t build) const {
  auto launch = variable_arguments_[build].added_to(given);
  launch.kernel = ids_[build];
  return launch;
}

void Launcher::launch(Context& context, const Launch& given, CutLimits limits,
                      const std::function<void()>& check) {
  const auto& image = builds_.front().image;
  for (bool has_restored = false;; limits = context.limits()) {
    const auto choice = choose(context, given, limits, false);
    const auto& cut = choice->cut;
    LaunchRequest request{with_variables(given, choice->build), {choice, &cut}};
    if (choice->summaries.empty() && cut.pieces() > cut.shares.size())
      request.cut_thinly = [self = shared_from_this(), given, limits, build = choice->build] {
        return self->cuts_.cut_thinly(given, limits, build);
      };
    // The program that took a GPU's memory may have given it back.
    if (cut.shortfall && !std::exchange(has_restored, true) && context.restore_capacities()) continue;
    if (cut.shortfall && !limits.may_use_host) throw CapacityError(describe_shortfall(image, cut, limits));
    std::list<Scratch> scratch;
    for (const auto& wanted : cut.scratch)
      request.scratch.push_back(scratch.emplace_back(context, wanted.bytes).array());
    const auto is_current = [&](const Planner& planner) {
      check();
      if (planner.limits() != limits) throw StaleCut();
      for (const auto& [indices, serial] : choice->summaries) {
        if (const auto summary = planner.summary(indices); !summary || summary->serial() != serial)
          throw StaleCut();
      }
    };
    try {
      context.launch(request, *this, given, is_current);
    } catch (const StaleCut&) {
      continue;
    }
    if (cut.shortfall && !has_warned_.exchange(true)) warn_once(describe_shortfall(image, cut, limits));
    return;
  }
}

}  // namespace outspan
