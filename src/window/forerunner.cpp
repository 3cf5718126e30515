#include "window/forerunner.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace outspan::window {
namespace {

using namespace std::chrono_literals;

constexpr auto kShortestPause = 250us, kLongestPause = 16'000us;
/// A huge page of which so much has been touched is being filled.
constexpr std::uint64_t kFilledBytes = kHugePageBytes / 8;
constexpr std::uint64_t kMostAhead = 64 << 20;
/// Bounds the work on an aperture that has been touched all over.
constexpr int kMostPagesALook = 256;

}  // namespace

Forerunner::Forerunner(const Aperture& aperture)
    : aperture_(aperture),
      unfilled_(aperture.huge_pages()),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Forerunner::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  for (auto pause = kShortestPause; !unfilled_.empty();) {
    if (stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) return;
    pause = look(stop) ? kShortestPause : std::min(2 * pause, kLongestPause);
  }
}

std::uint64_t Forerunner::touched_bytes(std::uint64_t huge_page) const {
  std::array<unsigned char, kHugePageBytes / kPageBytes> pages{};
  mincore(aperture_.at(huge_page), kHugePageBytes, pages.data());
  return kPageBytes * std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; });
}

bool Forerunner::look(const std::stop_token& stop) {
  bool has_found = false;
  for (int count = 0; count < kMostPagesALook && !stop.stop_requested(); ++count) {
    const auto rest = unfilled_ & ByteRange{next_, aperture_.huge_pages().end};
    const auto data =
        rest.empty() ? -1 : lseek(aperture_.descriptor(), static_cast<off_t>(rest.hull().begin), SEEK_DATA);
    if (data < 0 || static_cast<std::uint64_t>(data) >= rest.hull().end) return next_ = 0, has_found;
    const auto begin = static_cast<std::uint64_t>(data) / kHugePageBytes * kHugePageBytes;
    const ByteRange page{begin, next_ = begin + kHugePageBytes};
    const auto touched = unfilled_.contains(page) ? touched_bytes(begin) : 0;
    if (touched < kFilledBytes) continue;
    unfilled_.remove(page);
    credit_ += kHugePageBytes;
    if (touched == kHugePageBytes) continue;
    has_found = true;
    for (const auto end = next_ + std::min(credit_, kMostAhead);
         next_ < end && unfilled_.contains({next_, next_ + kHugePageBytes}) && !stop.stop_requested();
         next_ += kHugePageBytes) {
      aperture_.make_huge(next_);
      unfilled_.remove(ByteRange{next_, next_ + kHugePageBytes});
    }
  }
  return has_found;
}

}  // namespace outspan::window
