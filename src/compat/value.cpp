#include "compat/value.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/ids.hpp"
#include "base/text.hpp"

namespace outspan::compat {

void require_shallow(int depth) {
  if (depth >= 32) throw ArgumentError("A list is nested more than 32 deep, or holds itself. Flatten it.");
}

std::string describe(const Value& value) {
  constexpr std::size_t kLongestText = 60;
  using Text = std::string;
  return std::visit(
      Overloaded{[](std::monostate) { return Text("null"); },
                 [](const Text& text) {
                   return text.size() > kLongestText ? Text("a text") : fmt::format("the text {:?}", text);
                 },
                 [](const ObjectPtr& object) { return fmt::format("a {}", object->info().type); },
                 [](const List&) { return Text("a list"); }, [](const Buffer&) { return Text("a list"); },
                 [](const Store&) { return Text("a list"); },
                 [](Foreign) { return Text("an object of the calling language"); },
                 [](auto number) { return fmt::format("{}", number); }},
      static_cast<const Value::variant&>(value));
}

Value Object::call(std::span<const Value> /*arguments*/) {
  throw ArgumentError(fmt::format("A {} cannot be called. Call a function or a kernel.", info().type));
}

Object::Getter Object::find(std::string_view name) {
  auto all = members();
  const auto found = all.find(name);
  return found == all.end() ? nullptr : std::move(found->second);
}

Value Object::member(std::string_view name) {
  if (const auto getter = find(name)) return getter();
  std::vector<std::string> known;
  for (const auto& [own, getter] : members()) known.push_back(own);
  throw ArgumentError(fmt::format("{} has no member '{}'. {}.", show(), name.substr(0, 200),
                                  known.empty() ? "It has none" : "Use one of: " + joined(known)));
}

Value Object::get(std::int64_t /*index*/) {
  throw ArgumentError(fmt::format("A {} has no elements. Index a DeviceArray.", info().type));
}

void Object::set(std::int64_t /*index*/, const Value& /*value*/) {
  throw ArgumentError(fmt::format("A {} has no elements to assign. Assign to a DeviceArray.", info().type));
}

Value call(const Value& callee, std::span<const Value> arguments) {
  if (const auto* object = callee.as<ObjectPtr>()) return (*object)->call(arguments);
  throw ArgumentError(fmt::format("What is called is {}. Call a function or a kernel.", describe(callee)));
}

void require_index(std::int64_t index, std::uint64_t length) {
  if (index < 0 || static_cast<std::uint64_t>(index) >= length)
    throw IndexError(fmt::format("Index {} is outside the array, which has {} elements.", index, length));
}

}  // namespace outspan::compat
