#include "plan/planner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

constexpr ByteRange kOneByte{0, 1};

Region shifted(const Region& bytes, std::uint64_t shift) {
  Region result;
  for (const auto range : bytes.ranges()) result.add(ByteRange{range.begin + shift, range.end + shift});
  return result;
}

Effects copy_effects(ArrayId target, ArrayId source, const Region& bytes, std::uint64_t shift) {
  Effects effects;
  effects[source].reads = bytes;
  effects[target].writes = effects[target].overwrites = shifted(bytes, shift);
  return effects;
}

/// A kernel that fails has no say in which parts of its outputs still count, so it spoils them whole.
Effects launch_effects(const Cut& cut) {
  Effects effects;
  for (const auto& share : cut.shares) {
    for (const auto& [array, own] : share.total) {
      effects[array].reads.add(own.reads);
      effects[array].overwrites.add(own.overwrites);
    }
  }
  for (const auto& output : cut.outputs) effects[output.array].writes.add(output.view);
  return effects;
}

}  // namespace

Planner::Planner(Cluster cluster)
    : cluster_(std::move(cluster)), budget_(cluster_), residency_(cluster_, steps_, statistics_) {
  std::ranges::copy(cluster_.workers.ids(), std::back_inserter(living_));
  statistics_.workers.resize(living_.size());
}

void Planner::add_array(ArrayId array, std::uint64_t bytes, std::uint64_t base, bool is_in_file) {
  residency_.add_array(array, bytes, base, is_in_file);
}

Operation Planner::free_array(ArrayId array) {
  residency_.free_array(array);
  auto operation = conclude({{array, {.writes = ByteRange{0, kLargestArray}}}});
  conclusions_.erase(array);
  being_freed_[operation.steps.back().id] = array;
  return {std::move(operation.steps), {}};
}

void Planner::add_kernel(KernelId kernel, std::shared_ptr<const ptx::Image> image) {
  kernels_[kernel].image = std::move(image);
}

Operation Planner::drop_kernel(KernelId kernel) {
  for (auto& [worker, history] : kernels_.at(kernel).copies)
    steps_.add(worker, step::DropKernel{kernel}, {{history, kOneByte, true}});
  kernels_.erase(kernel);
  return conclude({});
}

const std::vector<WorkerId>& Planner::workers() const {
  if (!living_.empty()) return living_;
  std::vector<std::string> names;
  std::ranges::transform(cluster_.workers, std::back_inserter(names), &WorkerInfo::address);
  throw WorkerError(fmt::format(
      "Every worker is lost ({}). Read the arrays that you need, and connect again.", joined(names)));
}

CutLimits Planner::limits() const {
  CutLimits limits{workers().size()};
  for (const auto worker : workers())
    limits.device_bytes = std::min(limits.device_bytes, cluster_.workers[worker].device_bytes);
  return limits;
}

/// The one that saves most traffic; in a tie, the one that has had least to do.
WorkerId Planner::best_worker(const Effects& footprints) const {
  if (workers().size() == 1) return workers().front();
  return std::ranges::max(workers(), {}, [&](WorkerId worker) {
    std::uint64_t held = 0;
    for (const auto& [array, footprint] : footprints)
      held += residency_.held_only_by(worker, array, footprint.touched()).bytes();
    return std::pair(held, kUnlimited - statistics_.workers[worker].pieces);
  });
}

/// Each worker takes what only it has. The rest is spread as a launch over the whole range would be.
std::map<WorkerId, Region> Planner::apportion(ArrayId array, ByteRange range) const {
  std::map<WorkerId, Region> shares;
  Region rest(range);
  for (const auto worker : workers())
    rest.remove(shares[worker] = residency_.held_only_by(worker, array, range));
  if (range.size() < kWorthSpreading) {
    shares[best_worker({{array, {.reads = range}}})].add(rest);
  } else {
    auto begin = range.begin;
    const auto size = round_up(divide_up(range.size(), workers().size()), kSliceAlignment);
    for (const auto worker : workers())
      shares[worker].add(Region(ByteRange{begin, begin + size}) & rest), begin += size;
  }
  std::erase_if(shares, [](const auto& share) { return share.second.empty(); });
  return shares;
}

void Planner::add_claims(HostBudget::Claims& claims, WorkerId process, const Effects& footprints) const {
  for (const auto& [array, footprint] : footprints) {
    claims[residency_.host_of(process)][array].add(footprint.touched());
    claims[kController][array].add(residency_.in_file(array, footprint.needed()));
  }
}

Operation Planner::launch(const Launch& launch, const Cut& cut) {
  const auto placement = cut.shares.size() == 1 ? std::vector{best_worker(cut.shares[0].total)} : workers();
  HostBudget::Claims claims;
  for (std::size_t i = 0; i < cut.shares.size(); ++i)
    add_claims(claims, placement.at(i), cut.shares[i].total);
  budget_.claim(claims);
  ++statistics_.launches;
  for (std::size_t i = 0; i < cut.shares.size(); ++i) {
    for (const auto& part : cut.shares[i].parts) run_piece(placement[i], launch, part);
  }
  return conclude(launch_effects(cut));
}

void Planner::run_piece(WorkerId worker, const Launch& launch, const Cut::Part& part) {
  auto& kernel = kernels_.at(launch.kernel);
  const auto [code, is_new] = kernel.copies.try_emplace(worker);
  if (is_new)
    steps_.add(worker, step::AddKernel{launch.kernel, *kernel.image}, {{code->second, kOneByte, true}});

  Residency::Use use{{{code->second, kOneByte}}};
  std::vector<step::Binding> places;
  if (cluster_.workers[worker].device_bytes != kUnlimited) {
    places = residency_.use_pool(worker, part.footprint.arrays, use);
  } else {
    for (const auto& [array, footprint] : part.footprint.arrays) {
      residency_.use_host(worker, array, footprint, use);
      for (const auto range : footprint.touched().ranges()) places.push_back({array, range});
    }
  }
  const auto binding = [&](ArrayId array, ByteRange range) {
    const auto place = std::ranges::find_if(
        places, [&](const auto& one) { return one.array == array && one.range.contains(range); });
    return place == places.end() ? step::Binding{} : step::Binding{array, range, place->bias};
  };
  step::Run run{launch, part.piece};
  for (const auto& [array, range] : part.footprint.sites) run.sites.push_back(binding(array, range));
  for (const auto& argument : launch.arrays) run.arrays.push_back(binding(argument.array, argument.view));
  steps_.add(worker, std::move(run), use.accesses, std::move(use.after));
  ++statistics_.pieces;
  ++statistics_.workers[worker].pieces;
}

Operation Planner::access(ArrayId array, const ArrayFootprint& footprint) {
  const Effects effects{{array, footprint}};
  HostBudget::Claims claims;
  add_claims(claims, kController, effects);
  budget_.claim(claims);
  Residency::Use use;
  residency_.use_host(kController, array, footprint, use);
  return conclude(effects, std::move(use.accesses));
}

Operation Planner::fill(ArrayId array, ByteRange range, const Bytes& pattern) {
  const auto shares = apportion(array, range);
  HostBudget::Claims claims;
  for (const auto& [worker, bytes] : shares) add_claims(claims, worker, {{array, {{}, bytes, bytes}}});
  budget_.claim(claims);
  for (const auto& [worker, bytes] : shares) {
    Residency::Use use;
    residency_.use_host(worker, array, {{}, bytes, bytes}, use);
    steps_.add(worker, step::Fill{{array, bytes.ranges()}, range.begin, pattern}, use.accesses,
               std::move(use.after));
  }
  return conclude({{array, {{}, range, range}}});
}

Operation Planner::copy(ArrayId target, std::uint64_t target_offset, ArrayId source, ByteRange range) {
  const auto shift = target_offset - range.begin;
  const auto shares = apportion(source, range);
  HostBudget::Claims claims;
  for (const auto& [worker, bytes] : shares)
    add_claims(claims, worker, copy_effects(target, source, bytes, shift));
  budget_.claim(claims);
  for (const auto& [worker, bytes] : shares) {
    Residency::Use use;
    for (const auto& [array, footprint] : copy_effects(target, source, bytes, shift))
      residency_.use_host(worker, array, footprint, use);
    steps_.add(worker, step::Copy{{source, bytes.ranges()}, target, shift}, use.accesses,
               std::move(use.after));
  }
  return conclude(copy_effects(target, source, range, shift));
}

Operation Planner::conclude(Effects effects, std::vector<StepList::Access> accesses) {
  for (const auto& [array, footprint] : effects) {
    accesses.push_back({conclusions_[array], footprint.reads - footprint.writes});
    accesses.push_back({conclusions_[array], footprint.writes, true});
  }
  return {steps_.conclude(accesses), std::move(effects)};
}

void Planner::finish(StepId step) {
  steps_.finish(step);
  if (const auto freed = being_freed_.extract(step)) budget_.release(freed.mapped());
}

std::map<ArrayId, Region> Planner::lose(WorkerId worker) {
  std::erase(living_, worker);
  return residency_.lose(worker);
}

Statistics Planner::statistics() const {
  auto statistics = statistics_;
  for (const auto worker : cluster_.workers.ids()) {
    statistics.workers[worker].peak_host_bytes = budget_.peak_bytes(residency_.host_of(worker));
    statistics.workers[worker].peak_device_bytes = residency_.peak_pool_bytes(worker);
  }
  return statistics;
}

}  // namespace outspan
