#pragma once
#include "launcher/machine.hpp"
#include "launcher/message.hpp"

/// The messages that have more than a few fields.
namespace outspan::launcher {

/// An agent's first message.
struct Introduction {
  std::string public_key;
  Machine machine;

  Message message() const;
  /// Throws WorkerError, also if `node` has another version of Outspan.
  static Introduction of(const std::string& node, const Message& message);
};

/// A worker's part of its node.
struct Share {
  unsigned index = 0, workers = 1;  ///< Which of how many workers there it is.
  bool has_command = false;         ///< Whether the user's program needs memory there too.
  unsigned cpus = 0;                ///< What Slurm grants, if not zero.
  std::uint64_t memory_bytes = 0;   ///< Likewise.
};

struct WorkerOrder {
  std::string sealed_token;
  std::string host;  ///< To listen on.
  Share share;
  std::map<std::string, std::string> settings;  ///< Options of `connect`, by their names there.

  Message message() const;
  /// Throws WorkerError.
  static WorkerOrder of(const Message& message);
};

}  // namespace outspan::launcher
