#include "controller/exit.hpp"

#include <unistd.h>

#include <cstdlib>

namespace outspan {
namespace {

struct Registry {
  std::atomic<pid_t> process = 0;  ///< The last that added a context. A fork of it has none to wait for.
  std::mutex mutex;
  std::vector<std::weak_ptr<Context>> contexts;
};

/// It is never destroyed, as other threads may outlive the exit handlers.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

void finish_output() {
  if (registry().process != getpid()) return;
  std::unique_lock lock(registry().mutex);
  const auto contexts = registry().contexts;
  lock.unlock();
  for (const auto& one : contexts) {
    if (const auto context = one.lock()) context->finish_output();
  }
}

}  // namespace

void finish_output_at_exit(const std::shared_ptr<Context>& context) {
  auto& [process, mutex, contexts] = registry();
  const std::scoped_lock lock(mutex);
  if (process.exchange(getpid()) == 0) static_cast<void>(std::atexit(finish_output));
  std::erase_if(contexts, [&](const std::weak_ptr<Context>& one) {
    return one.expired() || (!one.owner_before(context) && !context.owner_before(one));
  });
  contexts.push_back(context);
}

}  // namespace outspan
