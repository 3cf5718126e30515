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
  Region dirty;  ///< Valid here and nowhere else.

  std::uint64_t bias() const { return space.begin - range.begin / kSliceAlignment * kSliceAlignment; }
  /// Where these bytes of the array lie in the pool.
  Region in_pool(const Region& bytes) const;
};

/// The layout of one device's memory.
class Pool {
public:
  explicit Pool(std::uint64_t bytes) : bytes_(bytes), free_(ByteRange{0, bytes}) {}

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
  std::uint64_t bytes_, peak_bytes_ = 0;
  Region free_;
  std::list<Slice> slices_;
  AccessHistory history_;
};

}  // namespace outspan
