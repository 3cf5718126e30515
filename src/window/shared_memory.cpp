#include "window/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/launch.hpp"

namespace outspan::window {

SharedMemory SharedMemory::create() {
  constexpr off_t kSize = std::numeric_limits<off_t>::max() / kHugePageBytes * kHugePageBytes;
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < kSize)
    throw CapacityError("The limit on file sizes also applies to shared memory. Run: ulimit -f unlimited");
  FileDescriptor file(memfd_create("outspan", MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), kSize) != 0)
    throw CapacityError("Cannot create shared memory: " + system_reason() + ". Raise `ulimit -n`.");
  return SharedMemory(std::move(file));
}

bool SharedMemory::discard(std::uint64_t base, std::uint64_t bytes) const {
  while (fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(base),
                   static_cast<off_t>(round_up(bytes, kHugePageBytes))) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace outspan::window
