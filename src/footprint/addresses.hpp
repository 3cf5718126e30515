#pragma once
#include "base/packing.hpp"
#include "footprint/cases.hpp"

namespace outspan::footprint {

/// What a piece makes of the symbols that it narrows: its axes, and the indices that it loads.
using Bounds = std::vector<std::pair<Symbol, Interval>>;

System confined(System system, const Bounds& bounds);

/// A form in one case, with all symbols eliminated but those that are kept. Throws Overflow.
class Shadow {
public:
  Shadow(System system, const Form& form, const std::vector<Symbol>& kept);
  /// Of a number about which nothing else is known.
  explicit Shadow(Interval range);

  /// Nothing if the case cannot happen.
  std::optional<Interval> within(const Bounds& bounds) const;
  std::optional<Interval> range_of(Symbol kept, const Bounds& bounds) const;

  /// Its values are `origin` plus multiples of `unit`, which is 0 for a constant.
  Wide origin() const { return origin_; }
  Wide unit() const { return unit_; }

private:
  System system_;
  Wide origin_ = 0, unit_ = 1;
};

/// Where one site's accesses lie in an array, for any piece.
class Addresses {
public:
  Addresses() = default;
  /// For accesses of `bytes` bytes. Those outside `view` are left out. Until a case is added there are none.
  Addresses(std::uint32_t bytes, ByteRange view) : bytes_(bytes), view_(view) {}

  /// `one.value` is the offset. Pieces narrow the `kept` symbols. Throws Overflow.
  void add(const Facts& facts, Case one, std::vector<Symbol> kept);
  /// Replaces the cases by all of the view.
  void give_up();
  /// Call once, after the last `add`: looks for pitches at which even the `smallest` piece leaves gaps.
  void find_rows(const Bounds& smallest);

  /// Of the first byte of an access, whether or not it is in the view.
  std::optional<Interval> offsets(const Bounds& bounds) const;
  ByteRange hull(const Bounds& bounds) const;

  struct Touched {
    Region bytes;
    std::uint64_t pitch = 0;  ///< Of its strips.
  };
  Touched touched(const Bounds& bounds) const;

  /// Every offset is the first of these modulo the second, which is 0 if there is only one.
  std::pair<Wide, Wide> spacing() const;

private:
  struct Way {
    Shadow offset;
    /// Quotients that move the offset far, as where an index wraps round. Their values are told apart if a
    /// piece has few of them.
    std::vector<Symbol> pivots;
    std::map<Wide, Shadow> columns;  ///< For each pitch: a number that is the offset modulo it.
  };
  /// One way, with some pivots fixed.
  struct Part {
    const Way* way;
    Bounds bounds;
    Interval offsets;
  };

  static void add_parts(const Way& way, Bounds& bounds, std::size_t pivot, std::vector<Part>& parts);
  ByteRange clipped(Interval offsets) const;
  Strip rows_of(const Part& part, Wide pitch) const;

  std::uint32_t bytes_ = 0;
  ByteRange view_;
  std::vector<Way> ways_;
  std::vector<Wide> pitches_;
  std::vector<std::pair<Case, std::vector<Symbol>>> pending_;  // for find_rows, one for each way
};

}  // namespace outspan::footprint
