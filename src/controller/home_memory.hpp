#pragma once
#include <map>
#include <set>

#include "base/thread_pool.hpp"
#include "files/stored_array.hpp"
#include "plan/step.hpp"
#include "window/shared_memory.hpp"
#include "window/transport.hpp"

namespace outspan {

/// Where a loaded array's bytes are; null for any other.
using FileSource = std::shared_ptr<const StoredArray>;

/// The controller's copy of each array, and the steps that work on it. Safe to use from any thread.
class HomeMemory {
public:
  const window::SharedMemory& shared() const { return shared_; }
  /// Lets workers on other machines reach the arrays.
  void open_to(const window::Interface& interface) { transport_ = window::open_ucx(interface); }

  /// Returns the array's logical address. Throws CapacityError.
  std::uint64_t add(ArrayId array, std::uint64_t bytes, FileSource source);
  std::shared_ptr<const Pages> pages(ArrayId array) const;

  /// Returns the key.
  Bytes expose(ArrayId array);
  /// Both complete on another thread.
  void read_file(const step::Part& part, Completion completion);
  void release(ArrayId array, Completion completion);

private:
  struct Entry {
    std::uint64_t base = 0;
    std::shared_ptr<const Pages> pages;
    FileSource source;
    std::uint64_t unread_bytes = 0;
  };

  window::SharedMemory shared_ = window::SharedMemory::create();
  mutable std::mutex mutex_;
  std::map<ArrayId, Entry> arrays_;
  std::set<std::uint64_t> taken_bases_;
  std::uint64_t last_base_ = 0;
  // In this order, memory outlives all that may write to it.
  std::unique_ptr<window::Transport> transport_;
  std::map<ArrayId, std::unique_ptr<window::Window>> windows_;
  ThreadPool threads_{2};
};

}  // namespace outspan
