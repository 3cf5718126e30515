#include "controller/cut_cache.hpp"

#include "base/interrupt.hpp"

namespace outspan {
namespace {

constexpr std::size_t kMostPieces = 1 << 13;

}  // namespace

CutCache::CutCache(const ptx::Program& program, const ptx::Image& image)
    : program_(program), image_(image), steering_(steering_parameters(program).ranges()) {}

std::string CutCache::key_of(const Launch& launch, const CutLimits& limits) const {
  std::string key;
  const auto add = [&](const auto&... values) {
    (key.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  };
  add(limits.workers, limits.device_bytes, launch.grid, launch.block, launch.dynamic_shared_bytes);
  for (const auto range : steering_)
    key.append(reinterpret_cast<const char*>(&launch.parameters[range.begin]), range.size());
  for (const auto& [parameter, array, base, view] : launch.arrays) add(parameter, array, base, view);
  return key;
}

std::shared_ptr<const Cut> CutCache::cut(const Launch& launch, const CutLimits& limits) {
  auto key = key_of(launch, limits);
  if (const std::scoped_lock lock(mutex_); cuts_.contains(key)) return cuts_.at(key);

  auto last_check = std::chrono::steady_clock::now();
  auto cut = std::make_shared<const Cut>(cut_launch(Footprints(program_, launch, image_.labels), limits, [&] {
    if (const auto now = std::chrono::steady_clock::now(); now > last_check + kInterruptPeriod) {
      last_check = now;
      check_interrupt();
    }
  }));
  const std::scoped_lock lock(mutex_);
  // Two cuts stay however large they are: an iteration alternates between them.
  if (pieces_ > kMostPieces && cuts_.size() >= 2) cuts_.clear(), pieces_ = 0;
  pieces_ += cut->pieces();
  return cuts_[std::move(key)] = std::move(cut);
}

}  // namespace outspan
