#pragma once
#include "base/pages.hpp"
#include "base/posix.hpp"
#include "base/region.hpp"

namespace outspan::window {

/// The controller's copy of every array, which its local workers map too. It is one sparse file without a
/// name, so it goes with the last process that has it. An array lies at the offset of its logical address.
class SharedMemory {
public:
  /// Throws CapacityError.
  static SharedMemory create();
  explicit SharedMemory(FileDescriptor file) : file_(std::move(file)) {}

  Pages map(std::uint64_t base, std::uint64_t bytes) const {
    return Pages::of_file(file_.get(), base, bytes);
  }
  /// Gives the memory back. Returns whether it reads as zeroes again.
  [[nodiscard]] bool discard(std::uint64_t base, std::uint64_t bytes) const;
  int descriptor() const { return file_.get(); }

private:
  FileDescriptor file_;
};

}  // namespace outspan::window
