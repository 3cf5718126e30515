// The functions of outspan/polyglot.h.
#include "handles.hpp"
#include "values.hpp"

namespace binding {
namespace {

struct Result : outspan_value {
  Result() : outspan_value{} {}
  Result(const Result&) = delete;
  Result& operator=(const Result&) = delete;
  ~Result() { outspan_value_release(this); }
};

template <class Function, class... Inputs>
napi_value value_of(napi_env env, Function function, Inputs... inputs) {
  Result result;
  check(function(inputs..., &result));
  return to_js(env, result);
}

outspan_polyglot* languages_of(const Call& call) { return handle_of<outspan_polyglot>(call.env, call[0]); }
outspan_object* object_of(const Call& call) { return handle_of<outspan_object>(call.env, call[0]); }
std::int64_t index_of(const Call& call) {
  return result_of<std::int64_t>(napi_get_value_int64, call.env, call[1]);
}

napi_value open_languages(const Call& call) {
  const Texts texts(call.env, call[0]);
  const auto options = texts.pairs();
  return js_handle(call.env,
                   result_of<outspan_polyglot*>(outspan_polyglot_open, options.data(), options.size()),
                   outspan_polyglot_release);
}

napi_value evaluate(const Call& call) {
  Lender lender(call.env);
  return value_of(call.env, outspan_polyglot_eval, languages_of(call), lender.lend(call[1]),
                  lender.lend(call[2]));
}

napi_value close_languages(const Call& call) {
  check(outspan_polyglot_close(languages_of(call)));
  return nullptr;
}

napi_value kind(const Call& call) {
  const auto info = result_of<outspan_object_info>(outspan_object_describe, object_of(call));
  const auto* name = info.length >= 0        ? "array"
                     : info.is_callable != 0 ? "function"
                     : info.is_map != 0      ? "map"
                                             : "object";
  return js_text(call.env, name);
}

napi_value length(const Call& call) {
  return js_number(call.env, result_of<outspan_object_info>(outspan_object_describe, object_of(call)).length);
}

napi_value address(const Call& call) {
  return made_by(napi_create_bigint_uint64, call.env, reinterpret_cast<std::uintptr_t>(object_of(call)));
}

napi_value show(const Call& call) { return value_of(call.env, outspan_object_show, object_of(call)); }

napi_value apply(const Call& call) {
  Lender lender(call.env);
  const auto arguments = lender.lend(call[1]);
  return value_of(call.env, outspan_object_call, object_of(call), arguments.as.items, arguments.count);
}

/// An array's copies return that array, and a second handle to it would be weighed a second time.
napi_value invoke_on_array(const Call& call) {
  Lender lender(call.env);
  const auto arguments = lender.lend(call[2]);
  Result result;
  check(outspan_object_invoke(object_of(call), c_text_of(call.env, call[1]).c_str(), arguments.as.items,
                              arguments.count, &result));
  return result.kind == OUTSPAN_VALUE_STORE ? to_js(call.env, result) : nullptr;
}

napi_value members(const Call& call) { return value_of(call.env, outspan_object_members, object_of(call)); }

napi_value has_member(const Call& call) {
  const auto name = text_of(call.env, call[1]);
  const bool is_whole = name.find('\0') == std::string::npos;
  return made_by(napi_get_boolean, call.env,
                 is_whole && outspan_object_has_member(object_of(call), name.c_str()) != 0);
}

napi_value member(const Call& call) {
  return value_of(call.env, outspan_object_member, object_of(call), c_text_of(call.env, call[1]).c_str());
}

napi_value element(const Call& call) {
  return value_of(call.env, outspan_object_get, object_of(call), index_of(call));
}

napi_value store(const Call& call) {
  // A lender allocates, which would be most of the cost of storing a number.
  if (type_of(call.env, call[2]) == napi_number) {
    const auto number = number_of(call.env, call[2]);
    check(outspan_object_set(object_of(call), index_of(call), &number));
    return nullptr;
  }
  Lender lender(call.env);
  const auto value = lender.lend(call[2]);
  check(outspan_object_set(object_of(call), index_of(call), &value));
  return nullptr;
}

}  // namespace

void export_polyglot(napi_env env, napi_value exports) {
  add_exports(env, exports,
              {{"openLanguages", open_languages},
               {"evaluate", evaluate},
               {"closeLanguages", close_languages},
               {"kind", kind},
               {"length", length},
               {"address", address},
               {"show", show},
               {"apply", apply},
               {"invokeOnArray", invoke_on_array},
               {"members", members},
               {"hasMember", has_member},
               {"member", member},
               {"element", element},
               {"store", store}});
}

}  // namespace binding
