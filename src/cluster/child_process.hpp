#pragma once
#include <sys/types.h>

#include <string>
#include <vector>

namespace outspan::cluster {

/// A process that ends with this object.
class ChildProcess {
public:
  /// The child gets `descriptors` as its 3, 4 and so on. It has a process group of its own, so Ctrl-C at the
  /// terminal reaches only its parent. Throws WorkerError.
  ChildProcess(std::vector<std::string> command, const std::vector<int>& descriptors);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { stop(); }

  bool has_ended() const;
  /// Kills it if it still runs, and tells how it ended, as a clause; empty if that is not known.
  std::string stop();

private:
  pid_t id_ = 0;
};

}  // namespace outspan::cluster
