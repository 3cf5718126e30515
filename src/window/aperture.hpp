#pragma once
#include <mutex>

#include "window/shared_memory.hpp"

namespace outspan::window {

/// A mapping of some shared memory that is handed to a program, which may keep pointers into it for too long.
/// So its addresses can be read and written for as long as this object lives, but reach the shared memory
/// only while it is open. Safe to use from any thread.
class Aperture {
public:
  /// Where in the shared memory it lies, and what it may do there.
  struct Place {
    ByteRange bytes;
    bool is_writable = false;  ///< Otherwise a write changes only this process's copy of the page.
  };

  /// Takes constant time. Throws CapacityError.
  Aperture(int descriptor, const Place& place);

  /// The first of its bytes.
  std::byte* data() const { return at(place_.bytes.begin); }
  /// `offset` is one in the shared memory, here and below.
  std::byte* at(std::uint64_t offset) const { return pages_.data() + (offset - start_); }
  const Place& place() const { return place_; }
  /// Of the shared memory; valid until `close`.
  int descriptor() const { return file_.get(); }

  /// Those that lie wholly inside it.
  ByteRange huge_pages() const;
  void make_huge(std::uint64_t offset) const {
    pages_.prepare({offset - start_, offset - start_ + kHugePageBytes});
  }
  /// For an aperture whose bytes may all be touched: takes huge pages where the system gives them.
  void prefer_huge_pages() const;
  /// Writes no longer reach the shared memory.
  void close();
  /// The shared memory is about to be given back. Once the aperture is closed, it holds none of that.
  void let_go();

private:
  void detach() const;

  Place place_;
  std::uint64_t start_;
  FileDescriptor file_;
  Pages pages_;
  std::mutex mutex_;
  bool is_let_go_ = false;
};

}  // namespace outspan::window
