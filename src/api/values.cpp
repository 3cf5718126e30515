#include "api/values.hpp"

#include "api/door.hpp"

namespace outspan::api {
namespace {

using compat::List;
using compat::Value;

/// By `outspan_element`.
const auto& element_types() {
  static const std::array types{&named_type("sint8"),  &named_type("sint16"), &named_type("sint32"),
                                &named_type("sint64"), &named_type("uint8"),  &named_type("uint16"),
                                &named_type("uint32"), &named_type("uint64"), &named_type("float"),
                                &named_type("double")};
  return types;
}

Value imported_at(const outspan_value& value, int depth) {
  switch (value.kind) {
    case OUTSPAN_VALUE_NONE: return {};
    case OUTSPAN_VALUE_BOOLEAN: return value.as.integer != 0;
    case OUTSPAN_VALUE_INTEGER: return value.as.integer;
    case OUTSPAN_VALUE_UNSIGNED:
      return value.as.integer >= 0 ? Value(value.as.integer) : Value(value.as.unsigned_integer);
    case OUTSPAN_VALUE_REAL: return value.as.real;
    case OUTSPAN_VALUE_TEXT: {
      const auto letters = required(value.as.text, value.count, "text");
      return std::string(letters.begin(), letters.end());
    }
    case OUTSPAN_VALUE_OBJECT: return required(value.as.object, "object").object;
    case OUTSPAN_VALUE_STORE:
    case OUTSPAN_VALUE_LIST: {
      compat::require_shallow(depth);
      List items;
      items.reserve(value.count);
      for (const auto& item : required(value.as.items, value.count, "items"))
        items.push_back(imported_at(item, depth + 1));
      return items;
    }
    case OUTSPAN_VALUE_BUFFER:
    case OUTSPAN_VALUE_CONST_BUFFER:
      if (value.element >= element_types().size()) break;
      return compat::Buffer{element_types().at(value.element),
                            required(static_cast<std::byte*>(value.as.data), value.count, "data").data(),
                            value.count, value.kind == OUTSPAN_VALUE_BUFFER};
    case OUTSPAN_VALUE_FOREIGN: return compat::Foreign{};
  }
  throw ArgumentError("A value has an unknown kind or element. Make it as outspan/polyglot.h shows.");
}

outspan_value exported_items(outspan_value_kind kind, const List& list) {
  auto* items = new outspan_value[list.size()]();
  outspan_value result{kind, {}, {.items = items}, list.size()};
  try {
    std::ranges::transform(list, items, exported);
  } catch (...) {
    outspan_value_release(&result);
    throw;
  }
  return result;
}

}  // namespace

Value imported(const outspan_value& value) { return imported_at(value, 0); }

List imported(const outspan_value* first, std::size_t count) {
  List values;
  for (const auto& value : required(first, count, "arguments")) values.push_back(imported(value));
  return values;
}

outspan_value exported(const Value& value) {
  using Result = outspan_value;
  return std::visit(
      Overloaded{
          [](bool truth) { return outspan_boolean(truth ? 1 : 0); },
          [](std::int64_t integer) { return outspan_integer(integer); },
          [](std::uint64_t large) { return Result{OUTSPAN_VALUE_UNSIGNED, {}, {.unsigned_integer = large}}; },
          [](double real) { return outspan_real(real); },
          [](const std::string& text) {
            return Result{OUTSPAN_VALUE_TEXT, {}, {.text = owned_copy(text)}, text.size()};
          },
          [](const compat::ObjectPtr& object) {
            return Result{OUTSPAN_VALUE_OBJECT, {}, {.object = new outspan_object{object}}};
          },
          [](const List& list) { return exported_items(OUTSPAN_VALUE_LIST, list); },
          [](const compat::Store& store) { return exported_items(OUTSPAN_VALUE_STORE, store.items); },
          [](std::monostate) { return Result{}; },
          [](const auto&) -> Result {
            throw ArgumentError(
                "The result is an object of JavaScript's own. Return a number, a text, an array or a "
                "function.");
          }},
      static_cast<const Value::variant&>(value));
}

outspan_element element_of(const NamedType& type) {
  const auto* found =
      std::ranges::find_if(element_types(), [&](const auto* own) { return own->is_synonym_of(type); });
  return static_cast<outspan_element>(found - element_types().begin());
}

}  // namespace outspan::api

void outspan_value_release(outspan_value* value) {
  if (value == nullptr) return;
  if (value->kind == OUTSPAN_VALUE_TEXT) delete[] value->as.text;
  if (value->kind == OUTSPAN_VALUE_OBJECT) delete value->as.object;
  if (value->kind == OUTSPAN_VALUE_LIST || value->kind == OUTSPAN_VALUE_STORE) {
    for (auto item : std::span(value->as.items, value->count)) outspan_value_release(&item);
    delete[] value->as.items;
  }
  *value = {};
}
