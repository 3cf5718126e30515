#pragma once
#include "plan/cutter.hpp"
#include "plan/pool.hpp"

namespace outspan {

/// The parts that one device is about to run, in order.
class Itinerary {
public:
  /// For parts that are added one by one.
  Itinerary() = default;
  /// Which of these bytes the device has at hand.
  using Held = std::function<Region(ArrayId, const Region&)>;
  /// It starts at the last part if the device has more of that than of the first, and the order is free.
  Itinerary(const Cut::Share& share, const Held& held, bool keeps_order);

  void add(const Cut::Part& part) { parts_.push_back(&part); }

  bool can_turn() const { return can_turn_; }
  bool is_over() const { return done_ == parts_.size(); }
  const Cut::Part& part() const { return *parts_[done_]; }
  void advance() { ++done_; }

  /// A Pool::NextUse. Parts that cannot turn round are expected to come again, from their start.
  std::uint64_t next_use(const Slice& slice) const;

private:
  std::vector<const Cut::Part*> parts_;
  bool can_turn_ = false;
  std::size_t done_ = 0;
};

}  // namespace outspan
