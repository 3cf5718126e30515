#pragma once
#include "device/cpu/values.hpp"

namespace outspan::cpu {

/// Emits loads, stores and atomics. Each has a fast path for rows that are contiguous and in bounds, and
/// otherwise calls the runtime, which also reports faults.
class Memory {
public:
  Memory(Builder& ir, Slots& slots, Values& values, const ptx::Program& program, const Layout& layout,
         const Shapes& shapes, const GroupContext& context)
      : ir_(ir),
        slots_(slots),
        values_(values),
        program_(program),
        layout_(layout),
        shapes_(shapes),
        context_(context) {}

  /// Call ahead of a loop in which groups pause.
  void begin_loop(ptx::LoopId loop);
  /// `mask` is not empty.
  void emit(ptx::ValueId access, Ir mask);

private:
  struct Access {
    const ptx::Value& value;
    const ptx::Site& site;
    Ir mask;
    ptx::ValueId address() const { return value.operands[0]; }
  };
  struct Located {
    Ir pointer, in_bounds;
  };

  Located locate(const Access& access, Ir address, unsigned row, std::int64_t before, std::uint64_t bytes);
  Ir uniform(const Access& access);
  Ir by_rows(const Access& access);
  void prefetch(const Access& access, const std::vector<Ir>& pointers);
  Ir load_row(const Access& access, Ir pointer, std::int64_t step);
  void store_rows(const Access& access, const std::vector<Ir>& pointers, std::int64_t step);
  void blend(Ir vector, Ir pointer, Ir lanes);
  Ir local(const Access& access);
  Ir by_lanes(const Access& access);
  void call_runtime(const Access& access, Ir addresses, Ir mask);

  Builder& ir_;
  Slots& slots_;
  Values& values_;
  const ptx::Program& program_;
  const Layout& layout_;
  const Shapes& shapes_;
  const GroupContext& context_;
  std::map<ptx::ValueId, SlotId> last_places_;
};

}  // namespace outspan::cpu
