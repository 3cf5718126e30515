#pragma once
#include <memory>
#include <span>

#include "plan/chain.hpp"
#include "plan/grouping.hpp"
#include "plan/host_budget.hpp"
#include "plan/itinerary.hpp"
#include "plan/placement.hpp"

namespace outspan {

struct Operation {
  Steps steps;  ///< The last one is a step::Conclude.
  Effects effects;
  /// For a chain: what each link does, and the link of each launch.
  struct Calls {
    std::vector<EffectsPtr> effects;
    Bytes order;
  } calls;
};

Effects launch_effects(const Launch& launch, const Cut& cut);

/// A pool should be given more memory before a launch is planned.
struct NeedsRoom : std::exception {
  NeedsRoom(DeviceId pool, std::uint64_t least) : device(pool), bytes(least) {}
  DeviceId device;
  std::uint64_t bytes;
};

/// Turns what happens in a context into steps. Does no I/O and reads no clock: the same calls give the same
/// steps. Prerequisites point only backwards and include the reuse of space, so no process ever waits for
/// memory, and no budget is exceeded. A call that throws changes nothing. Any that uses host memory may
/// throw NeedsDisk.
class Planner {
public:
  explicit Planner(Cluster cluster);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;
  ~Planner() = default;

  /// The array starts as zeroes, or in its file.
  void add_array(ArrayId array, std::uint64_t bytes, std::uint64_t base, bool is_in_file);
  bool has_array(ArrayId array) const { return residency_.has_array(array); }
  [[nodiscard]] Operation free_array(ArrayId array);
  void add_kernel(KernelId kernel, std::shared_ptr<const ptx::Image> image);
  bool has_kernel(KernelId kernel) const { return kernels_.contains(kernel); }
  [[nodiscard]] Operation drop_kernel(KernelId kernel);

  /// What launches must be cut for.
  CutLimits limits() const { return placement_.limits(); }
  /// Whether a launch could gain from being planned with others, and be admitted while they are queued.
  bool can_wait(const LaunchRequest& request) const;
  /// Throws CapacityError, WorkerError or NeedsRoom. Until all that was admitted is planned, in that order,
  /// there must be no other operation and no loss of a worker.
  [[nodiscard]] QueuedLaunch admit(const LaunchRequest& request);
  /// Plans one or more launches from the start of the queue. Their steps are interleaved, and their
  /// conclusions come last.
  [[nodiscard]] std::vector<Operation> launch(std::span<const QueuedLaunch> queue);
  /// Takes the launches that need no admission. Call `run_chain` before anything else is planned or admitted,
  /// and clear it before anything but a launch is.
  Chain& chain() { return chain_; }
  /// It must have calls.
  [[nodiscard]] Operation run_chain();

  /// Null unless one has been kept, and the bytes have not been written since.
  SummaryPtr summary(const Indices& indices) const;
  /// Has the workers that hold the integers scan them.
  [[nodiscard]] Operation summarise(const Indices& indices);
  /// `operation` is the conclusion of that, and `granules` is what its steps have reported.
  SummaryPtr keep_summary(const Indices& indices, StepId operation, const std::vector<Extremes>& granules);

  /// The program reads or writes the controller's memory, in the conclusion: at most about a window_bytes of
  /// it.
  [[nodiscard]] Operation access(ArrayId array, const ArrayFootprint& footprint);
  /// The same for as many bytes as fit, or else it throws CapacityError. They stay until `unpin` is given the
  /// same footprint, or the array is freed. If it `is_lazy`, zeroes take memory only as they are touched.
  [[nodiscard]] Operation pin(ArrayId array, const ArrayFootprint& footprint, bool is_lazy);
  void unpin(ArrayId array, const ArrayFootprint& footprint) { residency_.unpin(array, footprint.touched()); }
  /// The program has written bytes that it has pinned for that. It has no effects, and throws nothing.
  [[nodiscard]] Operation rewrite_pinned(ArrayId array, const Region& bytes);
  /// Moves nothing, and concludes after the operations that it conflicts with.
  [[nodiscard]] Operation follow(Effects effects) { return conclude(std::move(effects)); }
  /// Throws the NeedsDisk that accesses to these bytes would, however many they are.
  void check_access(ArrayId array, const ArrayFootprint& footprint);
  /// Whether such an access would move nothing.
  bool is_in_controller(ArrayId array, const Region& bytes) const {
    return residency_.in_memory(kController, array, bytes).bytes() == bytes.bytes();
  }
  /// Like an access that reads, but it has no effects and no policy hears of it. It may come while launches
  /// are queued, if the bytes are in the controller and it is to precede them.
  [[nodiscard]] Operation keep(ArrayId array, const Region& bytes);
  /// Gives every worker a copy in its host memory.
  [[nodiscard]] Operation distribute(ArrayId array, ByteRange range);
  /// These two work in a pool if the bytes are there, and otherwise in the workers' host memory.
  [[nodiscard]] Operation fill(ArrayId array, ByteRange range, const Bytes& pattern);
  /// The two ranges do not overlap. Throws as `launch` does.
  [[nodiscard]] Operation copy(ArrayId target, std::uint64_t target_offset, ArrayId source, ByteRange range);

  /// Has each worker try to open a loaded array's file, if that is worth it. Pass their reports to `succeed`.
  [[nodiscard]] Operation offer_input(const step::OpenInput& order);
  /// Whether workers should be offered the file to which so many bytes are saved.
  bool is_worth_offering(std::uint64_t bytes) const;
  [[nodiscard]] Operation offer_output(const step::OpenOutput& order);
  /// Each byte goes to its offset plus `shift` in the file. The workers that have opened that write what they
  /// have, and the controller the rest.
  [[nodiscard]] Operation save(ArrayId array, ByteRange range, step::FileId file, std::uint64_t shift);
  /// Has the controller close the file, after these operations.
  [[nodiscard]] Operation close_output(step::FileId file, std::vector<StepId> after);
  /// For the workers that have opened it and had nothing to write.
  [[nodiscard]] Operation withdraw_output(step::FileId file);

  /// Unlike any other operation, this may come while launches are queued.
  [[nodiscard]] Operation reserve(const NeedsDisk& need);
  /// Asks for at least the room that is needed. Pass the worker's report to `grown`.
  [[nodiscard]] Operation grow(const NeedsRoom& need);
  /// A pool that got less than it needed is full from now on, which changes `limits`.
  void grown(StepId step, std::uint64_t bytes);
  /// Lets such pools try to grow again. Returns whether there were any.
  bool restore_capacities();
  /// Asks a GPU, of which there must be one.
  [[nodiscard]] Operation inspect(const std::string& binary, const std::string& symbol);

  /// For a step that `is_timed`; see Balancer::measure.
  void measure(const Step& step, std::int64_t duration, std::int64_t ended);
  /// The unfinished launches whose times will tell how to share later ones.
  std::size_t timed_launches() const { return placement_.balancer().watched(); }
  /// For each finished step that has not failed.
  void succeed(const Step& step);
  void finish(StepId step);
  bool is_finished(StepId step) const { return steps_.is_finished(step); }
  /// Whether a freed array still takes up the disk, because its steps have not finished.
  bool is_freeing() const { return !being_freed_.empty(); }
  /// No later step needs the worker. Returns the bytes that only it had.
  std::map<ArrayId, Region> lose(WorkerId worker);
  std::size_t living_workers() const { return placement_.living().size(); }
  /// A new process, with as many devices, takes the place of a lost one. No step may be unfinished.
  void restart(WorkerId worker, const std::vector<DeviceInfo>& devices);
  /// Of every process. Later transfers open new ones.
  [[nodiscard]] Operation close_windows();

  const Cluster& cluster() const { return cluster_; }
  Policy& policy() { return placement_.policy(); }
  /// What no array takes of a device's pool, or of its worker's host memory if it has none.
  std::uint64_t free_bytes(DeviceId device) const;
  Statistics statistics() const;

private:
  struct KernelState {
    std::shared_ptr<const ptx::Image> image;
    std::map<WorkerId, AccessHistory> copies;  // of one byte, which runs read
    /// Machine code may keep state in its variables, so its launches run in order, on the GPU of the first.
    std::optional<DeviceId> home;
    bool has_lost_home = false;
    std::uint64_t nanoseconds = Chain::kBatchNanoseconds;  ///< Of a launch in its latest chain.
  };

  /// For one share: the scratch arrays that stand for its carried state and for its private copies.
  using StandIns = std::map<ArrayId, ScratchArray>;
  struct KeptSummary {
    StepId operation{};
    SummaryPtr summary;  // null while it is being made
  };

  bool uses_pool(DeviceId device, const Cut& cut) const;
  void require_room(DeviceId device, const Pool::Wanted& wanted, const HostBudget::Claims& claims);
  void copy_in_pool(DeviceId device, ArrayId target, ArrayId source, ByteRange range, std::uint64_t shift);
  void add_claims(HostBudget::Claims& claims, WorkerId process, const Effects& footprints) const;
  /// Adds a step that works in the process's host memory.
  StepId on_host(WorkerId process, step::Action action, const Residency::HostUses& uses);
  void fill_on_host(WorkerId worker, ArrayId array, const Region& bytes, std::uint64_t origin,
                    const Bytes& pattern);
  void claim_in_controller(ArrayId array, const ArrayFootprint& footprint);
  Operation use_in_controller(const Residency::HostUse& use);
  void forget_summaries(ArrayId array, ByteRange written);
  Operation conclude(Effects effects, std::vector<StepList::Access> accesses = {}, Steps earlier = {});

  // launches.cpp
  Placement::Seating seat(const LaunchRequest& request) const;
  void require_host_room(const LaunchRequest& request, WorkerId worker, const Cut::Share& share,
                         const StandIns& stand_ins) const;
  Operation run_alone(const QueuedLaunch& queued);
  std::vector<Operation> run_together(std::span<const QueuedLaunch> queue, const Group& group);
  void run_share(DeviceId device, const Launch& launch, const Cut& cut, const Cut::Share& share,
                 const StandIns& stand_ins);
  void run_piece(DeviceId device, const Launch& launch, const Cut& cut, const Itinerary& itinerary,
                 const StandIns& stand_ins);
  void use_code(WorkerId worker, KernelId id, Residency::Use& use);
  /// Returns where each slice lies; nothing for host memory.
  std::vector<step::Place> stage(DeviceId device, const Launch& launch, const Cut& cut,
                                 const Footprint& footprint, const StandIns& stand_ins,
                                 const Pool::NextUse& next_use, Residency::Use& use);
  step::Run run_order(DeviceId device, const Launch& launch, const Cut& cut, const Cut::Part& part,
                      const std::vector<step::Place>& places, const StandIns& stand_ins) const;
  void count_pieces(DeviceId device, std::uint64_t count);
  void watch(const QueuedLaunch& queued, Operation& operation);
  void combine(WorkerId worker, const Reduction& reduction, const Region& bytes, ArrayId copy);

  // repeats.cpp
  void note_link(const QueuedLaunch& queued, const Effects& effects);

  Cluster cluster_;
  std::map<StepId, NeedsRoom> growing_;
  StepList steps_;
  Statistics statistics_;
  HostBudget budget_;
  Residency residency_;
  Placement placement_;
  Chain chain_;
  std::map<KernelId, KernelState> kernels_;
  std::map<ArrayId, AccessHistory> conclusions_;
  AccessHistory printed_;  // of one byte, which the conclusions of launches that print write
  StepSet being_freed_;
  std::map<step::FileId, std::vector<WorkerId>> writers_;
  std::map<Indices, KeptSummary> summaries_;
};

}  // namespace outspan
