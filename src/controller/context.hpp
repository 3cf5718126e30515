#pragma once
#include <condition_variable>
#include <thread>

#include "controller/dispatcher.hpp"
#include "controller/errand.hpp"
#include "controller/journal.hpp"
#include "controller/lease.hpp"
#include "controller/open_mappings.hpp"
#include "controller/options.hpp"
#include "recovery/record.hpp"
#include "wire/heartbeat.hpp"

namespace outspan {

/// A controller and its workers. Safe to use from any thread. Every wait can be interrupted.
class Context {
public:
  /// The program's own use of an array's bytes.
  struct Visit {
    std::function<void(const Pages&)> work;
    /// For a write, which must happen even if the caller stops waiting: the same work, owning its input.
    std::function<std::function<void(const Pages&)>()> detach;
    bool is_worth_waiting = true;
    bool pins = false;  ///< Until the array is freed; see Planner::pin.
  };

  struct NewArray {
    std::uint64_t bytes = 0;
    FileSource source;
    std::string description;  ///< For messages; empty if the program does not know of it.
  };

  struct WorkerStatus {
    std::string address;
    wire::Welcome welcome;
    bool is_alive = true;
  };
  struct Status {
    Statistics statistics;
    IdVector<WorkerId, WorkerStatus> workers;
    std::uint64_t pieces_rerun = 0;

    /// What `stats()` shows.
    std::vector<std::pair<std::string, std::uint64_t>> counters() const;
    std::string json() const;
  };
  struct History {
    Status status;
    std::vector<Journal::Entry> launches;  ///< If Options::keeps_journal is set.
  };

  static std::shared_ptr<Context> connect(const Options& options);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { finish_output(), stop(); }

  /// Returns the array's id and logical address. The context looks after `lease` until the array is freed.
  std::pair<ArrayId, std::uint64_t> add_array(NewArray array, std::shared_ptr<Lease> lease);
  KernelId add_kernel(const ptx::Image& image);
  /// Neither waits or throws, and after `close` they do nothing.
  void free_array(ArrayId array) noexcept;
  void drop_kernel(KernelId kernel) noexcept;

  /// Of the oldest GPU, such as 75; 0 if there is none.
  unsigned architecture() const { return architecture_; }
  /// See Device::inspect. There must be a GPU.
  std::vector<BinaryEntry> inspect(const std::string& binary, const std::string& symbol);

  /// Waits for the integers unless one has been kept. Throws the failure that has spoilt them.
  SummaryPtr summarise(const Indices& indices);

  CutLimits limits();
  /// See Planner::restore_capacities.
  bool restore_capacities();
  /// These return at once, unless the workers are far behind. `check` runs under the context's lock just
  /// before the operation is planned, and may throw to refuse it.
  using Check = std::function<void()>;
  void fill(ArrayId array, ByteRange range, const Bytes& pattern, const Check& check);
  void copy(ArrayId target, std::uint64_t target_offset, ArrayId source, ByteRange range, const Check& check);
  void distribute(ArrayId array, ByteRange range, const Check& check);
  /// `launcher` has made the request from `given`.
  void launch(const LaunchRequest& request, Launcher& launcher, const Launch& given,
              const std::function<void(const Planner&)>& check);
  /// Throws the failure that has spoilt what it reads.
  void visit(ArrayId array, const ArrayFootprint& footprint, const Check& check, const Visit& visit);
  /// Tries to extend an array's lease over the page at `offset`. It does not if some of those bytes are
  /// spoilt or do not fit, or if they are not worth waiting for.
  void lend(ArrayId array, std::uint64_t array_bytes, std::uint64_t offset, bool writes);
  /// How many bytes one visit should cover at most.
  std::uint64_t window() const { return window_bytes(planner_.cluster().controller_bytes); }
  /// Makes sure of the disk space that visits to these bytes will need. `check` may throw to refuse.
  void prepare_visits(ArrayId array, const ArrayFootprint& footprint, const std::function<void()>& check);
  /// Starts bringing bytes that the next visit will read, unless that needs disk space.
  void prefetch(ArrayId array, const Region& bytes);

  /// Waits until the program may use the bytes, which then stay in memory. Until `unmap`, work for the
  /// workers that conflicts with that is refused, and the array must not be freed. Throws as `visit` does.
  std::pair<OpenMappings::Id, std::shared_ptr<window::Aperture>> map(const OpenMappings::Entry& wanted,
                                                                     const Check& check);
  /// The aperture must be closed. Like `free_array`, it does not wait.
  void unmap(OpenMappings::Id id) noexcept;
  bool meets_mapping(ArrayId array, const ArrayFootprint& footprint);

  /// Waits until no save to this path is under way.
  void await_saves(const std::filesystem::path& path);
  /// Lets the workers that see a loaded array's file read it themselves.
  void offer_input(ArrayId array, const StoredArray& source);
  /// Writes the bytes at their offset in the file and commits it, as they are at this point of the program.
  void save(const std::shared_ptr<Save>& save, std::shared_ptr<AtomicFile> file, const Check& check);
  /// It sees the bytes as they are at this point of the program.
  void get(const std::shared_ptr<Get>& get, const Check& check);
  /// Returns whether all are over. Then it throws if one has failed.
  bool test(std::span<const std::shared_ptr<Errand>> errands);
  /// Waits until it is over, or the context is.
  void await(const Errand& errand);
  /// Whether any work is under way or held back.
  bool is_busy();

  /// Runs `work` under the context's lock.
  void consult(const std::function<void(Planner&)>& work);
  void count_saved(std::uint64_t bytes) { bytes_to_files_ += bytes; }

  /// Waits for everything, and throws the earliest failure that the program has not seen.
  void sync();
  /// Waits for everything.
  Status status();
  /// Does not wait, and works after `close` too.
  History history();
  /// Whether this process is a fork of the one that connected.
  bool is_inherited() const;
  /// Like `sync`, but gives up on work that has stalled and that no save waits for, or that the program was
  /// interrupted waiting for. Then it stops.
  void close();
  /// Waits for saves and for the launches that print, and gives up as `close` does. It cannot be interrupted.
  void finish_output() noexcept;
  /// Ends the workers at once, and frees all memory.
  void stop() noexcept;

private:
  using Lock = std::unique_lock<std::mutex>;
  /// Runs under the context's lock, and may run more than once. If it throws, it must have changed nothing.
  using Plan = std::function<Operation(Planner&)>;

  explicit Context(const Options& options);
  Lock enter();
  Status status_now() const;
  void wait(Lock& lock, const std::function<bool()>& is_over);
  /// Repeats `attempt` while waiting can cure what it throws, and waits first if the workers are far behind.
  void with_room(Lock& lock, const std::function<void()>& attempt);
  void reserve(Lock& lock, const NeedsDisk& need);
  void revoke_leases(const Effects& effects, bool is_launch);
  StepId add(Lock& lock, const Plan& plan);
  /// Must come before any other operation is planned.
  void plan_queue();
  /// The same for the next launch, which may continue the chain.
  void plan_launches();
  void plan_chain();
  /// Whether the workers have enough of the chain to do that its next launches may as well wait for more.
  bool is_chain_busy() const;
  /// How far the workers are behind, where 1 is as far as they may be.
  double backlog() const;
  /// Plans the queue if the program has stopped adding to it. Returns the milliseconds until the next call
  /// is due, or -1.
  int tend_queue();
  StepId hold_access(ArrayId array, ByteRange range, bool writes);
  StepId await(Lock& lock, Operation operation);
  /// Runs `work` under the lock, at once or when a recovery has ended, unless the context is closed.
  void discard(std::function<void()> work) noexcept;
  void release_array(ArrayId array);
  void write_on_workers(const Effects& effects, const Check& check, const Plan& plan,
                        std::function<void()> redo);
  /// Returns false if it must be tried again.
  bool try_visit(ArrayId array, const ArrayFootprint& footprint, const Check& check, const Visit& visit);
  bool is_idle() const { return dispatcher_.unfinished_steps() == 0 && !is_recovering_; }
  bool is_saving() const { return !saves_.empty() || !owed_.empty(); }
  void advance();

  // listening.cpp
  void listen();
  void hear(WorkerId worker);
  /// If it `has_ended` by itself, the way in which a local worker did so is the better reason.
  void part_with(WorkerId worker, std::string reason, bool has_ended = false);

  // recording.cpp
  static double thrifty_bytes(wire::Clock::time_point since);
  /// A Record::Copier.
  std::optional<std::vector<Vault::CopyPtr>> copy_out(ArrayId array, const Region& bytes);
  /// See Record::preserve.
  void preserve(ArrayId array, const Region& written, bool is_by_program);
  void preserve_for_freeing(ArrayId array);
  /// Must come before the launch is planned.
  void record_launch(const LaunchRequest& request, Launcher& launcher, const Launch& given, bool is_chained);
  void record_deed(const Effects& effects, Record::Deed deed);
  /// Starts or finishes a checkpoint if that is due. It may wait.
  void tend_record(Lock& lock);
  void start_checkpoint(Lock& lock, const std::set<ArrayId>& arrays);
  void finish_checkpoint();

  // recovering.cpp
  /// Whether this is the thread that recovers.
  bool is_replaying() const;
  void await_recovery(Lock& lock);
  /// Whether the operation has failed, but should be tried again after the recovery.
  bool will_retry(StepId operation) const;
  void lose(WorkerId worker, const std::string& reason);
  void recover() noexcept;
  void settle(Lock& lock, std::set<ArrayId>& unfinished);
  void restart_worker(Lock& lock);
  Record::Replay prepare_replay(Lock& lock);
  void run_replay(Lock& lock, const Record::Replay& replay, std::set<ArrayId>& unfinished);
  void restore(ArrayId array, const Record::Image& image);
  void prepare_call(const Launcher& launcher, std::uint64_t number);
  void conclude_recovery(const std::string& obstacle);

  // saving.cpp
  void end_save(const std::shared_ptr<Save>& save);

  // errands.cpp
  void end_errand(const std::shared_ptr<Errand>& errand);
  /// For the end of a recovery. Returns whether any has failed.
  bool end_owed_errands();

  // pinning.cpp
  /// `subject` starts the message.
  void refuse_mapped(const Effects& effects, std::string_view subject) const;

  pid_t process_;
  std::mutex mutex_, stopping_, drawing_;
  std::condition_variable changed_;
  Doorbell doorbell_;
  std::unique_ptr<Tracer> tracer_;
  std::unique_ptr<HomeMemory> home_;
  cluster::Crew crew_;
  Planner planner_;
  Ledger ledger_;
  Dispatcher dispatcher_;
  std::map<ArrayId, std::shared_ptr<Lease>> leases_;
  OpenMappings mappings_;
  std::optional<Journal> journal_;
  std::vector<QueuedLaunch> queue_;
  std::size_t queued_pieces_ = 0;
  std::array<StepId, 2> latest_launches_{};
  wire::Clock::duration linger_;
  wire::Clock::time_point last_queued_;
  ArrayId next_array_{};
  KernelId next_kernel_{};
  step::FileId next_file_{};
  std::uint64_t launches_ = 0;
  std::map<std::filesystem::path, StepId> saves_;  // the latest to each path, while it is under way
  std::atomic<std::uint64_t> bytes_to_files_ = 0;
  bool is_closed_ = false, was_interrupted_ = false, shows_progress_;
  unsigned architecture_;
  wire::Clock::duration timeout_;

  Record record_;
  Vault vault_;
  bool spares_no_copy_;
  wire::Clock::duration checkpoint_interval_;
  wire::Clock::time_point connected_ = wire::Clock::now(), last_checkpoint_ = connected_;
  StepId checkpoint_end_{};    // its last operation
  std::size_t next_look_ = 0;  // the size of the record at which a checkpoint may be due
  wire::Clock::time_point next_timed_look_ = connected_ + checkpoint_interval_;
  std::uint64_t called_launches_ = 0, copied_bytes_ = 0, named_arrays_ = 0;
  std::map<ArrayId, std::string> names_;

  bool is_recovering_ = false, may_restart_ = true;
  std::vector<std::string> losses_;  // of the present recovery, a sentence for each
  std::vector<std::function<void()>> deferred_;
  std::vector<KernelId> borrowed_kernels_;
  std::vector<std::shared_ptr<Errand>> owed_;
  std::uint64_t rerun_launches_ = 0, rerun_pieces_ = 0;
  std::thread::id recoverer_id_;
  std::thread listener_, recoverer_;
};

}  // namespace outspan
