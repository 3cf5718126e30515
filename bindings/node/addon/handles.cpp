#include "handles.hpp"

#include <algorithm>

namespace binding {
namespace {

/// A context holds only some 49,000 arrays, however small, so each must count for more than its bytes.
constexpr std::uint64_t kLeastWeight = 64 << 10;
/// Enough to start a collection. V8 takes much more for a mistake, and aborts.
constexpr std::uint64_t kMostWeight = std::uint64_t{4} << 30;
constexpr std::int64_t kWeightBetweenSweeps = 64 << 20;

}  // namespace

Handles::~Handles() {
  for (const auto& entry : entries_) napi_delete_reference(env_, entry.external);
  if (canary_ != nullptr) napi_delete_reference(env_, canary_);
}

napi_value Handles::adopt(std::shared_ptr<void> handle, std::uint64_t bytes) {
  const std::int64_t weight = bytes == 0 ? 0 : std::clamp(bytes, kLeastWeight, kMostWeight);
  if (weight > 0) result_of<std::int64_t>(napi_adjust_external_memory, env_, weight);
  weight_since_sweep_ += weight;
  if (canary_ == nullptr || is_collected(canary_) || weight_since_sweep_ > kWeightBetweenSweeps) sweep();
  if (!has_finalizer_) sweep_after_next_collection();

  std::list<Entry> added{{std::move(handle), weight, nullptr}};
  auto* external = made_by(napi_create_external, env_, &added.front(), nullptr, nullptr);
  added.front().external = result_of<napi_ref>(napi_create_reference, env_, external, 0);
  entries_.splice(entries_.end(), added);
  return external;
}

const std::shared_ptr<void>& Handles::owner_of(napi_env env, napi_value external) {
  return static_cast<const Entry*>(result_of<void*>(napi_get_value_external, env, external))->handle;
}

bool Handles::is_collected(napi_ref reference) const {
  auto* scope = result_of<napi_handle_scope>(napi_open_handle_scope, env_);
  const bool is_empty = made_by(napi_get_reference_value, env_, reference) == nullptr;
  check(napi_close_handle_scope(env_, scope));
  return is_empty;
}

void Handles::sweep() {
  std::int64_t released = 0;
  entries_.remove_if([&](const Entry& entry) {
    if (!is_collected(entry.external)) return false;
    napi_delete_reference(env_, entry.external);
    released += entry.weight;
    return true;
  });
  weight_since_sweep_ = 0;
  if (released > 0) result_of<std::int64_t>(napi_adjust_external_memory, env_, -released);

  auto* fresh = result_of<napi_ref>(napi_create_reference, env_, made_by(napi_create_object, env_), 0);
  if (canary_ != nullptr) napi_delete_reference(env_, canary_);
  canary_ = fresh;
}

void Handles::sweep_after_next_collection() {
  using Watcher = std::weak_ptr<Handles*>;
  const napi_finalize finalize = [](napi_env, void* data, void*) {
    const std::unique_ptr<Watcher> watcher(static_cast<Watcher*>(data));
    const auto self = watcher->lock();
    if (!self) return;
    auto& handles = **self;
    handles.has_finalizer_ = false;
    try {
      handles.sweep();
      if (!handles.entries_.empty()) handles.sweep_after_next_collection();
    } catch (const Failure&) {  // The thread is ending, and the destructor releases the rest.
      return;
    }
  };
  // Unlike napi_add_finalizer this fails once the thread is ending, when one finalizer after another would
  // keep it from ever doing so.
  auto watcher = std::make_unique<Watcher>(self_);
  made_by(napi_create_external, env_, watcher.get(), finalize, nullptr);
  has_finalizer_ = watcher.release() != nullptr;
}

}  // namespace binding
