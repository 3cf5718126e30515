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
  add(limits.workers, limits.device_bytes, limits.devices, limits.resident_threads, launch.grid, launch.block,
      launch.dynamic_shared_bytes);
  for (const auto range : steering_)
    key.append(reinterpret_cast<const char*>(&launch.parameters[range.begin]), range.size());
  for (const auto& [parameter, array, base, view] : launch.arrays) add(parameter, array, base, view);
  return key;
}

CutCache::Choice CutCache::work_out(const Launch& launch, const CutLimits& limits) const {
  if (builds_.front().image.is_binary)
    return {0, leave_whole(launch, limits, "it is machine code, which Outspan cannot read or guard")};
  auto last_check = std::chrono::steady_clock::now();
  const auto cut_of = [&](std::size_t index) {
    const auto& build = builds_[index];
    return cut_launch(
        Footprints(build.program, variables_[index].added_to(launch), build.image.labels, limits.has_gpu()),
        limits, [&] {
          if (const auto now = std::chrono::steady_clock::now(); now > last_check + kInterruptPeriod) {
            last_check = now;
            check_interrupt();
          }
        });
  };
  auto cut = cut_of(0);
  if (builds_.size() == 1) return {0, std::move(cut)};
  auto faster = cut_of(1);
  if (!is_as_good(faster, cut)) return {0, std::move(cut)};
  faster.reason = cut.reason;  // Whether the launch could be split does not depend on the code that runs it.
  return {1, std::move(faster)};
}

std::shared_ptr<const CutCache::Choice> CutCache::choose(const Launch& launch, const CutLimits& limits) {
  auto key = key_of(launch, limits);
  if (const std::scoped_lock lock(mutex_); choices_.contains(key)) return choices_.at(key);

  auto choice = std::make_shared<const Choice>(work_out(launch, limits));
  const std::scoped_lock lock(mutex_);
  // Two cuts stay however large they are: an iteration alternates between them.
  if (pieces_ > kMostPieces && choices_.size() >= 2) choices_.clear(), pieces_ = 0;
  pieces_ += choice->cut.pieces();
  return choices_[std::move(key)] = std::move(choice);
}

}  // namespace outspan
