#include "controller/lease.hpp"

#include <pthread.h>

#include <atomic>
#include <cstring>

#include "base/error.hpp"

namespace outspan {
namespace {

constexpr std::uint64_t kLargestLease = 2 * kHugePageBytes;
constexpr std::uint64_t kFewWrites = 64;
/// For all arrays together, as no budget counts drafts.
constexpr std::uint64_t kMostDraftedBytes = 256 << 20;

std::atomic<unsigned> forks = 0;
std::atomic<std::uint64_t> drafted_bytes = 0;

}  // namespace

/// Its bytes count until it goes.
struct Lease::Draft : Pages {
  explicit Draft(std::uint64_t size) : Pages(Pages::anonymous(size)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { drafted_bytes -= touched; }
  std::uint64_t touched = 0;
};

/// A forked process shares the memory, but not the planner. Asking for the process id would cost more than
/// the access.
unsigned Lease::count_forks() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

bool Lease::is_inherited() const { return forks.load(std::memory_order_relaxed) != forks_; }

std::byte* Lease::find(Right& right, ByteRange range) {
  if (!right.latest.contains(range)) {
    if (!right.bytes.contains(range)) return nullptr;
    const auto page = range.begin / kPageBytes * kPageBytes;
    right.latest = {page, page + kPageBytes};
    right.memory = drafted_.contains(range) ? draft_->data() : pages_->data();
  }
  return right.memory + range.begin;
}

bool Lease::read(std::uint64_t offset, std::span<std::byte> bytes) {
  if (is_inherited()) return false;
  const std::scoped_lock lock(mutex_);
  const auto* source = find(readable_, {offset, offset + bytes.size()});
  if (source != nullptr) std::memcpy(bytes.data(), source, bytes.size());
  return source != nullptr;
}

bool Lease::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (is_inherited()) return false;
  const std::scoped_lock lock(mutex_);
  auto* target = find(writable_, {offset, offset + bytes.size()});
  if (target != nullptr) std::memcpy(target, bytes.data(), bytes.size());
  return target != nullptr;
}

Lease::Request Lease::request(std::uint64_t offset, std::uint64_t array_bytes, std::uint64_t most_bytes,
                              bool writes) {
  const std::scoped_lock lock(mutex_);
  const auto& held = (writes ? writable_ : readable_).bytes;
  const auto begin = offset / kPageBytes * kPageBytes;
  auto size = kPageBytes;
  // Each size starts on a multiple of itself, so that the large ones are whole huge pages.
  while (size < std::min(kLargestLease, most_bytes) && begin % (2 * size) == 0 && begin > 0 &&
         held.contains({begin - 2 * size, begin}) &&
         !Region(ByteRange{begin, begin + 2 * size}).overlaps(held))
    size *= 2;
  return {
      {begin, std::min(begin + size, array_bytes)}, writes, !writes || ++writes_since_launch_ > kFewWrites};
}

std::uint64_t Lease::term() {
  const std::scoped_lock lock(mutex_);
  return term_;
}

void Lease::extend(const Request& request, std::shared_ptr<const Pages> pages) {
  pages_ = std::move(pages);
  readable_.bytes.add(request.range);
  if (request.writes) writable_.bytes.add(request.range);
  readable_.latest = writable_.latest = {};
}

void Lease::grant(const Request& request, std::shared_ptr<const Pages> pages) {
  const std::scoped_lock lock(mutex_);
  extend(request, std::move(pages));
}

std::function<void()> Lease::grant_draft(const Request& request, const std::shared_ptr<const Pages>& pages) {
  const auto range = request.range;
  const std::scoped_lock lock(mutex_);
  if (drafted_bytes + range.size() > kMostDraftedBytes) return nullptr;
  try {
    if (!draft_) draft_ = std::make_shared<Draft>(pages->size());
  } catch (const CapacityError&) {
    return nullptr;
  }
  drafted_bytes += range.size();
  draft_->touched += range.size();
  std::memcpy(draft_->data() + range.begin, pages->data() + range.begin, range.size());
  drafted_.add(range);
  extend(request, pages);
  return [self = shared_from_this(), draft = draft_, pages, range] {
    const std::scoped_lock settling(self->mutex_);
    std::memcpy(pages->data() + range.begin, draft->data() + range.begin, range.size());
    if (draft != self->draft_) return;
    self->drafted_.remove(range);
    self->readable_.latest = self->writable_.latest = {};
    if (self->drafted_.empty()) self->draft_ = nullptr;
  };
}

void Lease::revoke(bool writes, bool is_launch) {
  const std::scoped_lock lock(mutex_);
  ++term_;
  writable_ = {};
  if (writes) readable_ = {}, drafted_ = {}, pages_ = nullptr, draft_ = nullptr;
  if (is_launch) writes_since_launch_ = 0;
}

}  // namespace outspan
