#pragma once
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "base/pages.hpp"

namespace outspan {

/// The bytes of one array that the program may use in the controller's memory without telling the planner,
/// because an operation has made them ready for that and no later one has touched the array. It is what makes
/// a loop over single elements quick. Safe to use from any thread.
class Lease : public std::enable_shared_from_this<Lease> {
public:
  /// Both return false, having done nothing, unless the bytes are leased. They lie in one page.
  bool read(std::uint64_t offset, std::span<std::byte> bytes);
  bool write(std::uint64_t offset, std::span<const std::byte> bytes);

  struct Request {
    ByteRange range;
    bool writes = false;
    /// Whether it is worth waiting for what a launch writes there. One write need not wait, but many should.
    bool may_wait = true;
  };
  /// The page around `offset`, or more while the program goes through the array in order, up to `most_bytes`.
  Request request(std::uint64_t offset, std::uint64_t array_bytes, std::uint64_t most_bytes, bool writes);

  /// Changes with each `revoke`.
  std::uint64_t term();
  void grant(const Request& request, std::shared_ptr<const Pages> pages);
  /// For writing bytes that launches have yet to read. The program gets a copy, and the result puts that in
  /// their place. It is empty, and nothing is granted, if there are too many such copies.
  std::function<void()> grant_draft(const Request& request, const std::shared_ptr<const Pages>& pages);
  /// For an operation on the array. One that only reads leaves the right to read.
  void revoke(bool writes, bool is_launch);

private:
  struct Draft;
  struct Right {
    Region bytes;
    /// A page of them that is quick to check, and the start of the memory that it lies in.
    ByteRange latest;
    std::byte* memory = nullptr;
  };
  static unsigned count_forks();
  bool is_inherited() const;
  std::byte* find(Right& right, ByteRange range);
  void extend(const Request& request, std::shared_ptr<const Pages> pages);

  std::mutex mutex_;
  std::shared_ptr<const Pages> pages_;
  std::shared_ptr<Draft> draft_;
  Right readable_, writable_;
  Region drafted_;
  std::uint64_t term_ = 0, writes_since_launch_ = 0;
  unsigned forks_ = count_forks();
};

}  // namespace outspan
