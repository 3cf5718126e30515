// The functions of outspan/outspan.h.
#include <optional>

#include "handles.hpp"
#include "values.hpp"

namespace binding {
namespace {

using OwnedText = std::unique_ptr<char, decltype(&outspan_text_release)>;

outspan_context* context_of(const Call& call) { return handle_of<outspan_context>(call.env, call[0]); }
outspan_array* array_of(const Call& call) { return handle_of<outspan_array>(call.env, call[0]); }
outspan_kernel* kernel_of(const Call& call) { return handle_of<outspan_kernel>(call.env, call[0]); }
outspan_module* module_of(const Call& call) { return handle_of<outspan_module>(call.env, call[0]); }

bool is_absent(const Call& call, std::size_t index) {
  return type_of(call.env, call[index]) == napi_undefined;
}

/// Undefined is a null pointer.
class Text {
public:
  Text(const Call& call, std::size_t index) {
    if (!is_absent(call, index)) text_ = c_text_of(call.env, call[index]);
  }
  const char* get() const { return text_ ? text_->c_str() : nullptr; }

private:
  std::optional<std::string> text_;
};

template <class Integer>
std::vector<Integer> integers_of(napi_env env, napi_value array) {
  std::vector<Integer> integers;
  for (auto* item : items_of(env, array)) integers.push_back(number_of(env, item).as.integer);
  return integers;
}

template <class Function, class... Inputs>
napi_value new_view(napi_env env, Function function, Inputs... inputs) {
  return js_handle(env, result_of<outspan_array*>(function, inputs...), outspan_array_release);
}

template <class Function, class... Inputs>
napi_value new_array(napi_env env, Function function, Inputs... inputs) {
  auto* array = result_of<outspan_array*>(function, inputs...);
  const auto bytes = result_of<outspan_array_info>(outspan_array_describe, array).bytes;
  return js_handle(env, array, outspan_array_release, std::max<std::uint64_t>(bytes, 1));
}

napi_value nothing(outspan_status status) {
  check(status);
  return nullptr;
}

napi_value connect(const Call& call) {
  const Texts texts(call.env, call[0]);
  const auto options = texts.pairs();
  return js_handle(call.env, result_of<outspan_context*>(outspan_connect, options.data(), options.size()),
                   outspan_context_release);
}

napi_value close(const Call& call) { return nothing(outspan_close(context_of(call))); }

napi_value stats(const Call& call) {
  const OwnedText json(result_of<char*>(outspan_stats, context_of(call)), outspan_text_release);
  return js_text(call.env, json.get());
}

napi_value zeros(const Call& call) {
  const auto shape = integers_of<std::uint64_t>(call.env, call[2]);
  return new_array(call.env, outspan_zeros, context_of(call), Text(call, 1).get(), shape.data(),
                   shape.size());
}

napi_value load(const Call& call) {
  const bool has_shape = !is_absent(call, 3);
  auto shape = has_shape ? integers_of<std::uint64_t>(call.env, call[3]) : std::vector<std::uint64_t>();
  shape.reserve(1);  // A shape without dimensions must not be a null pointer.
  return new_array(call.env, outspan_load, context_of(call), Text(call, 1).get(), Text(call, 2).get(),
                   has_shape ? shape.data() : nullptr, shape.size(), number_of(call.env, call[4]).as.integer);
}

napi_value describe(const Call& call) {
  const auto info = result_of<outspan_array_info>(outspan_array_describe, array_of(call));
  std::vector<napi_value> items{js_text(call.env, info.dtype), js_number(call.env, info.element_bytes)};
  for (const auto extent : std::span(info.shape, info.dimensions))
    items.push_back(js_number(call.env, extent));
  return js_array(call.env, items);
}

napi_value index(const Call& call) {
  std::vector<outspan_index> indices;
  for (auto* item : items_of(call.env, call[1])) {
    const auto parts = integers_of<std::int64_t>(call.env, item);
    indices.push_back(parts.size() == 1
                          ? outspan_index{OUTSPAN_AT, parts[0]}
                          : outspan_index{OUTSPAN_SLICE, parts.at(0), parts.at(1), parts.at(2)});
  }
  return new_view(call.env, outspan_array_index, array_of(call), indices.data(), indices.size());
}

napi_value reshape(const Call& call) {
  const auto shape = integers_of<std::int64_t>(call.env, call[1]);
  return new_view(call.env, outspan_array_reshape, array_of(call), shape.data(), shape.size());
}

napi_value view(const Call& call) {
  return new_view(call.env, outspan_array_view, array_of(call), Text(call, 1).get());
}

template <auto Function>
napi_value transfer(const Call& call) {
  const auto bytes = bytes_of(call.env, call[1]);
  return nothing(Function(array_of(call), bytes.data(), bytes.size()));
}

napi_value assign(const Call& call) {
  return nothing(outspan_array_assign(array_of(call), handle_of<outspan_array>(call.env, call[1])));
}

napi_value copy(const Call& call) { return new_array(call.env, outspan_array_copy, array_of(call)); }

napi_value save(const Call& call) { return nothing(outspan_array_save(array_of(call), Text(call, 1).get())); }

napi_value free_array(const Call& call) {
  outspan_array_free(array_of(call));
  return nullptr;
}

napi_value buildkernel(const Call& call) {
  const Text text(call, 1), name(call, 2), signature(call, 3);
  const Texts option_texts(call.env, call[4]), header_texts(call.env, call[5]);
  const auto options = option_texts.pointers();
  const auto headers = header_texts.pairs();
  const outspan_source source{text.get(), options.data(), options.size(), headers.data(), headers.size()};
  auto* kernel =
      result_of<outspan_kernel*>(outspan_buildkernel, context_of(call), &source, name.get(), signature.get());
  return js_handle(call.env, kernel, outspan_kernel_release);
}

napi_value buildmodule(const Call& call) {
  const Text text(call, 1);
  const Texts option_texts(call.env, call[2]), header_texts(call.env, call[3]);
  const auto options = option_texts.pointers();
  const auto headers = header_texts.pairs();
  const outspan_source source{text.get(), options.data(), options.size(), headers.data(), headers.size()};
  return js_handle(call.env, result_of<outspan_module*>(outspan_buildmodule, context_of(call), &source),
                   outspan_module_release);
}

napi_value module_kernel(const Call& call) {
  const Text name(call, 1), signature(call, 2);
  auto* kernel =
      result_of<outspan_kernel*>(outspan_module_kernel, module_of(call), name.get(), signature.get());
  return js_handle(call.env, kernel, outspan_kernel_release);
}

napi_value module_variable(const Call& call) {
  return new_view(call.env, outspan_module_variable, module_of(call), Text(call, 1).get(),
                  Text(call, 2).get());
}

napi_value bindkernel(const Call& call) {
  const Text path(call, 1), name(call, 2), signature(call, 3);
  auto* kernel = result_of<outspan_kernel*>(outspan_bindkernel, context_of(call), path.get(), name.get(),
                                            signature.get());
  return js_handle(call.env, kernel, outspan_kernel_release);
}

outspan_argument argument_of(napi_env env, napi_value value) {
  switch (type_of(env, value)) {
    case napi_null: return {OUTSPAN_ARRAY};
    case napi_external: return {OUTSPAN_ARRAY, {.array = handle_of<outspan_array>(env, value)}};
    case napi_object: {
      const auto bytes = bytes_of(env, value);
      return {OUTSPAN_STRUCT, {}, bytes.data(), bytes.size()};
    }
    default: break;
  }
  const auto number = number_of(env, value);
  if (number.kind == OUTSPAN_VALUE_REAL) return {OUTSPAN_REAL, {.real = number.as.real}};
  if (number.kind == OUTSPAN_VALUE_INTEGER) return {OUTSPAN_SIGNED, {.signed_integer = number.as.integer}};
  return {OUTSPAN_UNSIGNED, {.unsigned_integer = number.as.unsigned_integer}};
}

struct Launch {
  explicit Launch(const Call& call) {
    const auto n = integers_of<std::int64_t>(call.env, call[1]);
    geometry = {{n.at(0), n.at(1), n.at(2)}, {n.at(3), n.at(4), n.at(5)}, n.at(6)};
    for (auto* item : items_of(call.env, call[2])) arguments.push_back(argument_of(call.env, item));
  }
  outspan_geometry geometry{};
  std::vector<outspan_argument> arguments;
};

napi_value launch(const Call& call) {
  const auto [geometry, arguments] = Launch(call);
  return nothing(outspan_launch(kernel_of(call), &geometry, arguments.data(), arguments.size()));
}

napi_value explain(const Call& call) {
  const auto [geometry, arguments] = Launch(call);
  std::uint64_t pieces = 0;
  char *reason = nullptr, *table = nullptr;
  check(outspan_explain(kernel_of(call), &geometry, arguments.data(), arguments.size(), &pieces, &reason,
                        &table));
  const OwnedText own_reason(reason, outspan_text_release), own_table(table, outspan_text_release);
  return js_array(call.env,
                  {js_number(call.env, pieces), js_text(call.env, reason), js_text(call.env, table)});
}

}  // namespace

void export_contexts(napi_env env, napi_value exports) {
  add_exports(env, exports,
              {{"connect", connect},
               {"sync", sync_in_background},
               {"close", close},
               {"stats", stats},
               {"zeros", zeros},
               {"load", load},
               {"describe", describe},
               {"index", index},
               {"reshape", reshape},
               {"view", view},
               {"read", transfer<outspan_array_read>},
               {"write", transfer<outspan_array_write>},
               {"fill", transfer<outspan_array_fill>},
               {"assign", assign},
               {"copy", copy},
               {"save", save},
               {"free", free_array},
               {"buildkernel", buildkernel},
               {"bindkernel", bindkernel},
               {"buildmodule", buildmodule},
               {"moduleKernel", module_kernel},
               {"moduleVariable", module_variable},
               {"launch", launch},
               {"explain", explain}});
}

}  // namespace binding
