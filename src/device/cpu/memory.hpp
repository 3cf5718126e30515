#pragma once
#include "device/cpu/records.hpp"
#include "device/cpu/values.hpp"
#include "device/cpu/windows.hpp"

namespace outspan::cpu {

/// Emits loads, stores and atomics, each in the cheapest form that the shape of its address allows.
/// No access is made before it is known to be in bounds.
class Memory {
public:
  Memory(Builder& ir, Slots& slots, Values& values, const ptx::Program& program, const Shapes& shapes,
         const GroupContext& context);

  /// Call ahead of a loop in which groups pause.
  void begin_loop(ptx::LoopId loop);
  /// `mask` is not empty.
  void emit(ptx::ValueId id, Ir mask);

private:
  struct Access : Indexing {
    ptx::ValueId id;
    const ptx::Value& value;
    const ptx::Site& site;
    Ir mask;
  };
  /// The site's Window as it is now, or the same for shared or local memory.
  struct Reach {
    Ir lowest, count, first;
  };
  /// Each lane of `mask` is at `first` + `scale` * its lane of `steps`.
  struct Places {
    Ir first, steps;
    std::uint64_t scale;
    Ir mask;
  };
  struct Located {
    Ir pointer, in_bounds;
  };

  // memory.cpp: uniform addresses, and rows of neighbours.
  static bool can_mask_accesses(const ptx::Site& site);
  static bool can_spread(const ptx::Site& site);
  Access access_for(ptx::ValueId id, Ir mask) const;
  void keep(ptx::ValueId id, Ir result);
  Ir window_field(const Access& access, std::size_t offset, IrType type);
  Reach reach_of(const Access& access);
  Located locate(const Access& access, unsigned row, Ir index, std::int64_t span, std::uint64_t overshoot);
  Ir uniform(const Access& access);
  Ir by_rows(const Access& access, std::int64_t stride);
  Ir at_edge(const Access& access, const Strided& index);
  void prefetch(const Access& access, const std::vector<Ir>& pointers);
  void prefetch_ahead(const std::vector<Ir>& pointers, std::uint64_t bytes_per_lane);
  Ir load_row(const Access& access, Ir pointer, std::int64_t step);
  void store_rows(const Access& access, const std::vector<Ir>& pointers, std::int64_t step);
  void blend(Ir vector, Ir pointer, Ir lanes);
  Ir local(const Access& access);

  // scattered.cpp: an address for each lane.
  Ir lanes_outside(const Access& access, Ir steps, Ir count);
  Places checked_places(const Access& access, const Reach& reach);
  void stop_unless_none(const Access& access, Ir lanes, Ir is_misaligned);
  Ir scattered(const Access& access, bool is_rare);
  Ir move(const Access& access, const Places& places, Ir count);
  void for_each_place(const Places& places, const std::function<void(Ir lane, Ir pointer)>& visit);
  Ir gather(const Places& places, unsigned bits, Ir count, bool is_volatile);
  void scatter(const Places& places, Ir data, bool is_volatile);
  Ir through_runtime(const Access& access);

  // packed.cpp: sites whose window may leave out part of each row. `steps` are within the window's count.
  Located locate_packed(const Access& access, Ir first, Ir steps, std::uint64_t bytes);
  /// Also returns the lanes for which `bytes` bytes are not all there.
  std::pair<Places, Ir> pack(const Access& access, const Places& places, std::uint64_t bytes);

  // record_accesses.cpp
  void move_record(const Record& record, Ir mask);
  void load_record(const Record& record, const std::vector<Ir>& pointers);
  void store_record(const Record& record, const std::vector<Ir>& pointers);

  // atomics.cpp
  Ir atomic(const Access& access);
  Ir update_unlocked(const Access& access);

  // read_ahead.cpp
  Ir read_ahead(const Access& access);
  void transpose_into(Ir tile, const Places& places, unsigned bits);

  Builder& ir_;
  Slots& slots_;
  Values& values_;
  const ptx::Program& program_;
  const Layout& layout_;
  const Shapes& shapes_;
  const GroupContext& context_;
  IdVector<ptx::ValueId, bool> used_;
  std::map<ptx::ValueId, Record> records_;
  std::map<ptx::ValueId, SlotId> last_places_;
};

}  // namespace outspan::cpu
