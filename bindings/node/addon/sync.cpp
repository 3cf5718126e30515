// Waits for a context on a thread of its own. On Node's pool, four long waits would stop all file access, and
// one would hold up process.exit().
#include <atomic>
#include <thread>

#include "handles.hpp"

namespace binding {
namespace {

struct Wait {
  std::shared_ptr<outspan_context> context;
  napi_deferred promise = nullptr;
  std::thread thread;
  Failure outcome{OUTSPAN_INTERNAL_ERROR,
                  "No thread could be started to wait. Raise the limit on processes."};
  std::atomic<bool> is_over = false;
};

/// Runs on JavaScript's thread when the wait is over, or sooner if that thread is ending.
void settle(napi_env env, void* data, void*) {
  const std::unique_ptr<Wait> wait(static_cast<Wait*>(data));
  if (wait->thread.joinable()) {
    if (!wait->is_over) outspan_abandon(wait->context.get());
    wait->thread.join();
  }
  try {
    if (wait->outcome.status == OUTSPAN_OK) {
      check(napi_resolve_deferred(env, wait->promise, made_by(napi_get_undefined, env)));
    } else {
      check(napi_reject_deferred(env, wait->promise, js_error(env, wait->outcome)));
    }
  } catch (const Failure&) {  // No JavaScript is left to hear of it.
    return;
  }
}

}  // namespace

napi_value sync_in_background(const Call& call) {
  auto owner =
      std::make_unique<Wait>(std::static_pointer_cast<outspan_context>(Handles::owner_of(call.env, call[0])));
  auto* promise = made_by(napi_create_promise, call.env, &owner->promise);
  // It is never called: it keeps the event loop alive, and releasing it runs `settle` there.
  auto* signal = result_of<napi_threadsafe_function>(
      napi_create_threadsafe_function, call.env, nullptr, nullptr, js_text(call.env, "outspan.sync"), 0, 1,
      owner.get(), settle, nullptr, [](napi_env, napi_value, void*, void*) {});
  auto* wait = owner.release();
  try {
    wait->thread = std::thread([wait, signal] {
      const auto status = outspan_sync(wait->context.get());
      wait->outcome = {status, status == OUTSPAN_OK ? "" : outspan_last_error()};
      wait->is_over = true;
      napi_release_threadsafe_function(signal, napi_tsfn_release);
    });
  } catch (const std::system_error&) {
    napi_release_threadsafe_function(signal, napi_tsfn_release);
  }
  return promise;
}

}  // namespace binding
