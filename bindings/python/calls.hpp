#pragma once
#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <outspan/outspan.h>
#include <unistd.h>

#include <cstring>
#include <memory>

/// Calling the C API from Python.
namespace binding {

namespace nb = nanobind;

template <class T, void (*Release)(T*)>
struct Handle {
  explicit Handle(T* pointer) : owner(pointer, Release) {}
  T* get() const { return owner.get(); }
  std::unique_ptr<T, void (*)(T*)> owner;
};

inline nb::str decoded(const char* text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "replace"));
}

[[noreturn]] inline void fail(outspan_status status, const nb::str& message) {
  if (PyErr_Occurred() == nullptr) {
    const nb::object type =
        nb::module_::import_("outspan._errors").attr("BY_STATUS")[nb::int_(static_cast<int>(status))];
    PyErr_SetObject(type.ptr(), message.ptr());
  }
  nb::raise_python_error();
}

inline void check(outspan_status status) {
  if (status != OUTSPAN_OK)
    fail(status, PyErr_Occurred() == nullptr ? decoded(outspan_last_error()) : nb::str(""));
}

/// Calls without the GIL.
template <class Function, class... Inputs>
void call(Function function, Inputs... inputs) {
  auto* state = PyEval_SaveThread();
  const outspan_status status = function(inputs...);
  try {
    PyEval_RestoreThread(state);
  } catch (abi::__forced_unwind&) {  // A daemon thread at exit. Unwinding it would abort the process.
    while (true) pause();
  }
  check(status);
}

/// The same for a function whose last parameter is its result.
template <class Result, class Function, class... Inputs>
Result* result_of(Function function, Inputs... inputs) {
  Result* result = nullptr;
  call(function, inputs..., &result);
  return result;
}

void bind_polyglot(nb::module_& module);

}  // namespace binding
