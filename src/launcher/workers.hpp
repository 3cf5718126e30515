#pragma once
#include "launcher/fleet.hpp"

namespace outspan::launcher {

struct WorkerRequest {
  std::string token;
  std::string interface;                        ///< To listen on; chosen if empty.
  std::map<std::string, std::string> settings;  ///< Options of `connect`, by their names there.
  std::chrono::seconds start_time{};
};

/// A worker on each node of a fleet.
class Workers {
public:
  /// Starts them, and waits until all listen and can be reached. Throws WorkerError or Stopped.
  Workers(Fleet& fleet, const Signals& signals, const WorkerRequest& request);

  const std::vector<std::string>& addresses() const { return addresses_; }

  /// Waits as Fleet::wait does. It writes what workers say, and which have ended, to stderr.
  void attend();

private:
  std::vector<Message> await_from_all(Message::Kind kind, Clock::time_point deadline);
  void require_reachable() const;
  void relay(const Fleet::Report& report) const;

  Fleet& fleet_;
  const Signals& signals_;
  std::vector<std::string> addresses_;
};

}  // namespace outspan::launcher
