#pragma once
#include "wire/messages.hpp"
#include "wire/tcp.hpp"
#include "wire/token.hpp"

namespace outspan::worker {

/// Serves contexts over TCP, one after another, to holders of the token.
///
/// After each context the process executes itself afresh with `arguments`, keeping only its id and its
/// listening socket. That ends any kernel, and leaves nothing of one context's memory for the next.
[[noreturn]] void serve_network(const wire::Address& address, const wire::Token& token,
                                const wire::WorkerLimits& limits, char* const* arguments);

}  // namespace outspan::worker
