#include "window/aperture.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/error.hpp"
#include "base/launch.hpp"

namespace outspan::window {
namespace {

/// A huge page needs an address and an offset that are both aligned.
std::uint64_t aligned_start(ByteRange bytes) {
  const auto unit = bytes.size() >= kHugePageBytes ? kHugePageBytes : kPageBytes;
  return bytes.begin / unit * unit;
}

FileDescriptor duplicate(int descriptor) {
  FileDescriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (!copy) throw CapacityError("Cannot map an array: " + system_reason() + ". Raise `ulimit -n`.");
  return copy;
}

}  // namespace

Aperture::Aperture(int descriptor, const Place& place)
    : place_(place),
      start_(aligned_start(place.bytes)),
      file_(duplicate(descriptor)),
      pages_(Pages::of_file(descriptor, start_, place.bytes.end - start_)) {
  if (!place_.is_writable) detach();
}

/// One call replaces the mapping, so a thread that is using it never meets a hole.
void Aperture::detach() const {
  const auto replace = [&](int protection) {
    const int flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE | (file_ ? 0 : MAP_ANONYMOUS);
    return mmap(pages_.data(), pages_.size(), protection, flags, file_.get(),
                static_cast<off_t>(file_ ? start_ : 0)) != MAP_FAILED;
  };
  // A system that never overcommits may refuse so much private memory.
  if (!replace(PROT_READ | PROT_WRITE)) replace(PROT_READ);
  madvise(pages_.data(), pages_.size(), MADV_DONTDUMP);
}

ByteRange Aperture::huge_pages() const {
  const auto begin = round_up(place_.bytes.begin, kHugePageBytes);
  return {begin, std::max(begin, place_.bytes.end / kHugePageBytes * kHugePageBytes)};
}

void Aperture::prefer_huge_pages() const {
  if (const auto whole = huge_pages(); !whole.empty()) madvise(at(whole.begin), whole.size(), MADV_HUGEPAGE);
}

void Aperture::close() {
  const std::scoped_lock lock(mutex_);
  if (!file_) return;
  if (is_let_go_) file_ = FileDescriptor();
  if (is_let_go_ || place_.is_writable) detach();
  file_ = FileDescriptor();
}

void Aperture::let_go() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(is_let_go_, true) && !file_) detach();
}

}  // namespace outspan::window
