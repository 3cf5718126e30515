#pragma once
#include "cluster/crew.hpp"
#include "controller/home_memory.hpp"
#include "controller/ledger.hpp"
#include "controller/step_graph.hpp"
#include "controller/tracer.hpp"
#include "controller/transcript.hpp"

namespace outspan {

/// Hands each step to its executor when its time has come, and books the outcomes. It never waits.
/// Its owner keeps calls apart with a lock, and calls `advance` after each of the others.
class Dispatcher {
public:
  struct Hooks {
    /// Brings the outcome of a step of HomeMemory back from its thread, to `report`.
    std::function<void(const wire::Report&)> report_later;
    /// A channel has bytes left to send.
    std::function<void()> flush_later;
    /// Some of the controller's pages of the array are about to be evicted.
    std::function<void(ArrayId)> before_eviction;
  };

  /// There need be no tracer.
  Dispatcher(Planner& planner, Ledger& ledger, HomeMemory& home, cluster::Crew& crew, Tracer* tracer,
             Hooks hooks)
      : planner_(planner),
        ledger_(ledger),
        home_(home),
        crew_(crew),
        tracer_(tracer),
        hooks_(std::move(hooks)) {}

  /// Returns the operation's id. See Ledger::open.
  StepId add(Operation operation, std::uint64_t launch = 0);
  /// For what one call of Planner::launch has returned. They are numbered from `first`.
  void add_together(std::vector<Operation> launches, std::uint64_t first);
  void report(WorkerId executor, const wire::Report& report);
  void advance();

  /// The worker to give up, if the report is of a transfer that failed for want of one.
  std::optional<WorkerId> unreachable(WorkerId executor, const wire::Report& report) const;
  /// All losses until `end_loss` are one trouble, which gets this message.
  void lose(WorkerId worker, std::string message);
  const Ledger::TroublePtr& loss() const { return loss_; }
  /// Until then, any transfer that fails is put down to the loss.
  bool needs_fence() const { return needs_fence_; }
  /// See Transport::renew. No step may be unfinished. Returns what failed steps were putting into the
  /// controller's memory.
  std::map<ArrayId, Region> fence();
  void revive(WorkerId worker) { losses_.erase(worker); }
  /// This launch is about to be added again. It prints only if it has not been heard out.
  void replay(std::uint64_t launch, bool prints);
  /// What is still spoilt stays so.
  void end_loss();

  /// Keeps an operation from concluding, so that the program can use the controller's memory meanwhile.
  void hold(StepId operation) { is_due_[operation] = false; }
  /// Whether a held operation has nothing left to wait for.
  bool is_due(StepId operation) const { return is_due_.at(operation); }
  /// Lets it conclude, after `work` if there is any.
  void release(StepId operation, std::function<void()> work = {});

  /// Has an operation conclude with `work`, unless one of its steps has failed. Work that `is_slow` runs on
  /// another thread, and no lock keeps it apart.
  void attach(StepId operation, std::function<void()> work, bool is_slow);

  /// What a step::Inspect, a step::Reserve or a step::Summarise has reported; a failure if its worker was
  /// lost. Call once, when it has finished.
  wire::Report take_answer(StepId step);

  bool is_lost(WorkerId worker) const { return losses_.contains(worker); }
  std::size_t unfinished_steps() const { return graph_.size(); }
  std::uint64_t finished_steps() const { return finished_steps_; }
  Transcript& transcript() { return transcript_; }

private:
  void send(WorkerId worker, const wire::Order& order);
  void flush();
  void hand_to_worker(Step& step);
  void enter(Step step);
  bool attach_key(const Step& step, WorkerId source, step::Window& window);
  void run_here(const Step& step);
  void conclude(StepId operation);
  void fail_by_loss(const Step& step, bool is_executor_lost);
  Step finish(StepId step);

  Planner& planner_;
  Ledger& ledger_;
  HomeMemory& home_;
  cluster::Crew& crew_;
  Tracer* tracer_;
  Hooks hooks_;
  std::vector<WorkerId> unflushed_;
  std::uint64_t finished_steps_ = 0;
  StepGraph graph_;
  Transcript transcript_;
  std::map<StepId, bool> is_due_;
  std::map<StepId, std::function<void()>> closing_work_;
  struct Exposure {
    ArrayId array{};
    WorkerId process{};
    wire::Report report;
  };
  std::map<StepId, Exposure> exposures_;
  std::map<StepId, wire::Report> answers_;
  std::map<StepId, std::function<void()>> slow_work_;
  std::map<WorkerId, Ledger::TroublePtr> losses_;
  Ledger::TroublePtr loss_;  // the latest
  std::set<std::uint64_t> muted_launches_;
  bool needs_fence_ = false;
  bool is_text_suspect_ = false;               // Pieces may be running on bytes that never arrived.
  std::map<ArrayId, Region> being_delivered_;  // by failed steps
};

}  // namespace outspan
