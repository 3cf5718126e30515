#include "compat/device_array.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "compat/copies.hpp"
#include "compat/numbers.hpp"

namespace outspan::compat {
namespace {

View layout_of(const ElementType& type, Shape shape, DeviceArray::Order order) {
  if (order == DeviceArray::Order::RowMajor) return View::dense(Dtype::parse(type.name), std::move(shape));
  std::ranges::reverse(shape);
  auto view = View::dense(Dtype::parse(type.name), std::move(shape));
  std::ranges::reverse(view.shape);
  std::ranges::reverse(view.strides);
  return view;
}

/// Reads the sizes from argument `first` on, and the order after them.
Value new_array(const SessionPtr& session, const ElementType& type, const Arguments& arguments,
                std::size_t first) {
  auto end = arguments.size();
  auto order = DeviceArray::Order::RowMajor;
  if (end > first + 1 && arguments[end - 1].as<std::string>() != nullptr) {
    const auto& letter = arguments.text(--end);
    if (letter == "F" || letter == "f") {
      order = DeviceArray::Order::ColumnMajor;
    } else if (letter != "C" && letter != "c") {
      arguments.refuse(end, "the order C or F, or a size");
    }
  }
  Shape shape;
  for (auto i = first; i < end; ++i) shape.push_back(arguments.count(i));
  return DeviceArray::create(session, type, std::move(shape), order);
}

ObjectPtr converter(const SessionPtr& session, const ElementType& type) {
  return make_function("map", [session, &type](const Arguments& arguments) {
    arguments.require_count(1, 1, "(list)");
    return converted_copy(session, type, arguments, 0);
  });
}

ObjectPtr typed_constructor(const SessionPtr& session, const ElementType& type) {
  const auto create = [session, &type](const Arguments& arguments) {
    arguments.require_count(1, SIZE_MAX, "(size, ...[, order])");
    return new_array(session, type, arguments, 0);
  };
  return make_function("DeviceArray", create, {{"map", constant(converter(session, type))}});
}

}  // namespace

const ElementType& ElementType::called(std::string_view name) {
  static const auto types = std::to_array<ElementType>({{"char", named_type("char")},
                                                        {"short", named_type("sint16")},
                                                        {"int", named_type("sint32")},
                                                        {"long", named_type("sint64")},
                                                        {"float", named_type("float")},
                                                        {"double", named_type("double")}});
  if (const auto* found = std::ranges::find(types, name, &ElementType::name); found != types.end())
    return *found;
  throw ArgumentError(
      fmt::format("'{}' is not a type of array. Give one of: char, short, int, long, float, double.",
                  name.substr(0, 200)));
}

DeviceArray::Whole::Whole(SessionPtr owner, const ElementType& element, View layout, Order layout_order)
    : Allocation(Array::zeros(owner->context(), layout.dtype, {layout.bytes() / layout.dtype.bytes})),
      session(std::move(owner)),
      type(element),
      view(std::move(layout)),
      order(layout_order) {}

std::shared_ptr<DeviceArray> DeviceArray::create(SessionPtr session, const ElementType& type, Shape shape,
                                                 Order order) {
  return std::make_shared<DeviceArray>(
      std::make_shared<Whole>(std::move(session), type, layout_of(type, std::move(shape), order), order), 0,
      0);
}

Object::Info DeviceArray::info() const {
  return {.type = "DeviceArray",
          .length = static_cast<std::int64_t>(length_),
          .shape = shape(),
          .element = &type().number,
          .owned_bytes = axis_ == 0 ? whole_->bytes : 0};
}

std::string DeviceArray::show() const {
  std::string sizes;
  for (const auto size : shape()) sizes += fmt::format("[{}]", size);
  return fmt::format("DeviceArray({}{})", type().name, sizes);
}

Object::Members DeviceArray::members() {
  const auto self = std::static_pointer_cast<DeviceArray>(shared_from_this());
  return {method("copyFrom", [self](const Arguments& arguments) { return copy_from(self, arguments); }),
          method("copyTo", [self](const Arguments& arguments) { return copy_to(self, arguments); }),
          method("free",
                 [self](const Arguments& arguments) {
                   arguments.require_count(0, 0, "()");
                   return self->free(), Value();
                 }),
          {"isMemoryFreed", [this] { return whole_->is_freed.load(); }},
          {"pointer", [this] {
             return integer_value(reinterpret_cast<std::uintptr_t>(session().expose(whole_)) + offset_);
           }}};
}

void DeviceArray::free() const {
  if (axis_ > 0) throw ArgumentError("A row of an array cannot be freed. Free the whole array.");
  if (whole_->is_freed.exchange(true))
    throw ArgumentError("The array has been freed already. Free it only once.");
  whole_->array.free();
}

bool DeviceArray::is_at_hand(std::int64_t index) const {
  return static_cast<std::uint64_t>(index) < length_ && dimensions() == 1 &&
         !whole_->is_away.load(std::memory_order_relaxed);
}

bool DeviceArray::try_get(std::int64_t index, Value& result) noexcept {
  Cell cell{};
  if (!is_at_hand(index) ||
      !whole_->array.try_read_at(offset_ + index * stride_, {cell.data(), type().number.bytes}))
    return false;
  result = load_number(type().number, cell.data());
  return true;
}

bool DeviceArray::try_set(std::int64_t index, const Value& value) noexcept {
  Cell cell{};
  return is_at_hand(index) && store_number(value, type().number, cell.data()) &&
         whole_->array.try_write_at(offset_ + index * stride_, {cell.data(), type().number.bytes});
}

void DeviceArray::prepare_access() const {
  whole_->array.require_alive();
  if (whole_->is_away) whole_->bring_home();
}

Value DeviceArray::get(std::int64_t index) {
  if (Value result; try_get(index, result)) return result;
  whole_->array.require_alive();
  require_index(index, length_);
  if (dimensions() > 1) return std::make_shared<DeviceArray>(whole_, axis_ + 1, offset_ + index * stride_);
  prepare_access();
  Cell cell{};
  whole_->array.read_at(offset_ + index * stride_, {cell.data(), type().number.bytes});
  return load_number(type().number, cell.data());
}

void DeviceArray::set(std::int64_t index, const Value& value) {
  if (try_set(index, value)) return;
  whole_->array.require_alive();
  require_index(index, length_);
  if (dimensions() > 1)
    throw ArgumentError("A row of an array cannot be assigned. Assign its elements, or call its copyFrom.");
  Cell cell{};
  if (!store_number(value, type().number, cell.data())) refuse_element(type().name, type().number, value);
  prepare_access();
  whole_->array.write_at(offset_ + index * stride_, {cell.data(), type().number.bytes});
}

std::uint64_t DeviceArray::count() const { return bytes_of({}, {shape().begin(), shape().end()}); }

bool DeviceArray::is_contiguous() const {
  return order() == Order::RowMajor || count() <= 1 || stride_ == type().number.bytes;
}

Array DeviceArray::memory(std::uint64_t bytes) const {
  if (!is_contiguous()) {
    throw ArgumentError(
        "A row of an array in order F has gaps, so it has no memory of its own. Copy it into another array.");
  }
  auto part = whole_->array.with(View::dense({}, {bytes}, offset_));
  if (whole_->is_exposed) whole_->is_away = true;
  return part;
}

std::byte* DeviceArray::address(bool writes) const { return memory().bring_home(writes); }

std::uint64_t DeviceArray::offset_of(std::uint64_t position) const {
  const auto& view = whole_->view;
  auto offset = offset_;
  for (auto axis = view.shape.size(); axis-- > axis_; position /= view.shape[axis])
    offset += position % view.shape[axis] * view.strides[axis];
  return offset;
}

void DeviceArray::read(std::span<std::byte> elements) const {
  prepare_access();
  if (is_in_order()) return whole_->array.with(View::dense({}, {elements.size()}, offset_)).read(elements);
  const std::size_t bytes = type().number.bytes;
  for (std::uint64_t i = 0; i < elements.size() / bytes; ++i)
    whole_->array.read_at(offset_of(i), elements.subspan(i * bytes, bytes));
}

void DeviceArray::write(std::span<const std::byte> elements) const {
  prepare_access();
  if (is_in_order()) return whole_->array.with(View::dense({}, {elements.size()}, offset_)).write(elements);
  const std::size_t bytes = type().number.bytes;
  for (std::uint64_t i = 0; i < elements.size() / bytes; ++i)
    whole_->array.write_at(offset_of(i), elements.subspan(i * bytes, bytes));
}

ObjectPtr array_constructor(const SessionPtr& session) {
  const auto create = [session](const Arguments& arguments) -> Value {
    arguments.require_count(1, SIZE_MAX, "(type, size, ...[, order]), or (type)");
    const auto& type = ElementType::called(arguments.text(0));
    return arguments.size() == 1 ? typed_constructor(session, type) : new_array(session, type, arguments, 1);
  };
  const auto map = [session](const Arguments& arguments) -> Value {
    arguments.require_count(1, 2, "(type, list), or (type)");
    const auto& type = ElementType::called(arguments.text(0));
    return arguments.size() == 1 ? converter(session, type) : converted_copy(session, type, arguments, 1);
  };
  return make_function("DeviceArray", create, {method("map", map)});
}

}  // namespace outspan::compat
