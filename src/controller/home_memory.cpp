#include "controller/home_memory.hpp"

#include <fmt/format.h>

#include <fstream>

namespace outspan {
namespace {

constexpr std::uint64_t kBaseStep = std::uint64_t{1} << kArrayAddressBits;
/// Addresses are positive as signed numbers, and the lowest and the highest base are left out.
constexpr std::uint64_t kBaseCount = (std::uint64_t{1} << (63 - kArrayAddressBits)) - 2;

/// Each array takes one of a process's mappings, and a process that has none left cannot even allocate.
std::uint64_t most_arrays() {
  static const auto most = [] {
    std::uint64_t mappings = 65530;
    std::ifstream("/proc/sys/vm/max_map_count") >> mappings;
    return std::min(kBaseCount, mappings / 4 * 3);
  }();
  return most;
}

}  // namespace

/// Memory must outlive all that may write to it.
HomeMemory::~HomeMemory() {
  storage_.stop();
  windows_.clear();
  transport_.reset();
  for (const auto& [array, apertures] : apertures_) let_go(apertures);
}

void HomeMemory::let_go(const Apertures& apertures) {
  for (const auto& aperture : apertures) {
    if (const auto own = aperture.lock()) own->let_go();
  }
}

std::shared_ptr<window::Aperture> HomeMemory::open_aperture(ArrayId array, window::Aperture::Place place) {
  const std::scoped_lock lock(mutex_);
  place.bytes = {bases_.at(array) + place.bytes.begin, bases_.at(array) + place.bytes.end};
  auto aperture = std::make_shared<window::Aperture>(shared_.descriptor(), place);
  auto& known = apertures_[array];
  std::erase_if(known, [](const auto& other) { return other.expired(); });
  known.push_back(aperture);
  return aperture;
}

std::uint64_t HomeMemory::add(ArrayId array, std::uint64_t bytes, FileSource source,
                              std::optional<std::uint64_t> base) {
  const std::scoped_lock lock(mutex_);
  if (taken_bases_.size() >= most_arrays()) {
    throw CapacityError(
        fmt::format("There are {} arrays already. Free some, join small ones, or raise vm.max_map_count.",
                    most_arrays()));
  }
  if (base && taken_bases_.contains(*base))
    throw CapacityError("Another array has taken a freed one's address.");
  while (!base) {
    last_base_ = last_base_ % (kBaseCount * kBaseStep) + kBaseStep;
    if (!taken_bases_.contains(last_base_)) base = last_base_;
  }
  storage_.add(array, std::make_shared<Pages>(shared_.map(*base, bytes)), std::move(source));
  bases_[array] = *base;
  taken_bases_.insert(*base);
  return *base;
}

Bytes HomeMemory::expose(StepId step, const step::Expose& order) {
  auto window = transport_->expose({pages(order.array)->data() + order.range.begin, order.range.size()});
  return windows_.open(step, order.array, std::move(window));
}

void HomeMemory::release(ArrayId array, Completion completion) {
  const auto release = [this, array] {
    windows_.close_all(array);
    const auto bytes = pages(array)->size();
    storage_.remove(array);
    std::unique_lock lock(mutex_);
    const auto base = bases_.extract(array).mapped();
    if (const auto apertures = apertures_.extract(array)) let_go(apertures.mapped());
    lock.unlock();
    // An address whose bytes are not zero again is never reused.
    if (!shared_.discard(base, bytes)) return;
    lock.lock();
    taken_bases_.erase(base);
  };
  storage_.start(release, std::move(completion));
}

}  // namespace outspan
