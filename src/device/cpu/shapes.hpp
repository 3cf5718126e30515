#pragma once
#include "device/cpu/layout.hpp"

namespace outspan::cpu {

/// How a value differs between the lanes of a group.
struct Shape {
  enum class Kind : std::uint8_t {
    Undecided,
    Exact,   ///< Along each row, the row's first lane plus multiples of `stride`, modulo the value's width.
    Likely,  ///< The same unless a row crosses an edge, such as a clamp or a wrap. Checked as it runs.
    Varying,
  };
  /// What makes a Likely value follow its stride, given that its operands follow theirs.
  enum class Check : std::uint8_t {
    None,
    NoSignedWrap,    ///< No operand wraps along a row, and the last lane is where the stride puts it.
    NoUnsignedWrap,  ///< Likewise.
    LastLane,        ///< The last lane is where the stride puts it.
    NeverEqual,      ///< The operands' difference does not reach zero along a row.
  };

  Kind kind = Kind::Undecided;
  Check check = Check::None;
  std::int64_t stride = 0;
  bool same_in_rows = true;
  bool is_invariant = false;             ///< The same in every group of the launch.
  unsigned zeros = 0;                    ///< Low bits that are zero in the first lane of each row.
  std::int64_t lowest = 0, highest = 0;  ///< Over all lanes, masked or not, read as signed.

  bool is_strided() const { return kind != Kind::Varying; }
  bool is_uniform() const { return kind == Kind::Exact && stride == 0 && same_in_rows; }
  bool operator==(const Shape&) const = default;
};

/// The shape of every value, and where the lanes of a group can part.
class Shapes {
public:
  Shapes(const ptx::Program& program, const Layout& layout, const Specialisation& specialisation);

  const Shape& operator[](ptx::ValueId id) const { return shapes_[id]; }

  const Layout& layout() const { return layout_; }

  /// Whether it is proven that a strided value does not wrap along a row.
  bool cannot_wrap(ptx::ValueId id, bool is_signed) const;
  /// Whether lanes can leave the loop in different trips.
  bool is_divergent(ptx::LoopId loop) const { return divergent_loops_[loop]; }
  /// Whether `block` can run with fewer lanes than its parent, or receive them by several edges.
  bool is_divergent(ptx::BlockId block) const;

private:
  bool splits_lanes(ptx::BlockId begin, ptx::BlockId end) const;
  bool is_left_unevenly(const ptx::Loop& loop) const;
  Shape derive(ptx::ValueId id) const;
  Shape of_special(const ptx::Value& value) const;
  Shape of_phi(ptx::ValueId id) const;
  Shape of_pure(const ptx::Value& value) const;
  void find_stride(const ptx::Value& value, Shape& shape) const;
  bool orders_rows_whole(const Shape& less, const Shape& greater, unsigned bits) const;
  void find_quotient_stride(const ptx::Value& value, Shape& shape) const;

  const ptx::Program& program_;
  Layout layout_;
  Specialisation specialisation_;
  IdVector<ptx::ValueId, Shape> shapes_;
  IdVector<ptx::LoopId, bool> divergent_loops_;
};

}  // namespace outspan::cpu
