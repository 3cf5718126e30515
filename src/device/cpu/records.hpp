#pragma once
#include <map>

#include "device/cpu/shapes.hpp"

namespace outspan::cpu {

/// Up to this many elements apart, one wide access and a permutation beat an access for each lane.
inline constexpr std::int64_t kWidestStep = 8;

/// The loads, or the stores, of several fields of one struct, where neighbouring lanes have neighbouring
/// structs. They can all be made at the place of `anchor`.
struct Record {
  struct Field {
    ptx::ValueId access;
    unsigned position;  ///< In elements from the first of them.
  };
  std::vector<Field> fields;  ///< In ascending order.
  ptx::ValueId anchor;
  unsigned step;  ///< Elements in the struct.
};

/// The record of each access that is in one.
std::map<ptx::ValueId, Record> find_records(const ptx::Program& program, const Shapes& shapes);

}  // namespace outspan::cpu
