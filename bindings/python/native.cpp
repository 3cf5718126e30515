// The C API as a Python module. The package beside it adds NumPy.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <sys/syscall.h>

#include "buffers.hpp"

namespace {

using namespace binding;
using Strings = std::map<std::string, std::string>;
using Shape = std::vector<std::uint64_t>;

using Context = Handle<outspan_context, outspan_context_release>;
using Array = Handle<outspan_array, outspan_array_release>;
using Request = Handle<outspan_request, outspan_request_release>;
using Mapping = Handle<outspan_mapping, outspan_mapping_release>;
using Kernel = Handle<outspan_kernel, outspan_kernel_release>;
using Module = Handle<outspan_module, outspan_module_release>;

/// Python runs signal handlers only on the thread that it started on. If one raises, the error stays set.
int handle_signals() {
  if (syscall(SYS_gettid) != getpid()) return 0;
  const nb::gil_scoped_acquire lock;
  return PyErr_CheckSignals();
}

nb::str taken(char* text) {
  return decoded(std::unique_ptr<char, void (*)(char*)>(text, outspan_text_release).get());
}

template <class Function, class... Inputs>
Array new_array(Function function, Inputs... inputs) {
  return Array(result_of<outspan_array>(function, inputs...));
}

const char* c_text(const std::string& text) {
  if (text.find('\0') != std::string::npos)
    fail(OUTSPAN_ARGUMENT_ERROR, nb::str("A text has a NUL character. Remove it."));
  return text.c_str();
}
const char* c_text(const std::optional<std::string>& text) { return text ? c_text(*text) : nullptr; }
std::string text_of(const nb::bytes& path) { return {path.c_str(), path.size()}; }

std::vector<outspan_pair> pairs_of(const Strings& strings) {
  std::vector<outspan_pair> pairs;
  for (const auto& [name, value] : strings) pairs.push_back({c_text(name), c_text(value)});
  return pairs;
}

/// Calls a function that takes a context, a source and `rest`.
template <class Result, class Function, class... Inputs>
Result* built(Function function, const Context& context, const std::string& text,
              const std::vector<std::string>& options, const Strings& headers, Inputs... rest) {
  std::vector<const char*> texts;
  texts.reserve(options.size());
  for (const auto& option : options) texts.push_back(c_text(option));
  const auto pairs = pairs_of(headers);
  const outspan_source source{c_text(text), texts.data(), texts.size(), pairs.data(), pairs.size()};
  return result_of<Result>(function, context.get(), &source, rest...);
}

template <auto Function, int Flags, class... Outputs>
void with_buffer(const Array& array, nb::handle object, Outputs... outputs) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer, Flags) != 0) nb::raise_python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> owner(&buffer, PyBuffer_Release);
  call(Function, array.get(), buffer.buf, static_cast<std::uint64_t>(buffer.len), outputs...);
}

/// For a call after which gets may be over.
template <class Function, class... Inputs>
void await(Function function, Inputs... inputs) {
  call(function, inputs...);
  LentBuffer::release_returned();
}

outspan_index index_of(nb::handle item) {
  if (item.is_none()) return {OUTSPAN_NEW_AXIS};
  if (item.is(nb::ellipsis())) return {OUTSPAN_ELLIPSIS};
  if (nb::isinstance<nb::slice>(item)) {
    Py_ssize_t start = 0, stop = 0, step = 0;
    if (PySlice_Unpack(item.ptr(), &start, &stop, &step) != 0) nb::raise_python_error();
    return {OUTSPAN_SLICE, start, stop, step};
  }
  const auto position = PyNumber_AsSsize_t(item.ptr(), PyExc_IndexError);
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  return {OUTSPAN_AT, position};
}

/// `value` is an Array, None, an int, a float, bytes, or a float with its bytes.
outspan_argument argument_of(nb::handle value) {
  outspan_argument argument{};
  if (nb::isinstance<Array>(value)) {
    argument.value.array = nb::cast<const Array&>(value).get();
  } else if (nb::isinstance<nb::bytes>(value)) {
    argument = {OUTSPAN_STRUCT, {}, nb::borrow<nb::bytes>(value).data(), nb::len(value)};
  } else if (nb::isinstance<nb::tuple>(value)) {
    argument = argument_of(value[1]);
    argument.kind = OUTSPAN_REAL;
    argument.value.real = nb::cast<double>(value[0]);
  } else if (nb::isinstance<nb::float_>(value)) {
    argument = {OUTSPAN_REAL, {.real = nb::cast<double>(value)}};
  } else if (nb::try_cast(value, argument.value.signed_integer, false)) {
    argument.kind = OUTSPAN_SIGNED;
  } else if (!value.is_none()) {
    argument = {OUTSPAN_UNSIGNED, {.unsigned_integer = nb::cast<std::uint64_t>(value)}};
  }
  return argument;
}

template <class Item>
std::vector<Item> converted(nb::handle values, Item (*convert)(nb::handle)) {
  std::vector<Item> items;
  for (const auto value : values) items.push_back(convert(value));
  return items;
}

outspan_geometry geometry_of(const std::vector<std::int64_t>& n) {
  return {{n.at(0), n.at(1), n.at(2)}, {n.at(3), n.at(4), n.at(5)}, n.at(6)};
}

void bind_context(nb::module_& module) {
  module.def("connect", [](const Strings& options) {
    const auto pairs = pairs_of(options);
    return Context(result_of<outspan_context>(outspan_connect, pairs.data(), pairs.size()));
  });
  nb::class_<Context>(module, "Context")
      .def("sync", [](const Context& self) { await(outspan_sync, self.get()); })
      .def("close", [](const Context& self) { await(outspan_close, self.get()); })
      .def("abandon",
           [](const Context& self) { call([&] { return outspan_abandon(self.get()), OUTSPAN_OK; }); })
      .def("stats", [](const Context& self) { return taken(result_of<char>(outspan_stats, self.get())); })
      .def("zeros",
           [](const Context& self, const std::string& dtype, const Shape& shape) {
             return new_array(outspan_zeros, self.get(), c_text(dtype), shape.data(), shape.size());
           })
      .def(
          "load",
          [](const Context& self, const nb::bytes& path, const std::optional<std::string>& dtype,
             std::optional<Shape> shape, std::uint64_t offset) {
            if (shape) shape->reserve(1);  // A null pointer would mean no shape.
            return new_array(outspan_load, self.get(), c_text(text_of(path)), c_text(dtype),
                             shape ? shape->data() : nullptr, shape ? shape->size() : 0, offset);
          },
          nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def(
          "bindkernel",
          [](const Context& self, const nb::bytes& path, const std::string& name,
             const std::optional<std::string>& signature) {
            return Kernel(result_of<outspan_kernel>(outspan_bindkernel, self.get(), c_text(text_of(path)),
                                                    c_text(name), c_text(signature)));
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def(
          "buildkernel",
          [](const Context& self, const std::string& text, const std::string& name,
             const std::optional<std::string>& signature, const std::vector<std::string>& options,
             const Strings& headers) {
            return Kernel(built<outspan_kernel>(outspan_buildkernel, self, text, options, headers,
                                                c_text(name), c_text(signature)));
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("buildmodule", [](const Context& self, const std::string& text,
                             const std::vector<std::string>& options, const Strings& headers) {
        return Module(built<outspan_module>(outspan_buildmodule, self, text, options, headers));
      });
}

void bind_module(nb::module_& module) {
  nb::class_<Module>(module, "Module")
      .def(
          "kernel",
          [](const Module& self, const std::string& name, const std::optional<std::string>& signature) {
            return Kernel(result_of<outspan_kernel>(outspan_module_kernel, self.get(), c_text(name),
                                                    c_text(signature)));
          },
          nb::arg(), nb::arg().none())
      .def("variable", [](const Module& self, const std::string& name, const std::string& dtype) {
        return new_array(outspan_module_variable, self.get(), c_text(name), c_text(dtype));
      });
}

void bind_array(nb::module_& module) {
  const auto info = [](const Array& self) {
    outspan_array_info own{};
    check(outspan_array_describe(self.get(), &own));
    return own;
  };
  nb::class_<Array>(module, "Array")
      .def("dtype", [=](const Array& self) { return decoded(info(self).dtype); })
      .def("shape",
           [=](const Array& self) {
             const auto own = info(self);
             return Shape(own.shape, own.shape + own.dimensions);
           })
      .def("index",
           [](const Array& self, const nb::tuple& items) {
             const auto indices = converted(items, index_of);
             outspan_array* view = nullptr;
             check(outspan_array_index(self.get(), indices.data(), indices.size(), &view));
             return Array(view);
           })
      .def("reshape",
           [](const Array& self, const std::vector<std::int64_t>& shape) {
             return new_array(outspan_array_reshape, self.get(), shape.data(), shape.size());
           })
      .def("view",
           [](const Array& self, const std::string& dtype) {
             return new_array(outspan_array_view, self.get(), c_text(dtype));
           })
      .def("read", with_buffer<outspan_array_read, PyBUF_WRITABLE>)
      .def("write", with_buffer<outspan_array_write, PyBUF_SIMPLE>)
      .def("fill", with_buffer<outspan_array_fill, PyBUF_SIMPLE>)
      .def("assign", [](const Array& self,
                        const Array& source) { call(outspan_array_assign, self.get(), source.get()); })
      .def("copy", [](const Array& self) { return new_array(outspan_array_copy, self.get()); })
      .def("save", [](const Array& self,
                      const nb::bytes& path) { call(outspan_array_save, self.get(), c_text(text_of(path))); })
      .def("save_async",
           [](const Array& self, const nb::bytes& path) {
             return Request(
                 result_of<outspan_request>(outspan_array_save_async, self.get(), c_text(text_of(path))));
           })
      .def("get_async",
           [](const Array& self, nb::handle out) {
             const auto buffer = LentBuffer::lend(out);
             return Request(result_of<outspan_request>(outspan_array_get_async, self.get(), &buffer));
           })
      .def("put_async",
           [](const Array& self, nb::handle elements) {
             outspan_request* request = nullptr;
             with_buffer<outspan_array_put_async, PyBUF_SIMPLE>(self, elements, &request);
             return Request(request);
           })
      .def("flush",
           [](const Array& self) {
             return Request(result_of<outspan_request>(outspan_array_flush, self.get()));
           })
      .def("map",
           [](const Array& self, bool is_writable) {
             return Mapping(result_of<outspan_mapping>(outspan_array_map, self.get(), is_writable ? 1 : 0));
           })
      .def("free", [](const Array& self) { outspan_array_free(self.get()); });
}

void bind_request(nb::module_& module) {
  nb::class_<Request>(module, "Request")
      .def("wait", [](const Request& self) { await(outspan_request_wait, self.get()); })
      .def("test", [](const Request& self) {
        int is_over = 0;
        await(outspan_request_test, self.get(), &is_over);
        return is_over != 0;
      });
}

void bind_mapping(nb::module_& module) {
  nb::class_<Mapping>(module, "Mapping")
      .def("describe",
           [](const Mapping& self) {
             outspan_mapping_info info{};
             check(outspan_mapping_describe(self.get(), &info));
             const auto& [array, elements, strides, is_writable] = info;
             return nb::make_tuple(decoded(array.dtype), Shape(array.shape, array.shape + array.dimensions),
                                   std::vector<std::int64_t>(strides, strides + array.dimensions),
                                   reinterpret_cast<std::uintptr_t>(elements), is_writable != 0);
           })
      .def("share",
           [](const Mapping& self) { return taken(result_of<char>(outspan_mapping_share, self.get())); })
      .def("close",
           [](const Mapping& self) { call([&] { return outspan_mapping_close(self.get()), OUTSPAN_OK; }); });
  module.def("attach", [](const std::string& handle) {
    return Mapping(result_of<outspan_mapping>(outspan_attach, c_text(handle)));
  });
}

void bind_kernel(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel")
      .def("launch",
           [](const Kernel& self, const std::vector<std::int64_t>& sizes, const nb::list& values) {
             const auto geometry = geometry_of(sizes);
             const auto arguments = converted(values, argument_of);
             call(outspan_launch, self.get(), &geometry, arguments.data(), arguments.size());
           })
      .def("explain", [](const Kernel& self, const std::vector<std::int64_t>& sizes, const nb::list& values) {
        const auto geometry = geometry_of(sizes);
        const auto arguments = converted(values, argument_of);
        std::uint64_t pieces = 0;
        char *reason = nullptr, *table = nullptr;
        call(outspan_explain, self.get(), &geometry, arguments.data(), arguments.size(), &pieces, &reason,
             &table);
        return nb::make_tuple(pieces, taken(reason), taken(table));
      });
}

}  // namespace

NB_MODULE(_native, module) {     // NOLINT(performance-unnecessary-value-param)
  nb::set_leak_warnings(false);  // Programs may end with contexts open.
  outspan_set_interrupt_check(handle_signals);
  module.attr("version") = outspan_version();
  bind_request(module);
  bind_mapping(module);
  bind_array(module);
  bind_kernel(module);
  bind_module(module);
  bind_context(module);
  bind_polyglot(module);
}
