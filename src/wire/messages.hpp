#pragma once
#include "base/error.hpp"
#include "base/printed.hpp"
#include "plan/step.hpp"
#include "wire/keys.hpp"

/// What a controller and a worker say to each other. Both run the same version of Outspan.
namespace outspan::wire {

/// What the user may ask of a worker, in `connect` or in its flags.
struct WorkerLimits {
  std::uint64_t device_bytes = kUnlimited, host_bytes = kUnlimited;
  std::uint32_t threads = 0;  ///< 0 for all the cores that it may use.
  DeviceKind device = DeviceKind::Auto;
  std::string spill_dir;   ///< Empty for the default.
  bool is_sealed = false;  ///< Whether data must not travel over UCX.
};

/// The controller's first message.
struct Hello {
  WorkerLimits limits;
  bool shares_memory = false;      ///< See Cluster::shares_memory.
  std::vector<std::string> names;  ///< Of all workers.
  /// Local workers divide their machine's GPUs: this is number `rank` of `siblings`.
  std::uint32_t rank = 0, siblings = 1;
  /// The first holds each piece back until the clock has started, which a GPU otherwise need not wait for.
  bool times_pieces = false, times_steps = false;
  WorkerId id{};                      ///< The worker's place among `names`.
  std::optional<Key> context_key;     ///< If data travels sealed; see window::Membership.
  std::uint32_t timeout_ms = 10'000;  ///< See Heartbeat.
};

/// The worker's answer.
struct Welcome {
  std::optional<Failure> refusal;
  std::int64_t pid = 0;
  std::vector<DeviceInfo> devices;
  std::string notice;   ///< What the user should hear of the choice of devices, if anything.
  WorkerLimits limits;  ///< Those in force.
};

/// Transfers from this worker will never end by themselves.
struct PeerLost {
  WorkerId worker{};
};

/// See Transport::renew.
struct Renew {};

/// All later messages of the controller. A prerequisite that the worker does not know has finished.
using Order = std::variant<Step, PeerLost, Renew>;

/// All later messages of a worker, but for its empty heartbeats.
struct Report {
  StepId step{};
  std::optional<Failure> failure;
  Bytes key;                         ///< For step::Expose.
  std::uint64_t pool_bytes = 0;      ///< For step::Grow.
  std::vector<BinaryEntry> entries;  ///< For step::Inspect.
  std::vector<Extremes> extremes;    ///< For step::Summarise.
  /// If it was timed: how long it took once its prerequisites had finished, and its executor's clock then.
  std::int64_t nanoseconds = 0, ended = 0;
  Printed printed;                                              ///< For step::Run, even if it failed.
  std::vector<std::pair<std::uint32_t, Failure>> failed_calls;  ///< For step::Chain.
  /// If it is not empty, this is about no step: the worker cannot go on, for this reason.
  std::string collapse;
};

/// For Hello, Welcome, Order and Report.
template <class Message>
Bytes encode(const Message& message);
/// Throws DamagedMessage for bytes that `encode` cannot have made.
template <class Message>
Message decode(const Bytes& bytes);

}  // namespace outspan::wire
