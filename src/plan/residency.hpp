#pragma once
#include "plan/directory.hpp"
#include "plan/host_budget.hpp"
#include "plan/pool.hpp"
#include "plan/statistics.hpp"

namespace outspan {

/// Knows exactly where each byte will be valid once all steps so far have run, and adds the steps that bring
/// bytes to where they are needed.
///
/// A byte is still zero, or as in its file, or dirty in one slice, or else kept by some process, in its host
/// memory or its spill file. It may be valid in other processes and slices too; while it is dirty, in the
/// slices of one worker only.
class Residency {
public:
  /// All four must outlive it.
  Residency(const Cluster& cluster, const HostBudget& budget, StepList& steps, Statistics& statistics);

  void add_array(ArrayId array, std::uint64_t bytes, std::uint64_t base, bool is_in_file);
  void free_array(ArrayId array);
  bool has_array(ArrayId array) const { return arrays_.contains(array); }

  /// Whether the array's file stays open, so that what is unchanged can be dropped and read again.
  bool keeps_file(ArrayId array) const;
  /// Has the worker try to open that file.
  void open_file(WorkerId worker, const step::OpenInput& order);
  /// It has succeeded.
  void share_file(WorkerId worker, ArrayId array) { host_copy(worker, array).sees_file = true; }

  /// Adds the pages that `process`, and the controller for it, may need for a step with this footprint.
  void add_claims(HostBudget::Claims& claims, WorkerId process, ArrayId array,
                  const ArrayFootprint& footprint) const;
  void reserve(const NeedsDisk& need);

  /// The same bytes, in parts that each pass through the process's host memory with room to spare.
  std::vector<Region> in_windows(WorkerId process, const Region& bytes) const;
  /// Those of `bytes` that are valid in the process's host memory.
  Region in_memory(WorkerId process, ArrayId array, const Region& bytes) const;
  /// Those of `bytes` that `worker` has, and those that only it has.
  Region held_by(WorkerId worker, ArrayId array, const Region& bytes) const;
  Region held_only_by(WorkerId worker, ArrayId array, const Region& bytes) const;
  HostCache& cache(WorkerId process) { return caches_.at(cluster_.host_of(process)); }
  const HostCache& cache(WorkerId process) const { return caches_.at(cluster_.host_of(process)); }
  Pool& pool(DeviceId device) { return pools_[device]; }
  const Pool& pool(DeviceId device) const { return pools_[device]; }

  /// What a step that uses some bytes must declare.
  struct Use {
    std::vector<StepList::Access> accesses;
    std::vector<StepId> after;
  };

  /// What a step does to one array in host memory.
  struct HostUse {
    ArrayId array{};
    const ArrayFootprint& footprint;
    bool is_thorough = true;  ///< It is likely to touch most of that, and not just pick at it.
  };
  using HostUses = std::vector<HostUse>;

  /// The host memory that the process needs for such a step, if it has none to spare.
  std::uint64_t bytes_to_hold(WorkerId process, const HostUses& uses) const;
  /// Readies `process`'s host memory for a step, and records its writes.
  void use_host(WorkerId process, const HostUses& uses, Use& use);
  /// A GPU has to lock the pages that it works on.
  void note_locked(WorkerId worker, ArrayId array) { host_copy(worker, array).may_be_locked = true; }
  /// The controller's pages for these bytes, which it has just used, are not evicted until `unpin`.
  void pin(ArrayId array, const Region& bytes) { cache(kController).pin(array, pages_of(bytes)); }
  void unpin(ArrayId array, const Region& bytes) { cache(kController).unpin(array, pages_of(bytes)); }

  /// The same for a device's pool, which must be large enough. Returns where each slice lies.
  std::vector<step::Place> use_pool(DeviceId device, const Pool::Wanted& wanted, Use& use,
                                    const Pool::NextUse& next_use = {});

  /// The bytes are valid nowhere from here on, so they are not saved. They must be overwritten before any
  /// use.
  void invalidate(ArrayId array, const Region& bytes);

  /// Those of `bytes` that have room in the device's slices, and start and end on multiples of `unit` there.
  Region spanned_by(DeviceId device, ArrayId array, const Region& bytes, std::uint64_t unit) const;
  /// Repeats a word over such bytes.
  void fill_in_pool(DeviceId device, ArrayId array, Region bytes, std::uint32_t word);

  /// Returns the bytes that were nowhere else. From here on they count as valid in the controller.
  std::map<ArrayId, Region> lose(WorkerId worker);
  /// A lost worker that shared the controller's memory starts again, and knows no array.
  void restart(WorkerId worker);
  void close_windows();

private:
  /// Pages move to and from the spill file whole, so none has valid bytes in memory and others only there.
  struct HostCopy {
    Region valid;    ///< In memory or in the spill file. What is pristine does not count.
    Region spilled;  ///< In the spill file.
    Region unsaved;  ///< Written here and not yet spilled. Eviction drops the rest, which is elsewhere too.
    Region absent;   ///< Pages that must be restored before they are used.
    Region huge;     ///< Pages that have been made so.
    AccessHistory history;
    std::optional<StepId> declared, exposed, reserved;
    bool sees_file = false, was_evicted = false, is_sparse = false, may_be_locked = false,
         was_unpinned = false;
  };
  struct ArrayState {
    std::uint64_t bytes = 0, base = 0;
    Region in_file;
    Region pristine;                      ///< Never written, and so zero in every process.
    std::map<WorkerId, HostCopy> copies;  ///< Of the processes that have had to do with it.
    Directory directory;                  ///< For host memory and pools together. Unused with one worker.

    ByteRange pages() const { return {0, round_up(std::max<std::uint64_t>(bytes, 1), kPageBytes)}; }
  };
  /// Which pages hold a step's bytes: generous_pages, or else no more than pages_of.
  struct Layout {
    PageSet pages;
    bool is_sparse = false;

    /// What is loaded along with `bytes`.
    Region reach(const Region& bytes) const { return is_sparse ? pages_of(bytes) : with_pages_filled(bytes); }
  };

  Pool empty_pool(const Seat& seat) const;
  HostCopy& host_copy(WorkerId process, ArrayId array) {
    return arrays_.at(array).copies[cluster_.host_of(process)];
  }
  const HostCopy& host_copy(WorkerId process, ArrayId array) const;
  /// The workers that may have some of the bytes, in host memory or in a pool.
  std::vector<WorkerId> holders(ArrayId array, const Region& bytes) const;
  void note_holder(WorkerId process, ArrayId array, const Region& bytes);
  /// The bytes are valid in the host's memory from here on.
  void validate(WorkerId host, ArrayId array, const Region& bytes);
  void note_level(WorkerId host);
  void note_level(DeviceId device);

  /// Returns what a step of `process` that names the array must follow.
  std::vector<StepId> declaration(WorkerId process, ArrayId array);

  // spilling.cpp. A `host` is a process that has host memory of its own.
  Layout lay_out(WorkerId host, const HostUses& uses, bool is_tight) const;
  /// Makes room for a step's bytes, and restores those that were spilled. They stay until the next call.
  Layout occupy(WorkerId host, const HostUses& uses);
  void make_ready(WorkerId host, const HostUse& use, const Layout& layout, const Region& fresh);
  void restore(WorkerId host, const HostUse& use, const Layout& layout);
  void let_go_of(WorkerId host, ArrayId array);
  void evict_pages(WorkerId host, ArrayId array, const Region& pages);

  // fetching.cpp
  step::Window expose(WorkerId process, ArrayId array, ByteRange range);
  void transfer(WorkerId from, WorkerId to, ArrayId array, const Region& bytes);
  void fetch(WorkerId from, WorkerId to, ArrayId array, const Region& bytes);
  void read_file(WorkerId host, ArrayId array, const Region& bytes);
  /// The host has been occupied for it.
  void bring_to_host(WorkerId host, const HostUse& use, const Layout& layout);

  void download(DeviceId device, Slice& slice, const Region& bytes);
  void download_in_windows(DeviceId device, Slice& slice, const Region& bytes);
  void note_staging(const Seat& seat, ArrayId array);
  void upload(DeviceId device, Slice& slice, const Region& bytes);
  Region gather(DeviceId device, Slice& slice, Region bytes);
  void clear(DeviceId device, const Region& space, std::uint32_t word);
  void evict(DeviceId device, Slice& slice);
  std::vector<Slice*> make_room(DeviceId device, const Pool::Wanted& wanted, const Pool::NextUse& next_use);
  void overwrite(DeviceId device, Slice& slice, const Region& bytes);

  const Cluster& cluster_;
  const HostBudget& budget_;
  StepList& steps_;
  Statistics& statistics_;
  std::map<ArrayId, ArrayState> arrays_;
  std::map<WorkerId, HostCache> caches_;
  IdVector<DeviceId, Pool> pools_;
};

}  // namespace outspan
