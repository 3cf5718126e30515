#pragma once
#include <functional>
#include <list>

#include "footprint/footprint.hpp"
#include "plan/step_list.hpp"

namespace outspan {

/// Part of one array, held in a device's pool. Slices of one array may overlap.
struct Slice {
  ArrayId array{};
  Strip shape;
  ByteRange space;  ///< Of the pool.
  Region valid;
  Region dirty;  ///< Valid here and in no host memory, so it must be saved before it is evicted.
  std::uint64_t last_turn = 0;

  bool is_plain() const { return shape.rows == 1; }
  /// `device` is the pool's, among its worker's.
  step::Place place(std::uint32_t device) const;
  /// Where these bytes of the array lie in the pool, with the gaps between their rows.
  Region in_pool(const Region& bytes) const;
  /// Whether it can stand for `wanted`. Only code that expects to be packed can use a packed slice.
  bool spans(const Footprint::Slice& wanted) const;
  /// Whether both are plain, and have more in common than a halo.
  bool shares_much_with(const Strip& other) const;
};

/// The layout of one device's memory.
class Pool {
public:
  using Wanted = std::vector<Footprint::Slice>;
  /// In how many turns a slice will save a transfer; kUnlimited if none is foreseen.
  using NextUse = std::function<std::uint64_t(const Slice&)>;

  /// It has `bytes` now, and may grow to `capacity`. The device works on `depth` pieces at once.
  Pool(std::uint64_t bytes, std::uint64_t capacity, std::uint64_t depth)
      : bytes_(bytes), capacity_(capacity), depth_(depth), free_(ByteRange{0, bytes}) {}

  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t capacity() const { return capacity_; }
  bool can_grow() const { return bytes_ < capacity_; }
  /// The size at which all of `wanted` would get a slice and none be evicted, or else the capacity.
  std::uint64_t bytes_to_hold(const Wanted& wanted) const;
  /// It never gets smaller.
  void grow(std::uint64_t bytes);
  void set_capacity(std::uint64_t capacity) { capacity_ = std::max(capacity, bytes_); }

  /// Those of `bytes` that are valid in some slice.
  Region held(ArrayId array, const Region& bytes) const;

  /// The slices that are found or allocated from here on are another piece's.
  void begin_turn() { ++turn_; }
  /// Of the slices that span `wanted`, the one that has most of it. It becomes the most recently used.
  Slice* find(const Footprint::Slice& wanted);
  /// Null if no gap is large enough.
  Slice* allocate(const Footprint::Slice& wanted);
  /// The slice that is needed latest, and in a tie the least recently used. Those of pieces that may still be
  /// running go last, so that staging need not wait for them. Null if there are only this turn's.
  Slice* victim(const NextUse& next_use);
  void remove(const Slice& slice);
  /// Removes all slices that hold nothing, so that their gaps join. Returns whether there were any.
  bool remove_empty();

  /// The least recently used first.
  std::list<Slice>& slices() { return slices_; }
  const std::list<Slice>& slices() const { return slices_; }
  AccessHistory& history() { return history_; }
  std::uint64_t used_bytes() const { return bytes_ - free_.bytes(); }
  std::uint64_t peak_bytes() const { return peak_bytes_; }

private:
  bool is_in_flight(const Slice& slice) const { return slice.last_turn + depth_ > turn_; }

  std::uint64_t bytes_, capacity_, depth_, peak_bytes_ = 0, turn_ = 0;
  Region free_;
  std::list<Slice> slices_;
  AccessHistory history_;
};

}  // namespace outspan
