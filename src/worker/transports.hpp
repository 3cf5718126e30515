#pragma once
#include "worker/executor.hpp"

namespace outspan::worker {

/// The one that the controller has asked for. Throws ArgumentError if this worker must not use it, or
/// WorkerError.
std::unique_ptr<window::Transport> open_transport(const wire::Hello& hello, const Attachment& attachment);

}  // namespace outspan::worker
