#include "controller/cut_cache.hpp"

#include "base/interrupt.hpp"

namespace outspan {
namespace {

constexpr std::size_t kMostPieces = 1 << 13;

}  // namespace

CutCache::CutCache(const std::vector<CompiledKernel>& builds, const std::vector<VariableArguments>& variables,
                   bool for_gpus)
    : builds_(builds), variables_(variables) {
  Region steering;
  for (const auto& build : builds) steering.add(steering_parameters(build.program, for_gpus));
  // Beyond lie only pointers to variables, which never change.
  steering_ = (steering & ByteRange{0, builds.front().program.parameter_bytes}).ranges();
}

std::string CutCache::key_of(const Launch& launch, const CutLimits& limits) const {
  std::string key;
  const auto add = [&](const auto&... values) {
    (key.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  };
  add(limits.workers, limits.device_bytes, limits.devices, limits.resident_threads, limits.processors,
      limits.is_for_wavefront, limits.host_bytes, limits.works_on_host,
      limits.weights ? limits.weights->serial : 0, launch.grid, launch.block, launch.dynamic_shared_bytes);
  for (const auto range : steering_)
    key.append(reinterpret_cast<const char*>(&launch.parameters[range.begin]), range.size());
  for (const auto& [parameter, array, base, view] : launch.arrays) add(parameter, array, base, view);
  return key;
}

Footprints CutCache::analyse(std::size_t build, const Launch& launch, const CutLimits& limits,
                             const Footprints::Summaries& summaries) const {
  const auto& own = builds_[build];
  return {own.program, variables_[build].added_to(launch), own.image.labels, limits.has_gpu(), summaries};
}

CutCache::Choice CutCache::work_out(const Analyses& analyses, const CutLimits& limits) {
  auto last_check = std::chrono::steady_clock::now();
  const auto check_in = [&] {
    if (const auto now = std::chrono::steady_clock::now(); now > last_check + kInterruptPeriod) {
      last_check = now;
      check_interrupt();
    }
  };
  auto cut = cut_launch(analyses[0], limits, check_in);
  if (analyses.size() == 1) return {0, std::move(cut)};
  auto faster = cut_launch(analyses[1], limits, check_in);
  if (!is_as_good(faster, cut)) return {0, std::move(cut)};
  faster.reason = cut.reason;  // Whether the launch could be split does not depend on the code that runs it.
  return {1, std::move(faster)};
}

CutCache::Entry CutCache::first_look(const Launch& launch, const CutLimits& limits) const {
  if (builds_.front().image.is_binary) {
    const Hindrance reason{"it is machine code, which Outspan cannot read or guard",
                           "build its source, or bind its PTX"};
    return {.plain = std::make_shared<const Choice>(Choice{0, leave_whole(launch, limits, reason)})};
  }
  Entry entry;
  bool needs_summaries = false;
  Analyses analyses;
  for (std::size_t build = 0; build < builds_.size(); ++build) {
    auto wanted = wanted_indices(analyses.emplace_back(analyse(build, launch, limits)), limits);
    if (build == 0) needs_summaries = wanted.are_needed && !wanted.loads.empty();
    if (build == 0 ? !wanted.loads.empty() : !entry.loads.empty())
      entry.loads.push_back(std::move(wanted.loads));
  }
  if (!needs_summaries) entry.plain = std::make_shared<const Choice>(work_out(analyses, limits));
  return entry;
}

std::size_t CutCache::Entry::pieces() const {
  return (plain ? plain->cut.pieces() : 1) + (summarised ? summarised->cut.pieces() : 1);
}

std::optional<CutCache::Entry> CutCache::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

void CutCache::keep(std::string key, const Entry& entry) {
  const std::scoped_lock lock(mutex_);
  // Two cuts stay however large they are: an iteration alternates between them.
  if (pieces_ > kMostPieces && entries_.size() >= 2) entries_.clear(), pieces_ = 0;
  if (const auto old = entries_.find(key); old != entries_.end()) pieces_ -= old->second.pieces();
  pieces_ += entry.pieces();
  entries_[std::move(key)] = entry;
}

std::shared_ptr<const CutCache::Choice> CutCache::choose(const Launch& launch, const CutLimits& limits,
                                                         const Summarise& summarise, bool needs_reason) {
  const auto key = key_of(launch, limits);
  auto entry = find(key);
  if (!entry) keep(key, *(entry = first_look(launch, limits)));
  // A reason is all that summaries could change about a launch that does not need them.
  if (entry->plain && (!needs_reason || entry->loads.empty() || entry->plain->cut.reason.cause.empty()))
    return entry->plain;

  std::vector<Footprints::Summaries> summaries;
  std::map<Indices, SummaryPtr> all;
  std::map<Indices, std::uint64_t> serials;
  for (const auto& loads : entry->loads) {
    auto& own = summaries.emplace_back();
    for (const auto& [site, indices] : loads) {
      if (!all.contains(indices)) serials[indices] = (all[indices] = summarise(indices))->serial();
      own[site] = all.at(indices);
    }
  }
  if (entry->summarised && entry->summarised->summaries == serials) return entry->summarised;
  Analyses analyses;
  for (std::size_t build = 0; build < builds_.size(); ++build)
    analyses.push_back(analyse(build, launch, limits, summaries[build]));
  auto choice = work_out(analyses, limits);
  if (entry->plain) {
    auto reason = std::move(choice.cut.reason);
    choice = *entry->plain;
    choice.cut.reason = std::move(reason);
  }
  choice.summaries = std::move(serials);
  entry->summarised = std::make_shared<const Choice>(std::move(choice));
  keep(key, *entry);
  return entry->summarised;
}

CutPtr CutCache::cut_thinly(const Launch& launch, CutLimits limits, std::size_t build) {
  limits.is_for_wavefront = true;
  const auto key = key_of(launch, limits);
  auto entry = find(key);
  if (!entry || entry->plain->build != build) {
    entry = {.plain = std::make_shared<const Choice>(
                 Choice{build, cut_launch(analyse(build, launch, limits), limits)})};
    keep(key, *entry);
  }
  return {entry->plain, &entry->plain->cut};
}

}  // namespace outspan
