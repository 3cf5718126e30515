#include "compat/polyglot.hpp"

#include "api/door.hpp"
#include "api/values.hpp"
#include "compat/function.hpp"

using namespace outspan;
using namespace outspan::api;
using compat::List;
using compat::Value;

struct outspan_polyglot : compat::Polyglot {
  using Polyglot::Polyglot;
};

namespace {

compat::Object& object_of(const outspan_object* handle) { return *required(handle, "object").object; }

template <class Make>
outspan_status give(outspan_value* output, Make make) {
  return guarded([&] {
    auto& result = required(output, "the result");
    result = exported(make());
  });
}

}  // namespace

outspan_status outspan_polyglot_open(const outspan_pair* options, size_t count, outspan_polyglot** polyglot) {
  return guarded([&] {
    auto& result = required(polyglot, "polyglot");
    result = new outspan_polyglot(map_of(options, count, "options"));
  });
}

outspan_status outspan_polyglot_options(const char* language, outspan_value* names) {
  return give(names, [&] {
    const auto known = compat::option_names(text(language, "language"));
    return List(known.begin(), known.end());
  });
}

outspan_status outspan_polyglot_eval(outspan_polyglot* polyglot, outspan_value language,
                                     outspan_value expression, outspan_value* result) {
  return give(result, [&] {
    const List values{imported(language), imported(expression)};
    const compat::Arguments arguments("eval", values);
    const auto& name = arguments.text(0);
    return required(polyglot, "polyglot").eval(name, arguments.text(1));
  });
}

outspan_status outspan_polyglot_close(outspan_polyglot* polyglot) {
  return guarded([&] { required(polyglot, "polyglot").close(); });
}

void outspan_polyglot_release(outspan_polyglot* polyglot) { delete polyglot; }

outspan_status outspan_object_describe(const outspan_object* object, outspan_object_info* info) {
  return guarded([&] {
    const auto own = object_of(object).info();
    required(info, "info") = {
        own.type,           own.is_callable ? 1 : 0,
        own.is_map ? 1 : 0, own.length,
        own.shape.size(),   own.element == nullptr ? OUTSPAN_INT8 : element_of(*own.element),
        own.owned_bytes,    own.shape.data()};
  });
}

outspan_status outspan_object_show(const outspan_object* object, outspan_value* text) {
  return give(text, [&] { return object_of(object).show(); });
}

outspan_object* outspan_object_retain(const outspan_object* object) {
  return object == nullptr ? nullptr : new outspan_object{object->object};
}

void outspan_object_release(outspan_object* object) { delete object; }

outspan_status outspan_object_call(const outspan_object* object, const outspan_value* arguments, size_t count,
                                   outspan_value* result) {
  return give(result, [&] { return object_of(object).call(imported(arguments, count)); });
}

outspan_status outspan_object_members(const outspan_object* object, outspan_value* names) {
  return give(names, [&] {
    List known;
    for (const auto& [name, getter] : object_of(object).members()) known.emplace_back(name);
    return known;
  });
}

int outspan_object_has_member(const outspan_object* object, const char* name) {
  return object != nullptr && name != nullptr && object->object->find(name) ? 1 : 0;
}

outspan_status outspan_object_member(const outspan_object* object, const char* name, outspan_value* result) {
  return give(result, [&] { return object_of(object).member(text(name, "name")); });
}

outspan_status outspan_object_invoke(const outspan_object* object, const char* name,
                                     const outspan_value* arguments, size_t count, outspan_value* result) {
  return give(result, [&] {
    return compat::call(object_of(object).member(text(name, "name")), imported(arguments, count));
  });
}

outspan_status outspan_object_get(const outspan_object* object, int64_t index, outspan_value* result) {
  return give(result, [&] { return object_of(object).get(index); });
}

outspan_status outspan_object_set(const outspan_object* object, int64_t index, const outspan_value* value) {
  return guarded([&] { object_of(object).set(index, imported(required(value, "value"))); });
}

int outspan_object_try_get(const outspan_object* object, int64_t index, outspan_value* result) {
  Value number;
  if (object == nullptr || result == nullptr || !object->object->try_get(index, number)) return 0;
  *result = exported(number);
  return 1;
}

int outspan_object_try_set(const outspan_object* object, int64_t index, const outspan_value* value) {
  if (object == nullptr || value == nullptr) return 0;
  if (value->kind == OUTSPAN_VALUE_REAL) return object->object->try_set(index, value->as.real) ? 1 : 0;
  return value->kind == OUTSPAN_VALUE_INTEGER && object->object->try_set(index, value->as.integer) ? 1 : 0;
}
