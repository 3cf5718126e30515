#pragma once
#include <map>

#include "device/cpu/phases.hpp"
#include "device/cpu/schedule.hpp"
#include "device/cpu/shapes.hpp"
#include "device/cpu/slots.hpp"

namespace outspan::cpu {

/// What is known where a group starts or resumes.
struct GroupContext {
  IrBlock entry = nullptr;  ///< Where to compute what is the same for the whole launch.
  Ir invocation = nullptr, gang = nullptr, exchange = nullptr, windows = nullptr, seat = nullptr;
  Ir shared = nullptr, shared_bytes = nullptr, local = nullptr;
  std::array<Ir, 3> block{};
  Ir band = nullptr, first_x = nullptr;  ///< The latter is threadIdx.x in the first lane.
  IrBlock on_fault = nullptr;

  /// Records a fault and ends the gang. The builder goes on in a block that nothing reaches.
  void stop(Builder& ir, ptx::ValueId operation, Ir lane, Ir address) const;
};

/// A value of a strided shape.
struct Strided {
  std::vector<Ir> firsts;  ///< Each row's first lane, or just one if the rows are the same.
  Ir holds = nullptr;      ///< Whether the other lanes follow by the stride.

  Ir first(unsigned row) const { return firsts[firsts.size() == 1 ? 0 : row]; }
};

/// Gives each value of the program the cheapest form that its shape allows.
class Values {
public:
  Values(Builder& ir, Slots& slots, const ptx::Program& program, const Schedule& schedule,
         const Shapes& shapes, const Phases& phases, const GroupContext& context);

  Strided strided(ptx::ValueId id);
  /// Every lane, whatever the shape.
  Ir vector(ptx::ValueId id);
  Ir lane(ptx::ValueId id, Ir number);
  /// The lanes in which a predicate holds.
  Ir mask(ptx::ValueId id);
  /// The lanes that follow from the first of each row.
  Ir spread(const std::vector<Ir>& firsts, std::int64_t stride);

  void compute(ptx::ValueId pure);
  void set(ptx::ValueId id, const Strided& value);
  void set(ptx::ValueId id, Ir vector);
  void clear(ptx::ValueId id);

  /// Runs `emit` once for the whole launch, ahead of all groups.
  Ir at_entry(const std::function<Ir()>& emit);

private:
  using Vectors = std::map<ptx::ValueId, Ir>;
  const std::vector<SlotId>& slots_of(ptx::ValueId id);
  bool is_recomputed(ptx::ValueId id) const;
  unsigned rows_of(ptx::ValueId id) const { return shapes_[id].same_in_rows ? 1 : layout_.rows; }
  Ir vector(ptx::ValueId id, Vectors& known);
  Ir compute_vector(ptx::ValueId id, Vectors& known);
  Strided compute_strided(ptx::ValueId id);
  Ir check_row(ptx::ValueId id, const std::vector<Ir>& operands, Ir result);
  Ir last_lane(Ir first, std::int64_t stride);
  Ir stays_unwrapped(Ir first, std::int64_t stride, bool is_signed);
  Ir leaf(const ptx::Value& value, unsigned row);
  Ir special(ptx::Special which, unsigned row);
  Ir coordinate(Ir index, unsigned axis, unsigned first_axis);

  Builder& ir_;
  Slots& slots_;
  const ptx::Program& program_;
  const Schedule& schedule_;
  const Layout& layout_;
  const Shapes& shapes_;
  const Phases& phases_;
  const GroupContext& context_;
  IdVector<ptx::ValueId, std::vector<SlotId>> homes_;
  IdVector<ptx::ValueId, ptx::ValueId> home_owners_;
  std::map<ptx::ValueId, Strided> invariants_;
  Vectors invariant_vectors_;
  IdVector<ptx::ValueId, unsigned> costs_;  // of computing it from leaves and invariants
};

}  // namespace outspan::cpu
