#pragma once
#include <outspan/outspan.h>

#include "controller/array.hpp"

struct outspan_context {
  std::shared_ptr<outspan::Context> context;
};
struct outspan_request {
  outspan::Request request;
};
struct outspan_array {
  outspan::Array array;
};

/// What every function of the C API does at its threshold.
namespace outspan::api {

/// Keeps the message of the exception being handled for outspan_last_error.
outspan_status record_failure() noexcept;

template <class Work>
outspan_status guarded(Work work) noexcept {
  try {
    work();
    return OUTSPAN_OK;
  } catch (...) {
    return record_failure();
  }
}

[[noreturn]] void refuse_null(const char* name);

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse_null(name);
  return *pointer;
}

template <class T>
std::span<T> required(T* first, std::size_t count, const char* name) {
  if (first == nullptr && count > 0) refuse_null(name);
  return {first, count};
}

/// Makes a handle from what `make` returns. Nothing is made if there is nowhere to put it.
template <class Handle, class Make>
outspan_status give(Handle** output, Make make) {
  return guarded([&] {
    auto& result = required(output, "the result");
    result = new Handle{make()};
  });
}

inline const Array& array_of(const outspan_array* handle) { return required(handle, "array").array; }

inline std::string text(const char* pointer, const char* name) { return &required(pointer, name); }

/// Leaves out the pairs that have no value.
std::map<std::string, std::string> map_of(const outspan_pair* pairs, std::size_t count, const char* name);

inline outspan_array_info info_of(const View& view) {
  return {view.dtype.descr.c_str(), view.dtype.bytes, view.bytes(), view.shape.size(), view.shape.data()};
}

/// For outspan_text_release.
char* owned_copy(const std::string& text);

}  // namespace outspan::api
