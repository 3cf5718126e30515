#include "controller/lease.hpp"

#include <pthread.h>

#include <atomic>
#include <cstring>

#include "base/launch.hpp"

namespace outspan {
namespace {

constexpr std::uint64_t kLargestLease = 2 * kHugePageBytes;
constexpr std::uint64_t kFewWrites = 64;

std::atomic<unsigned> forks = 0;

}  // namespace

/// A forked process shares the memory, but not the planner. Asking for the process id would cost more than
/// the access.
unsigned Lease::count_forks() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

bool Lease::is_inherited() const { return forks.load(std::memory_order_relaxed) != forks_; }

bool Lease::Right::covers(ByteRange range) {
  if (latest.contains(range)) return true;
  if (!bytes.contains(range)) return false;
  const ByteRange page{range.begin / kPageBytes * kPageBytes, round_up(range.end, kPageBytes)};
  latest = bytes.contains(page) ? page : range;
  return true;
}

bool Lease::read(std::uint64_t offset, std::span<std::byte> bytes) {
  if (is_inherited()) return false;
  const std::scoped_lock lock(mutex_);
  if (!readable_.covers({offset, offset + bytes.size()})) return false;
  std::memcpy(bytes.data(), pages_->data() + offset, bytes.size());
  return true;
}

bool Lease::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (is_inherited()) return false;
  const std::scoped_lock lock(mutex_);
  if (!writable_.covers({offset, offset + bytes.size()})) return false;
  std::memcpy(pages_->data() + offset, bytes.data(), bytes.size());
  return true;
}

Lease::Request Lease::request(std::uint64_t offset, std::uint64_t array_bytes, bool writes) {
  const std::scoped_lock lock(mutex_);
  const auto& held = (writes ? writable_ : readable_).bytes;
  const auto begin = offset / kPageBytes * kPageBytes;
  auto size = kPageBytes;
  // Each size starts on a multiple of itself, so that the large ones are whole huge pages.
  while (size < kLargestLease && begin % (2 * size) == 0 && begin > 0 &&
         held.contains({begin - 2 * size, begin}))
    size *= 2;
  return {
      {begin, std::min(begin + size, array_bytes)}, writes, !writes || ++writes_since_launch_ > kFewWrites};
}

std::uint64_t Lease::term() {
  const std::scoped_lock lock(mutex_);
  return term_;
}

void Lease::grant(const Request& request, std::shared_ptr<const Pages> pages) {
  const std::scoped_lock lock(mutex_);
  pages_ = std::move(pages);
  readable_.bytes.add(request.range);
  if (request.writes) writable_.bytes.add(request.range);
}

void Lease::revoke(bool writes, bool is_launch) {
  const std::scoped_lock lock(mutex_);
  ++term_;
  writable_ = {};
  if (writes) readable_ = {}, pages_ = nullptr;
  if (is_launch) writes_since_launch_ = 0;
}

}  // namespace outspan
