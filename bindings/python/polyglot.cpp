// The values of outspan/polyglot.h as Python's own.
#include <outspan/polyglot.h>

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "calls.hpp"

namespace binding {
namespace {

constexpr int kDeepestList = 32;

using Polyglot = Handle<outspan_polyglot, outspan_polyglot_release>;
using Object = Handle<outspan_object, outspan_object_release>;
struct Function : Object {
  using Object::Object;
};
struct Map : Object {
  using Object::Object;
};
struct DeviceArray : Object {
  DeviceArray(outspan_object* handle, std::int64_t size) : Object(handle), length(size) {}
  std::int64_t length;
};

struct Result : outspan_value {
  Result() : outspan_value{} {}
  Result(const Result&) = delete;
  Result& operator=(const Result&) = delete;
  ~Result() { outspan_value_release(this); }
};

nb::object checked(PyObject* result) {
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

nb::object wrapped(const outspan_object* object) {
  outspan_object_info info{};
  check(outspan_object_describe(object, &info));
  auto* own = outspan_object_retain(object);
  if (info.length >= 0) return nb::cast(DeviceArray(own, info.length));
  if (info.is_callable != 0) return nb::cast(Function(own));
  return info.is_map != 0 ? nb::cast(Map(own)) : nb::cast(Object(own));
}

nb::object to_python(const outspan_value& value) {
  switch (value.kind) {
    case OUTSPAN_VALUE_BOOLEAN: return nb::bool_(value.as.integer != 0);
    case OUTSPAN_VALUE_INTEGER: return checked(PyLong_FromLongLong(value.as.integer));
    case OUTSPAN_VALUE_UNSIGNED: return nb::int_(value.as.unsigned_integer);
    case OUTSPAN_VALUE_REAL: return checked(PyFloat_FromDouble(value.as.real));
    case OUTSPAN_VALUE_TEXT:
      return checked(PyUnicode_DecodeUTF8(value.as.text, static_cast<Py_ssize_t>(value.count), "replace"));
    case OUTSPAN_VALUE_OBJECT: return wrapped(value.as.object);
    case OUTSPAN_VALUE_LIST: {
      nb::list items;
      for (std::size_t i = 0; i < value.count; ++i) items.append(to_python(value.as.items[i]));
      return items;
    }
    default: return nb::none();
  }
}

outspan_value integer_of(PyObject* number) {
  int overflow = 0;
  const auto integer = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (overflow == 0) return outspan_integer(integer);
  const auto large = PyLong_AsUnsignedLongLong(number);
  if (PyErr_Occurred() == nullptr) return {OUTSPAN_VALUE_UNSIGNED, {}, {.unsigned_integer = large}};
  PyErr_Clear();
  const auto real = PyLong_AsDouble(number);
  if (PyErr_Occurred() != nullptr) nb::raise_python_error();
  return outspan_real(real);
}

std::optional<outspan_element> element_of(const Py_buffer& view) {
  std::string_view format(view.format);
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  if (format == "f" || format == "d") return format == "f" ? OUTSPAN_FLOAT32 : OUTSPAN_FLOAT64;
  if (format.size() != 1 || format.find_first_of("bhilqBHILQ") != 0) return std::nullopt;
  const int first = format[0] >= 'a' ? OUTSPAN_INT8 : OUTSPAN_UINT8;
  return static_cast<outspan_element>(first + __builtin_ctzl(view.itemsize));
}

/// Converts arguments, and keeps what they point to while another thread runs.
class Lender {
public:
  Lender() = default;
  Lender(const Lender&) = delete;
  Lender& operator=(const Lender&) = delete;
  ~Lender() {
    for (auto& view : views_) PyBuffer_Release(&view);
  }

  outspan_value lend(nb::handle value, int depth = 0) {
    auto* object = value.ptr();
    if (value.is_none()) return {};
    if (PyBool_Check(object)) return outspan_boolean(object == Py_True ? 1 : 0);
    if (PyLong_Check(object)) return integer_of(object);
    if (PyFloat_Check(object)) return outspan_real(PyFloat_AS_DOUBLE(object));
    if (depth > kDeepestList)
      fail(OUTSPAN_ARGUMENT_ERROR,
           nb::str("A list is nested more than 32 deep, or holds itself. Flatten it."));
    kept_.append(value);
    if (nb::isinstance<Object>(value))
      return {OUTSPAN_VALUE_OBJECT, {}, {.object = nb::cast<const Object&>(value).get()}};
    if (PyUnicode_Check(object) || nb::hasattr(value, "__fspath__")) return text_of(value);
    if (PyObject_CheckBuffer(object) != 0) {
      if (nb::getattr(value, "shape", nb::none()).equal(nb::tuple()) && nb::hasattr(value, "item"))
        return lend(value.attr("item")(), depth + 1);
      if (const auto numbers = buffer_of(object)) return *numbers;
    }
    if (PySequence_Check(object) != 0) return list_of(value, depth + 1);
    if (PyIndex_Check(object) != 0) return integer_of(checked(PyNumber_Index(object)).ptr());
    return nb::hasattr(value, "__float__") ? lend(checked(PyNumber_Float(object)))
                                           : outspan_value{OUTSPAN_VALUE_FOREIGN};
  }

  outspan_value list_of(nb::handle values, int depth) {
    auto& items = lists_.emplace_back();
    for (const auto item : values) items.push_back(lend(item, depth));
    return outspan_list(items.data(), items.size());
  }

private:
  outspan_value text_of(nb::handle value) {
    auto text = checked(PyOS_FSPath(value.ptr()));
    if (PyUnicode_Check(text.ptr()))
      text = checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
    kept_.append(text);
    return {OUTSPAN_VALUE_TEXT, {}, {.text = PyBytes_AS_STRING(text.ptr())}, nb::len(text)};
  }

  std::optional<outspan_value> buffer_of(PyObject* object) {
    auto& view = views_.emplace_back();
    if (PyObject_GetBuffer(object, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
      PyErr_Clear();
      views_.pop_back();
      return std::nullopt;
    }
    const auto element = element_of(view);
    if (!element) return std::nullopt;
    auto numbers = outspan_buffer(*element, view.buf, view.len / view.itemsize);
    if (view.readonly != 0) numbers.kind = OUTSPAN_VALUE_CONST_BUFFER;
    return numbers;
  }

  nb::list kept_;
  std::deque<std::vector<outspan_value>> lists_;
  std::deque<Py_buffer> views_;
};

template <class Function, class... Inputs>
nb::object value_of(Function function, Inputs... inputs) {
  Result result;
  call(function, inputs..., &result);
  return to_python(result);
}

nb::object apply(const Function& function, const nb::args& arguments) {
  Lender lender;
  const auto lent = lender.list_of(arguments, 0);
  Result result;
  call(outspan_object_call, function.get(), lent.as.items, lent.count, &result);
  if (result.kind != OUTSPAN_VALUE_STORE) return to_python(result);
  const nb::object list = arguments[0];
  // The last comes first, so that a list that is too short stays as it was.
  for (auto i = result.count; i-- > 0;) list[nb::int_(i)] = to_python(result.as.items[i]);
  return list;
}

nb::object member(const Object& object, const char* name, PyObject* missing) {
  if (outspan_object_has_member(object.get(), name) != 0)
    return value_of(outspan_object_member, object.get(), name);
  Result none;
  outspan_object_member(object.get(), name, &none);
  PyErr_SetObject(missing, decoded(outspan_last_error()).ptr());
  nb::raise_python_error();
}

nb::object element(const DeviceArray& array, std::int64_t index) {
  outspan_value number{};
  if (outspan_object_try_get(array.get(), index, &number) != 0) return to_python(number);
  return value_of(outspan_object_get, array.get(), index);
}

void store(const DeviceArray& array, std::int64_t index, PyObject* value) {
  if (PyFloat_Check(value) || PyLong_CheckExact(value)) {
    const auto number = PyFloat_Check(value) ? outspan_real(PyFloat_AS_DOUBLE(value)) : integer_of(value);
    if (outspan_object_try_set(array.get(), index, &number) != 0) return;
  }
  Lender lender;
  const auto lent = lender.lend(value);
  if (outspan_object_try_set(array.get(), index, &lent) == 0)
    call(outspan_object_set, array.get(), index, &lent);
}

/// From the end if it is negative.
std::int64_t position_in(const DeviceArray& array, PyObject* key) {
  const auto index = PyNumber_AsSsize_t(key, PyExc_IndexError);
  if (index == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return index < 0 && index >= -array.length ? index + array.length : index;
}

/// For a slot of the type, which nanobind's own dispatch would make several times slower.
template <class Outcome, class Work>
Outcome in_slot(PyObject* self, Outcome failure, Work work) noexcept {
  try {
    return work(*nb::inst_ptr<DeviceArray>(self));
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return failure;
}

/// A slice is a list, as in GraalPy.
PyObject* get_item(PyObject* self, PyObject* key) {
  return in_slot<PyObject*>(self, nullptr, [key](const DeviceArray& array) {
    if (!PySlice_Check(key)) return element(array, position_in(array, key)).release().ptr();
    const auto [start, stop, step, count] = nb::borrow<nb::slice>(key).compute(array.length);
    nb::list items;
    for (std::size_t i = 0; i < count; ++i)
      items.append(element(array, start + static_cast<Py_ssize_t>(i) * step));
    return items.release().ptr();
  });
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  return in_slot(self, -1, [=](const DeviceArray& array) {
    if (value == nullptr)
      fail(OUTSPAN_ARGUMENT_ERROR, nb::str("An element cannot be deleted. Assign to it."));
    if (!PySlice_Check(key)) return store(array, position_in(array, key), value), 0;
    const auto [start, stop, step, count] = nb::borrow<nb::slice>(key).compute(array.length);
    const auto items = checked(PySequence_Tuple(value));
    if (nb::len(items) != count)
      fail(OUTSPAN_ARGUMENT_ERROR,
           nb::str("A slice takes as many values as it has elements. Make them match."));
    for (std::size_t i = 0; i < count; ++i)
      store(array, start + static_cast<Py_ssize_t>(i) * step, nb::object(items[i]).ptr());
    return 0;
  });
}

PyObject* item_at(PyObject* self, Py_ssize_t index) {
  return in_slot<PyObject*>(
      self, nullptr, [index](const DeviceArray& array) { return element(array, index).release().ptr(); });
}

Py_ssize_t length_of(PyObject* self) { return nb::inst_ptr<DeviceArray>(self)->length; }

nb::object names_of(const Object& object) { return value_of(outspan_object_members, object.get()); }

}  // namespace

void bind_polyglot(nb::module_& module) {
  nb::class_<Object>(module, "Object", nb::is_weak_referenceable())
      .def("__repr__", [](const Object& self) { return value_of(outspan_object_show, self.get()); })
      .def("__dir__", names_of)
      .def("__getattr__", [](const Object& self, const char* name) {
        return member(self, name,
                      nb::object(nb::module_::import_("outspan._errors").attr("MemberError")).ptr());
      });
  nb::class_<Function, Object>(module, "Function").def("__call__", apply);

  const auto entry = [](const Map& self, const char* name) { return member(self, name, PyExc_KeyError); };
  auto map = nb::class_<Map, Object>(module, "Map");
  map.def("__getitem__", entry)
      .def("__iter__", [](const Map& self) { return nb::iter(names_of(self)); })
      .def("__len__", [](const Map& self) { return nb::len(names_of(self)); });
  const nb::object mapping = nb::module_::import_("collections.abc").attr("Mapping");
  for (const auto* name : {"__contains__", "get", "items", "keys", "values"})
    map.attr(name) = mapping.attr(name);
  mapping.attr("register")(map);

  static const PyType_Slot slots[] = {{Py_mp_subscript, reinterpret_cast<void*>(get_item)},
                                      {Py_mp_ass_subscript, reinterpret_cast<void*>(set_item)},
                                      {Py_sq_item, reinterpret_cast<void*>(item_at)},
                                      {Py_sq_length, reinterpret_cast<void*>(length_of)},
                                      {}};
  const nb::class_<DeviceArray, Object> arrays(module, "DeviceArray", nb::type_slots(slots));

  nb::class_<Polyglot>(module, "Polyglot")
      .def("__init__",
           [](Polyglot* self) {
             new (self) Polyglot(result_of<outspan_polyglot>(outspan_polyglot_open, nullptr, 0));
           })
      .def(
          "eval",
          [](const Polyglot& self, nb::handle language, nb::handle expression) {
            Lender lender;
            return value_of(outspan_polyglot_eval, self.get(), lender.lend(language),
                            lender.lend(expression));
          },
          nb::arg().none(), nb::arg().none())
      .def("close", [](const Polyglot& self) { call(outspan_polyglot_close, self.get()); });
}

}  // namespace binding
