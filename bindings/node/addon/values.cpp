#include "values.hpp"

#include "handles.hpp"
#include "numbers.hpp"

namespace binding {
namespace {

napi_value js_object(napi_env env, const outspan_object* object) {
  const auto info = result_of<outspan_object_info>(outspan_object_describe, object);
  return js_handle(env, outspan_object_retain(object), outspan_object_release, info.owned_bytes);
}

outspan_value value_of_bigint(napi_env env, napi_value bigint) {
  outspan_value value{OUTSPAN_VALUE_INTEGER};
  if (result_of<bool>(napi_get_value_bigint_int64, env, bigint, &value.as.integer)) return value;
  value.kind = OUTSPAN_VALUE_UNSIGNED;
  if (result_of<bool>(napi_get_value_bigint_uint64, env, bigint, &value.as.unsigned_integer)) return value;
  const auto real = std::strtod(text_of(env, made_by(napi_coerce_to_string, env, bigint)).c_str(), nullptr);
  // Rounding must not bring it into the range of a long.
  return outspan_real(real == -0x1p63 ? std::nextafter(real, -HUGE_VAL) : real);
}

outspan_value buffer_of(napi_env env, napi_value typed_array) {
  napi_typedarray_type type{};
  std::size_t count = 0;
  void* data = nullptr;
  check(napi_get_typedarray_info(env, typed_array, &type, &count, &data, nullptr, nullptr));
  switch (type) {
    case napi_int8_array: return outspan_buffer(OUTSPAN_INT8, data, count);
    case napi_int16_array: return outspan_buffer(OUTSPAN_INT16, data, count);
    case napi_int32_array: return outspan_buffer(OUTSPAN_INT32, data, count);
    case napi_bigint64_array: return outspan_buffer(OUTSPAN_INT64, data, count);
    case napi_uint8_clamped_array:
    case napi_uint8_array: return outspan_buffer(OUTSPAN_UINT8, data, count);
    case napi_uint16_array: return outspan_buffer(OUTSPAN_UINT16, data, count);
    case napi_uint32_array: return outspan_buffer(OUTSPAN_UINT32, data, count);
    case napi_biguint64_array: return outspan_buffer(OUTSPAN_UINT64, data, count);
    case napi_float32_array: return outspan_buffer(OUTSPAN_FLOAT32, data, count);
    case napi_float64_array: return outspan_buffer(OUTSPAN_FLOAT64, data, count);
    default: return {OUTSPAN_VALUE_FOREIGN};
  }
}

}  // namespace

napi_value to_js(napi_env env, const outspan_value& value) {
  switch (value.kind) {
    case OUTSPAN_VALUE_BOOLEAN: return made_by(napi_get_boolean, env, value.as.integer != 0);
    case OUTSPAN_VALUE_INTEGER:
      return made_by(is_safe(value.as.integer) ? napi_create_int64 : napi_create_bigint_int64, env,
                     value.as.integer);
    case OUTSPAN_VALUE_UNSIGNED: return made_by(napi_create_bigint_uint64, env, value.as.unsigned_integer);
    case OUTSPAN_VALUE_REAL: return js_number(env, value.as.real);
    case OUTSPAN_VALUE_TEXT: return js_text(env, {value.as.text, value.count});
    case OUTSPAN_VALUE_OBJECT: return js_object(env, value.as.object);
    case OUTSPAN_VALUE_LIST:
    case OUTSPAN_VALUE_STORE: {
      std::vector<napi_value> items;
      for (const auto& item : std::span(value.as.items, value.count)) items.push_back(to_js(env, item));
      return js_array(env, items);
    }
    default: return made_by(napi_get_null, env);
  }
}

outspan_value number_of(napi_env env, napi_value number) {
  if (type_of(env, number) == napi_bigint) return value_of_bigint(env, number);
  return value_of_number(result_of<double>(napi_get_value_double, env, number));
}

std::span<std::byte> bytes_of(napi_env env, napi_value bytes) {
  const auto buffer = buffer_of(env, bytes);
  return {static_cast<std::byte*>(buffer.as.data), buffer.count};
}

outspan_value Lender::lend(napi_value value) {
  switch (type_of(env_, value)) {
    case napi_undefined:
    case napi_null: return {};
    case napi_boolean: return outspan_boolean(result_of<bool>(napi_get_value_bool, env_, value) ? 1 : 0);
    case napi_number:
    case napi_bigint: return number_of(env_, value);
    case napi_string: {
      const auto& text = texts_.emplace_back(text_of(env_, value));
      return {OUTSPAN_VALUE_TEXT, {}, {.text = text.data()}, text.size()};
    }
    case napi_external: return {OUTSPAN_VALUE_OBJECT, {}, {.object = handle_of<outspan_object>(env_, value)}};
    case napi_object: {
      if (result_of<bool>(napi_is_typedarray, env_, value)) return buffer_of(env_, value);
      auto& items = lists_.emplace_back();
      for (auto* item : items_of(env_, value)) items.push_back(lend(item));
      return outspan_list(items.data(), items.size());
    }
    default: return {OUTSPAN_VALUE_FOREIGN};
  }
}

}  // namespace binding
