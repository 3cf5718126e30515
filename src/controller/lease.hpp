#pragma once
#include <span>

#include "base/pages.hpp"

namespace outspan {

/// The bytes of one array that the program may use in the controller's memory without telling the planner,
/// because an operation has made them ready for that and no later one has touched the array. It is what makes
/// a loop over single elements quick. Safe to use from any thread.
class Lease {
public:
  /// Both return false, having done nothing, unless the bytes are leased.
  bool read(std::uint64_t offset, std::span<std::byte> bytes);
  bool write(std::uint64_t offset, std::span<const std::byte> bytes);

  struct Request {
    ByteRange range;
    bool writes = false;
    /// Whether it is worth waiting for bytes that a launch has left elsewhere. A write need not wait, so it
    /// does only as one of many.
    bool may_fetch = true;
  };
  /// The page around `offset`, or more while the program goes through the array in order.
  Request request(std::uint64_t offset, std::uint64_t array_bytes, bool writes);

  /// Changes with each `revoke`.
  std::uint64_t term();
  void grant(const Request& request, std::shared_ptr<const Pages> pages);
  /// For an operation on the array. One that only reads leaves the right to read.
  void revoke(bool writes, bool is_launch);

private:
  struct Right {
    Region bytes;
    ByteRange latest;  ///< A part of them that is quick to check.

    bool covers(ByteRange range);
  };
  bool is_inherited() const;

  std::mutex mutex_;
  std::shared_ptr<const Pages> pages_;
  Right readable_, writable_;
  std::uint64_t term_ = 0, writes_since_launch_ = 0;
  unsigned forks_ = count_forks();

  static unsigned count_forks();
};

}  // namespace outspan
