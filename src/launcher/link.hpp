#pragma once
#include <memory>

#include "cluster/slurm.hpp"
#include "launcher/message.hpp"
#include "launcher/pipe.hpp"
#include "launcher/subprocess.hpp"

namespace outspan::launcher {

/// The stream to the agents of some nodes. They end when `orders` is closed.
struct Link {
  std::vector<cluster::Grant> nodes;
  std::string carrier;  ///< Such as "ssh".
  std::string cure;     ///< A sentence on what to check if an agent does not answer.
  FileDescriptor orders{-1};
  LineReader reports, complaints;
  std::unique_ptr<Subprocess> process;  ///< The carrier, unless the stream is a socket.
  std::optional<Message> hello;         ///< If that has come by another way.
};

// These start agents, and do not wait for them. They throw std::runtime_error.

Link link_here(const std::string& name);
/// `ssh` is that program with its options.
Link link_over_ssh(const std::string& host, const std::vector<std::string>& ssh);
/// One step of the job that this process is in, with all of the job's resources on these nodes.
Link link_with_srun(std::vector<cluster::Grant> nodes);

}  // namespace outspan::launcher
