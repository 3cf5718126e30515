#pragma once
#include <map>

#include "base/packing.hpp"
#include "ptx/program.hpp"

namespace outspan {

/// Stands for the array that holds what a loop carries from span to span: see ptx::Carry.
inline constexpr auto kCarriedState = static_cast<ArrayId>(kUnlimited);

/// What a piece does to one array.
struct ArrayFootprint {
  Region reads, writes;  ///< May be too large, never too small.
  Region overwrites;     ///< Written for certain. May be too small, never too large.

  void add(const ArrayFootprint& other);
  Region touched() const;
  /// What must hold the array's contents before the piece starts: all but what it only overwrites.
  Region needed() const;
};

/// The bytes that one piece touches, and how they lie together on a device.
struct Footprint {
  /// Bytes that lie in one place. What a piece writes is in one slice only; what it reads may be in several.
  struct Slice {
    ArrayId array{};
    Strip shape;  ///< It holds them all. Unless it has one row, it is_worth_packing.
    ArrayFootprint bytes;
  };
  /// What is reached through one mapping.
  struct Reach {
    ByteRange range;  ///< If it is empty, there is no slice.
    std::uint32_t slice = 0;
  };

  std::vector<Slice> slices;
  /// Empty for a site that names no argument. A piece that carries state has one more, for that.
  IdVector<ptx::SiteId, Reach> sites;
  /// For each of the launch's arrays: what printf and the sites of unknown origin reach. It is never packed.
  std::vector<Reach> arguments;
  std::map<ArrayId, ArrayFootprint> arrays;

  bool carries_state() const { return arrays.contains(kCarriedState); }
};

namespace footprint {

/// Gathers what the sites of a piece touch into slices.
class Gathering {
public:
  /// Bytes that must be in one slice.
  struct Use {
    ArrayId array{};
    Region reads, writes;
    std::uint64_t pitch = 0;  ///< Of their rows, if they have any.
    bool must_be_plain = false;
  };

  /// Returns a number to put in a Reach. The use is not empty.
  std::uint32_t add(Use use);
  /// Call after the last `add`. Fills in the slices and the arrays, and turns those numbers into slices'.
  void finish(Footprint& footprint);

private:
  struct Group : Use {
    Region touched;
    Strip shape;
    std::vector<std::uint32_t> members;
  };
  static bool absorb(Group& group, const Group& other);

  std::vector<Group> groups_;
  std::uint32_t uses_ = 0;
};

/// The shape that holds `bytes` in the least room: their hull, rows of this pitch, or two distant rows.
Strip shape_of(const Region& bytes, std::uint64_t pitch);

}  // namespace footprint
}  // namespace outspan
