#pragma once
#include <cstdint>
#include <list>
#include <memory>

#include "calls.hpp"

namespace binding {

/// Gives handles of the C API to JavaScript as externals, and releases each once it has been collected.
///
/// Node-API runs finalizers from the event loop, which a long loop never reaches. But a weak reference is
/// cleared by the collection itself, so making a handle first sweeps up those whose references are empty. The
/// one finalizer here does the same for a program that makes no more.
class Handles {
public:
  explicit Handles(napi_env env) : env_(env) {}
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles();

  /// `bytes` is the size of the array that the handle owns, if it owns one.
  napi_value adopt(std::shared_ptr<void> handle, std::uint64_t bytes);
  static const std::shared_ptr<void>& owner_of(napi_env env, napi_value external);

private:
  struct Entry {
    std::shared_ptr<void> handle;
    std::int64_t weight;
    napi_ref external;
  };

  bool is_collected(napi_ref reference) const;
  void sweep();
  void sweep_after_next_collection();

  napi_env env_;
  std::list<Entry> entries_;
  napi_ref canary_ = nullptr;  ///< Refers to garbage, so it is empty after any collection.
  std::int64_t weight_since_sweep_ = 0;
  bool has_finalizer_ = false;
  /// Tells a finalizer that runs while the thread ends whether this is still there.
  std::shared_ptr<Handles*> self_ = std::make_shared<Handles*>(this);
};

Handles& handles_of(napi_env env);

template <class T>
napi_value js_handle(napi_env env, T* handle, void (*release)(T*), std::uint64_t bytes = 0) {
  return handles_of(env).adopt(std::shared_ptr<T>(handle, release), bytes);
}

template <class T>
T* handle_of(napi_env env, napi_value external) {
  return static_cast<T*>(Handles::owner_of(env, external).get());
}

}  // namespace binding
