#pragma once
#include "wire/channel.hpp"
#include "worker/executor.hpp"

namespace outspan::worker {

/// Serves one context, and then calls `end`, which must replace or end the process: kernels may still be
/// running. The worker's own `limits` apply beside the controller's.
[[noreturn]] void serve_context(wire::Channel& channel, Attachment attachment,
                                const wire::WorkerLimits& limits, const std::function<void()>& end);

/// The descriptors that a local worker inherits.
inline constexpr int kInheritedSocket = 3, kInheritedMemory = 4;

/// Serves the process that started this one, and ends with it.
[[noreturn]] void serve_parent();

}  // namespace outspan::worker
