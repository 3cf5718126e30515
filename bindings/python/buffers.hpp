#pragma once
#include <atomic>
#include <utility>

#include "calls.hpp"

namespace binding {

/// The memory of a Python object, for a get to fill. Outspan gives it back on any thread, where waiting for
/// the GIL could deadlock, so it is only put on a list then.
class LentBuffer {
public:
  static outspan_destination lend(nb::handle object) {
    release_returned();
    auto lent = std::make_unique<LentBuffer>();
    auto& view = lent->view_;
    if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_STRIDES | PyBUF_WRITABLE) != 0)
      nb::raise_python_error();
    return {view.buf, static_cast<std::uint64_t>(view.len), view.strides, give_back, lent.release()};
  }

  /// Needs the GIL.
  static void release_returned() {
    for (auto* next = returned().exchange(nullptr); next != nullptr;) {
      const std::unique_ptr<LentBuffer> own(std::exchange(next, next->next_));
      PyBuffer_Release(&own->view_);
    }
  }

private:
  static std::atomic<LentBuffer*>& returned() {
    static std::atomic<LentBuffer*> first = nullptr;
    return first;
  }
  static void give_back(void* owner) {
    auto* own = static_cast<LentBuffer*>(owner);
    while (!returned().compare_exchange_weak(own->next_, own)) continue;
  }

  Py_buffer view_{};
  LentBuffer* next_ = nullptr;
};

}  // namespace binding
