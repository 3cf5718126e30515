#pragma once
#include <condition_variable>
#include <thread>

#include "controller/dispatcher.hpp"
#include "controller/journal.hpp"
#include "controller/lease.hpp"
#include "controller/options.hpp"
#include "files/atomic_file.hpp"

namespace outspan {

/// A controller and its workers. Safe to use from any thread. Every wait can be interrupted.
class Context {
public:
  /// Runs under the context's lock, and may run more than once. If it throws, it must have changed nothing.
  using Plan = std::function<Operation(Planner&)>;

  /// The program's own use of an array's bytes.
  struct Visit {
    std::function<void(const Pages&)> work;
    /// For a write, which must happen even if the caller stops waiting: the same work, owning its input.
    std::function<std::function<void(const Pages&)>()> detach;
    bool is_worth_waiting = true;
  };

  /// A save that is under way. Only its context touches it.
  struct Save {
    std::atomic<bool> is_given_up = false;
    bool is_over = false;
    Ledger::TroublePtr trouble;
  };

  struct WorkerStatus {
    std::string address;
    wire::Welcome welcome;
    bool is_alive = true;
  };
  struct Status {
    Statistics statistics;
    IdVector<WorkerId, WorkerStatus> workers;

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
  std::pair<ArrayId, std::uint64_t> add_array(std::uint64_t bytes, FileSource source,
                                              std::shared_ptr<Lease> lease);
  KernelId add_kernel(const ptx::Image& image);
  /// Neither waits or throws, and after `close` they do nothing.
  void free_array(ArrayId array) noexcept;
  void drop_kernel(KernelId kernel) noexcept;

  /// Of the oldest GPU, such as 75; 0 if there is none.
  unsigned architecture() const;
  /// See Device::inspect. There must be a GPU.
  std::vector<BinaryEntry> inspect(const std::string& binary, const std::string& symbol);

  /// Waits for the integers unless one has been kept. Throws the failure that has spoilt them.
  SummaryPtr summarise(const Indices& indices);

  CutLimits limits();
  /// See Planner::restore_capacities.
  bool restore_capacities();
  /// Returns at once, unless the workers are far behind.
  void submit(const Plan& plan);
  /// So does this. `check` runs just before the launch is admitted, and may throw to refuse it.
  void launch(const LaunchRequest& request, const std::function<void(const Planner&)>& check);
  /// Throws the failure that has spoilt what `plan` reads.
  void visit(ArrayId array, const Plan& plan, const Visit& visit);
  /// Tries to extend an array's lease over the page at `offset`. It does not if some of those bytes are
  /// spoilt or do not fit, or if they are not worth waiting for.
  void lend(ArrayId array, std::uint64_t array_bytes, std::uint64_t offset, bool writes);
  /// How many bytes one visit should cover at most.
  std::uint64_t window() const { return window_bytes(planner_.cluster().controller_bytes); }
  /// Makes sure of the disk space that visits to these bytes will need. `check` may throw to refuse.
  void prepare_visits(ArrayId array, const ArrayFootprint& footprint, const std::function<void()>& check);
  /// Starts bringing bytes that the next visit will read, unless that needs disk space.
  void prefetch(ArrayId array, const Region& bytes);

  /// Waits until no save to this path is under way.
  void await_saves(const std::filesystem::path& path);
  /// Lets the workers that see a loaded array's file read it themselves.
  void offer_input(ArrayId array, const StoredArray& source);
  /// Writes these bytes at `offset` in the file and commits it, as they are at this point of the program.
  /// `check` may throw to refuse.
  std::shared_ptr<Save> save(ArrayId array, ByteRange range, std::shared_ptr<AtomicFile> file,
                             std::uint64_t offset, const std::function<void()>& check);
  /// Returns whether it is over, and throws if it has failed.
  bool test(Save& save);
  void await(Save& save);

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
  void discard(const Plan& plan, std::optional<ArrayId> array) noexcept;
  void advance();
  void listen();
  void hear(WorkerId worker);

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
  std::thread listener_;
};

}  // namespace outspan
