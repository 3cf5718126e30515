#pragma once
#include <list>

#include "plan/step_list.hpp"

namespace outspan {

/// A range of one array, held in a device's pool. Slices of one array may overlap.
struct Slice {
  ArrayId array{};
  ByteRange range;
  ByteRange space;  ///< Of the pool.
  Region valid;
  Region dirty;  ///< Valid here and in no host memory, so it must be saved before it is evicted.

  std::uint64_t bias() const { return space.begin - range.begin / kSliceAlignment * kSliceAlignment; }
  /// Where these bytes of the array lie in the pool.
  Region in_pool(const Region& bytes) const;
};

/// The layout of one device's memory.
class Pool {
public:
  using Wanted = std::vector<std::pair<ArrayId, ByteRange>>;

  /// It has `bytes` now, and may grow to `capacity`.
  Pool(std::uint64_t bytes, std::uint64_t capacity)
      : bytes_(bytes), capacity_(capacity), free_(ByteRange{0, bytes}) {}

  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t capacity() const { return capacity_; }
  /// The size at which all of `wanted` would get a slice and none be evicted, or else the capacity.
  std::uint64_t bytes_to_hold(const Wanted& wanted) const;
  /// It never gets smaller.
  void grow(std::uint64_t bytes);
  void set_capacity(std::uint64_t capacity) { capacity_ = std::max(capacity, bytes_); }

  /// Of the slices that span `range`, the one that has most of it. It becomes the most recently used.
  Slice* find(ArrayId array, ByteRange range);
  /// Null if no gap is large enough.
  Slice* allocate(ArrayId array, ByteRange range);
  void remove(const Slice& slice);

  /// The least recently used first.
  std::list<Slice>& slices() { return slices_; }
  const std::list<Slice>& slices() const { return slices_; }
  AccessHistory& history() { return history_; }
  std::uint64_t peak_bytes() const { return peak_bytes_; }

private:
  std::uint64_t bytes_, capacity_, peak_bytes_ = 0;
  Region free_;
  std::list<Slice> slices_;
  AccessHistory history_;
};

}  // namespace outspan
