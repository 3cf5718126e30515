#pragma once
#include "cluster/child_process.hpp"
#include "window/sealed_transport.hpp"
#include "window/shared_memory.hpp"
#include "wire/messages.hpp"
#include "wire/tcp.hpp"

namespace outspan::cluster {

/// A worker that has joined a context.
struct Member {
  std::string name;
  std::unique_ptr<wire::Channel> channel;
  std::unique_ptr<ChildProcess> process;  ///< If the controller started it.
  wire::Welcome welcome;
};

/// A context's workers.
class Crew {
public:
  /// Both throw WorkerError or Interrupted, and then leave nothing running. They complete `hello`.
  static Crew start(unsigned count, wire::Hello hello, const window::SharedMemory& memory);
  static Crew call(const std::vector<wire::Address>& addresses, wire::Hello hello,
                   const std::optional<std::filesystem::path>& token_file);

  Crew(Crew&&) = default;
  Crew& operator=(Crew&&) = delete;
  ~Crew() { dismiss(); }

  /// Another worker like a lone local one. Throws WorkerError.
  Member start_successor(const window::SharedMemory& memory) const;

  /// Ends the local workers, and waits briefly until the others are free for another context.
  void dismiss() noexcept;

  IdVector<WorkerId, Member> members;
  /// Where the controller meets remote workers; none if they are local.
  window::Interface interface;
  /// The controller's, if data travels sealed to remote workers.
  std::optional<window::Membership> membership;

private:
  Crew() = default;

  wire::Hello given_hello_;  // to `start`
};

}  // namespace outspan::cluster
