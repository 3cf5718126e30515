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

std::uint64_t HomeMemory::add(ArrayId array, std::uint64_t bytes, FileSource source) {
  const std::scoped_lock lock(mutex_);
  if (taken_bases_.size() >= most_arrays()) {
    throw CapacityError(
        fmt::format("There are {} arrays already. Free some, join small ones, or raise vm.max_map_count.",
                    most_arrays()));
  }
  do {
    last_base_ = last_base_ % (kBaseCount * kBaseStep) + kBaseStep;
  } while (taken_bases_.contains(last_base_));
  arrays_[array] = {last_base_, std::make_shared<Pages>(shared_.map(last_base_, bytes)), std::move(source),
                    bytes};
  taken_bases_.insert(last_base_);
  return last_base_;
}

std::shared_ptr<const Pages> HomeMemory::pages(ArrayId array) const {
  const std::scoped_lock lock(mutex_);
  return arrays_.at(array).pages;
}

Bytes HomeMemory::expose(ArrayId array) {
  const auto memory = pages(array);
  const std::scoped_lock lock(mutex_);
  return (windows_[array] = transport_->expose({memory->data(), memory->size()}))->key();
}

void HomeMemory::read_file(const step::Part& part, Completion completion) {
  const std::scoped_lock lock(mutex_);
  auto& entry = arrays_.at(part.array);
  const auto ranges = part.ranges();
  const auto shares = entry.source->divide(ranges);
  const auto failure = std::make_shared<std::optional<Failure>>();
  const auto read = [this, entry, shares, failure](std::uint64_t index) {
    try {
      const auto range = shares[index].range;
      entry.pages->prepare(range);
      entry.source->read(shares[index], entry.pages->data() + range.begin);
    } catch (...) {
      const std::scoped_lock failing(mutex_);
      *failure = current_failure();
    }
  };
  threads_.submit(shares.size(), read,
                  [failure, completion = std::move(completion)] { completion(*failure); });
  // No byte is read twice, so the descriptor can go.
  for (const auto range : ranges) entry.unread_bytes -= range.size();
  if (entry.unread_bytes == 0) entry.source = {};
}

void HomeMemory::release(ArrayId array, Completion completion) {
  threads_.submit([this, array, completion = std::move(completion)] {
    std::unique_lock lock(mutex_);
    windows_.erase(array);
    const auto entry = std::move(arrays_.at(array));
    arrays_.erase(array);
    lock.unlock();
    // An address whose bytes are not zero again is never reused.
    if (shared_.discard(entry.base, entry.pages->size())) {
      const std::scoped_lock reusing(mutex_);
      taken_bases_.erase(entry.base);
    }
    completion({});
  });
}

}  // namespace outspan
