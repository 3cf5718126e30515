#include "compat/copies.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/posix.hpp"
#include "compat/numbers.hpp"

namespace outspan::compat {
namespace {

using Elements = std::vector<std::byte>;

constexpr std::string_view kOtherSides = "an address, a list or a DeviceArray";

void require_elements(std::uint64_t wanted, std::uint64_t there, std::string_view side) {
  if (wanted <= there) return;
  throw IndexError(
      fmt::format("Cannot copy {} elements, as {} has {}. Give a smaller count.", wanted, side, there));
}

void convert(const Value& value, std::string_view name, const NamedType& type, std::byte* target) {
  if (!store_number(value, type, target)) refuse_element(name, type, value);
}

Elements converted(const Buffer& source, std::string_view name, const NamedType& type) {
  Elements elements(source.count * type.bytes);
  for (std::size_t i = 0; i < source.count; ++i)
    convert(load_number(*source.type, source.data + i * source.type->bytes), name, type,
            &elements[i * type.bytes]);
  return elements;
}

Elements elements_of(const DeviceArray& array, std::uint64_t count) {
  Elements elements(count * array.type().number.bytes);
  array.read(elements);
  return elements;
}

/// Appends the numbers in `source`, at any depth, until there are `most`.
void gather(const Value& source, const ElementType& type, std::uint64_t most, Elements& elements) {
  const auto wanted = most - elements.size() / type.number.bytes;
  const auto append = [&](const Buffer& buffer) {
    const auto part = converted(buffer, type.name, type.number);
    elements.insert(elements.end(), part.begin(), part.end());
  };
  if (wanted == 0) return;
  if (const auto* list = source.as<List>()) {
    for (const auto& item : *list) gather(item, type, most, elements);
  } else if (const auto* buffer = source.as<Buffer>()) {
    append({buffer->type, buffer->data, std::min(buffer->count, wanted)});
  } else if (const auto array = source.object<DeviceArray>()) {
    const auto count = std::min(array->count(), wanted);
    append({&array->type().number, elements_of(*array, count).data(), count});
  } else {
    elements.resize(elements.size() + type.number.bytes);
    convert(source, type.name, type.number, &elements[elements.size() - type.number.bytes]);
  }
}

bool has_elements(const Value& value) {
  return value.as<List>() != nullptr || value.as<Buffer>() != nullptr || value.object<DeviceArray>();
}

void store_elements(const DeviceArray& target, const Value& source, std::uint64_t count) {
  const auto& type = target.type();
  const auto* buffer = source.as<Buffer>();
  if (buffer != nullptr && buffer->type->is_synonym_of(type.number) && buffer->count >= count)
    return target.write({buffer->data, count * type.number.bytes});
  Elements elements;
  gather(source, type, count, elements);
  require_elements(count, elements.size() / type.number.bytes, "the source");
  target.write(elements);
}

bool have_one_layout(const DeviceArray& one, const DeviceArray& other) {
  return one.is_contiguous() && other.is_contiguous() &&
         (one.order() == other.order() || one.dimensions() == 1 || other.dimensions() == 1);
}

/// `count` is of the elements of `own`, which is one of the two.
void copy_between(const DeviceArray& own, const std::shared_ptr<DeviceArray>& target,
                  const std::shared_ptr<DeviceArray>& source, std::uint64_t count) {
  const auto& other = &own == target.get() ? *source : *target;
  if (!have_one_layout(own, other)) {
    require_elements(count, other.count(), "the other array");
    return store_elements(*target, source, count);
  }
  const auto bytes = own.type().number.bytes;
  require_elements(count, other.count() * other.type().number.bytes / bytes, "the other array");
  target->memory(count * bytes).assign(source->memory(count * bytes));
}

/// The program's memory at argument 1. A wrong address would end the process.
std::span<std::byte> memory_at(const DeviceArray& array, const Arguments& arguments, std::uint64_t count,
                               bool writes) {
  if (!exact_integer(arguments[0])) arguments.refuse(0, kOtherSides);
  const auto address = arguments.count(0), bytes = count * array.type().number.bytes;
  if (!is_mapped(address, bytes, writes))
    arguments.refuse(
        0, fmt::format("the address of {} bytes that can be {}", bytes, writes ? "written" : "read"));
  array.session().bring_exposed_home();
  return {reinterpret_cast<std::byte*>(address), bytes};  // NOLINT(performance-no-int-to-ptr)
}

std::uint64_t count_of(const DeviceArray& array, const Arguments& arguments) {
  arguments.require_count(1, 2, fmt::format("({}[, count])", kOtherSides));
  const auto count = arguments.size() == 2 ? arguments.count(1) : array.count();
  require_elements(count, array.count(), "the array");
  return count;
}

void fill_buffer(const DeviceArray& source, const Buffer& target, std::uint64_t count) {
  const auto& type = source.type().number;
  require_elements(count, target.count, "the list");
  if (target.type->is_synonym_of(type)) return source.read({target.data, count * type.bytes});
  const auto elements =
      converted({&type, elements_of(source, count).data(), count}, target.type->name, *target.type);
  std::ranges::copy(elements, target.data);
}

}  // namespace

Value copy_from(const std::shared_ptr<DeviceArray>& array, const Arguments& arguments) {
  const auto count = count_of(*array, arguments);
  if (const auto source = arguments[0].object<DeviceArray>()) {
    copy_between(*array, array, source, count);
  } else if (has_elements(arguments[0])) {
    store_elements(*array, arguments[0], count);
  } else {
    const auto bytes = memory_at(*array, arguments, count, false);
    array->is_contiguous() ? array->memory(bytes.size()).write(bytes) : array->write(bytes);
  }
  return array;
}

Value copy_to(const std::shared_ptr<DeviceArray>& array, const Arguments& arguments) {
  const auto count = count_of(*array, arguments);
  if (const auto target = arguments[0].object<DeviceArray>()) {
    copy_between(*array, target, array, count);
  } else if (const auto* buffer = arguments[0].as<Buffer>()) {
    if (!buffer->is_writable) arguments.refuse(0, "one that is not read-only");
    fill_buffer(*array, *buffer, count);
  } else if (const auto* list = arguments[0].as<List>()) {
    if (std::ranges::any_of(*list, has_elements))
      arguments.refuse(0, "one without lists in it, or copy row by row");
    const auto& type = array->type().number;
    const auto elements = elements_of(*array, count);
    Store store;
    for (std::uint64_t i = 0; i < count; ++i)
      store.items.push_back(load_number(type, &elements[i * type.bytes]));
    return store;
  } else {
    const auto bytes = memory_at(*array, arguments, count, true);
    array->is_contiguous() ? array->memory(bytes.size()).read(bytes) : array->read(bytes);
  }
  return array;
}

Value converted_copy(const SessionPtr& session, const ElementType& type, const Arguments& arguments,
                     std::size_t index) {
  if (!has_elements(arguments[index])) arguments.refuse(index, "a list of numbers");
  Elements elements;
  gather(arguments[index], type, kUnlimited, elements);
  auto array = DeviceArray::create(session, type, {elements.size() / type.number.bytes});
  array->write(elements);
  return array;
}

}  // namespace outspan::compat
