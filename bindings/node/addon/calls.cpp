#include "calls.hpp"

#include "handles.hpp"

namespace binding {
namespace {

/// There is one for each thread that loads the addon.
struct Instance {
  explicit Instance(napi_env env) : handles(env) {}
  Handles handles;
  napi_ref make_error = nullptr;
};

Instance& instance_of(napi_env env) {
  return *static_cast<Instance*>(result_of<void*>(napi_get_instance_data, env));
}

void raise(napi_env env, const Failure& failure) noexcept {
  try {
    napi_throw(env, js_error(env, failure));
  } catch (...) {  // This does nothing if the cause is a pending exception, which then goes on.
    napi_throw_error(env, nullptr, failure.message.c_str());
  }
}

napi_value dispatch(napi_env env, napi_callback_info info) {
  try {
    Call call{env};
    auto count = Call::kMostArguments;
    void* function = nullptr;
    check(napi_get_cb_info(env, info, &count, call.arguments, nullptr, &function));
    return reinterpret_cast<decltype(Export::function)>(function)(call);
  } catch (const Failure& failure) {
    raise(env, failure);
  } catch (const std::exception& error) {
    raise(env, {OUTSPAN_INTERNAL_ERROR, error.what()});
  }
  return nullptr;
}

napi_value set_error_maker(const Call& call) {
  instance_of(call.env).make_error = result_of<napi_ref>(napi_create_reference, call.env, call[0], 1);
  return nullptr;
}

napi_value version(const Call& call) { return js_text(call.env, outspan_version()); }

void initialize(napi_env env, napi_value exports) {
  const napi_finalize destroy = [](napi_env env, void* data, void*) {
    const std::unique_ptr<Instance> instance(static_cast<Instance*>(data));
    napi_delete_reference(env, instance->make_error);
  };
  check(napi_set_instance_data(env, new Instance(env), destroy, nullptr));
  add_exports(env, exports, {{"setErrorMaker", set_error_maker}, {"version", version}});
  export_contexts(env, exports);
  export_polyglot(env, exports);
}

}  // namespace

Handles& handles_of(napi_env env) { return instance_of(env).handles; }

napi_valuetype type_of(napi_env env, napi_value value) {
  return result_of<napi_valuetype>(napi_typeof, env, value);
}

std::vector<napi_value> items_of(napi_env env, napi_value array) {
  std::vector<napi_value> items(result_of<std::uint32_t>(napi_get_array_length, env, array));
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = made_by(napi_get_element, env, array, i);
  return items;
}

std::string text_of(napi_env env, napi_value text) {
  std::string bytes(result_of<std::size_t>(napi_get_value_string_utf8, env, text, nullptr, 0), '\0');
  check(napi_get_value_string_utf8(env, text, bytes.data(), bytes.size() + 1, nullptr));
  return bytes;
}

std::string c_text_of(napi_env env, napi_value text) {
  auto bytes = text_of(env, text);
  if (bytes.find('\0') != std::string::npos)
    throw Failure{OUTSPAN_ARGUMENT_ERROR, "A text has a NUL character. Remove it."};
  return bytes;
}

napi_value js_text(napi_env env, std::string_view text) {
  return made_by(napi_create_string_utf8, env, text.data(), text.size());
}

napi_value js_number(napi_env env, double number) { return made_by(napi_create_double, env, number); }

napi_value js_array(napi_env env, const std::vector<napi_value>& items) {
  auto* array = made_by(napi_create_array, env);
  for (std::size_t i = 0; i < items.size(); ++i) check(napi_set_element(env, array, i, items[i]));
  return array;
}

napi_value js_error(napi_env env, const Failure& failure) {
  const napi_value arguments[] = {js_number(env, failure.status), js_text(env, failure.message)};
  auto* make = made_by(napi_get_reference_value, env, instance_of(env).make_error);
  return made_by(napi_call_function, env, made_by(napi_get_undefined, env), make, 2, arguments);
}

Texts::Texts(napi_env env, napi_value array) {
  for (auto* item : items_of(env, array)) texts_.push_back(c_text_of(env, item));
}

std::vector<const char*> Texts::pointers() const {
  std::vector<const char*> result;
  for (const auto& text : texts_) result.push_back(text.c_str());
  return result;
}

std::vector<outspan_pair> Texts::pairs() const {
  std::vector<outspan_pair> result;
  for (std::size_t i = 0; i + 1 < texts_.size(); i += 2)
    result.push_back({texts_[i].c_str(), texts_[i + 1].c_str()});
  return result;
}

void add_exports(napi_env env, napi_value exports, std::initializer_list<Export> functions) {
  for (const auto& [name, function] : functions) {
    auto* value = made_by(napi_create_function, env, name, NAPI_AUTO_LENGTH, dispatch,
                          reinterpret_cast<void*>(function));
    check(napi_set_named_property(env, exports, name, value));
  }
}

}  // namespace binding

NAPI_MODULE_INIT() {
  try {
    binding::initialize(env, exports);
  } catch (const binding::Failure& failure) {
    napi_throw_error(env, nullptr, failure.message.c_str());
  }
  return exports;
}
