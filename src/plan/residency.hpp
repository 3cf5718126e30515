#pragma once
#include "base/pages.hpp"
#include "plan/pool.hpp"
#include "plan/statistics.hpp"

namespace outspan {

/// Knows exactly where each byte will be valid once all steps so far have run, and adds the steps that bring
/// bytes to where they are needed.
///
/// A byte is valid in its file, or dirty in one slice, or else valid in at least one process's host memory.
/// In the last two cases it may be valid in other slices too; while it is dirty, in those of one worker only.
class Residency {
public:
  Residency(const Cluster& cluster, StepList& steps, Statistics& statistics);

  void add_array(ArrayId array, std::uint64_t bytes, std::uint64_t base, bool is_in_file);
  void free_array(ArrayId array);

  /// The process whose host memory `process` works in.
  WorkerId host_of(WorkerId process) const { return cluster_.shares_memory() ? kController : process; }
  /// What is still to be read from the file, to have `bytes`. The gaps of strips are read with them.
  Region in_file(ArrayId array, const Region& bytes) const {
    return with_pages_filled(bytes) & arrays_.at(array).in_file;
  }
  bool is_in_controller(ArrayId array, ByteRange range) const {
    return arrays_.at(array).copies.at(kController).valid.contains(range);
  }
  /// Those of `bytes` that only `worker` has.
  Region held_only_by(WorkerId worker, ArrayId array, const Region& bytes) const;
  Pool& pool(DeviceId device) { return pools_[device]; }
  const Pool& pool(DeviceId device) const { return pools_[device]; }

  /// What a step that uses some bytes must declare.
  struct Use {
    std::vector<StepList::Access> accesses;
    std::vector<StepId> after;
  };

  /// Readies `process`'s host memory for a step with this footprint, and records its writes.
  void use_host(WorkerId process, ArrayId array, const ArrayFootprint& footprint, Use& use);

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

private:
  struct HostCopy {
    Region valid;
    AccessHistory history;
    std::optional<StepId> declared, exposed;
  };
  struct ArrayState {
    std::uint64_t bytes = 0, base = 0;
    Region in_file;
    Region pristine;  ///< Never written, and so zero in every process.
    std::map<WorkerId, HostCopy> copies;
  };

  HostCopy& host_copy(WorkerId process, ArrayId array) {
    return arrays_.at(array).copies.at(host_of(process));
  }
  std::vector<StepId> declaration(WorkerId process, ArrayId array);
  StepId exposure(WorkerId process, ArrayId array);
  void bring_to_host(WorkerId process, ArrayId array, const Region& bytes);
  void transfer(WorkerId from, WorkerId to, ArrayId array, const Region& bytes);
  void download(DeviceId device, Slice& slice, const Region& bytes);
  void upload(DeviceId device, Slice& slice, const Region& bytes);
  Region gather(DeviceId device, Slice& slice, Region bytes);
  void clear(DeviceId device, const Region& space, std::uint32_t word);
  void evict(DeviceId device, Slice& slice);
  std::vector<Slice*> make_room(DeviceId device, const Pool::Wanted& wanted, const Pool::NextUse& next_use);
  void overwrite(Slice& slice, const Region& bytes);

  const Cluster& cluster_;
  StepList& steps_;
  Statistics& statistics_;
  std::map<ArrayId, ArrayState> arrays_;
  IdVector<DeviceId, Pool> pools_;
  IdVector<WorkerId, bool> is_lost_;
};

}  // namespace outspan
