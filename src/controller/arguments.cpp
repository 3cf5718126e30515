#include "controller/arguments.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "base/narrow_float.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

using Integer = Argument::Integer;

/// CUDA's limits.
constexpr std::array<std::int64_t, 3> kLargestGrid{0x7fffffff, 0xffff, 0xffff}, kLargestBlock{1024, 1024, 64};
constexpr std::uint64_t kMostThreads = 1024;

Dim3 checked(const CompiledKernel& kernel, std::string_view what, const std::array<std::int64_t, 3>& size,
             const std::array<std::int64_t, 3>& largest) {
  Dim3 result{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (size.at(axis) < 1 || size.at(axis) > largest.at(axis)) {
      throw ArgumentError(fmt::format("The {} of '{}' is {} in {}. Give a size from 1 to {}.", what,
                                      kernel.image.name, size.at(axis), "xyz"[axis], largest.at(axis)));
    }
    result.at(axis) = static_cast<std::uint32_t>(size.at(axis));
  }
  return result;
}

Launch launch_of(const CompiledKernel& kernel, const Geometry& geometry, std::int64_t most_shared_bytes) {
  Launch launch{.grid = checked(kernel, "grid", geometry.grid, kLargestGrid),
                .block = checked(kernel, "block", geometry.block, kLargestBlock)};
  const auto& program = kernel.program;
  const auto most = program.most_threads == 0 ? kMostThreads : std::min(program.most_threads, kMostThreads);
  if (volume(launch.block) > most) {
    throw ArgumentError(fmt::format("The block of '{}' has {} threads. Give it at most {}.",
                                    kernel.image.name, volume(launch.block), most));
  }
  if (const auto room = most_shared_bytes - program.shared_bytes;
      geometry.shared_bytes < 0 || geometry.shared_bytes > room) {
    throw ArgumentError(fmt::format("'{}' cannot have {} bytes of dynamic shared memory. Give from 0 to {}.",
                                    kernel.image.name, geometry.shared_bytes, room));
  }
  launch.dynamic_shared_bytes = static_cast<std::uint32_t>(geometry.shared_bytes);
  launch.parameters.resize(program.parameter_bytes);
  return launch;
}

bool fits(const Dtype& dtype, const Parameter& pointer) {
  const auto is_integer = [](char kind) { return kind == 'i' || kind == 'u' || kind == 'b'; };
  if (pointer.kind == 'V' || (dtype.bytes == 1 && dtype.kind != 'b')) return true;
  // NumPy has no bfloat16, and most other languages no half, so these may come as their bits.
  if (pointer.is_narrow() && (is_integer(dtype.kind) || dtype.kind == 'V'))
    return dtype.bytes == pointer.bytes || dtype.bytes == std::uint64_t{pointer.bytes} * pointer.components;
  if (pointer.components > 1 && dtype.kind == 'V')
    return dtype.bytes == std::uint64_t{pointer.bytes} * pointer.components;
  if (pointer.components > 1 && dtype.kind == 'c')
    return pointer.kind == 'f' && dtype.bytes == 2UL * pointer.bytes;
  return dtype.bytes == pointer.bytes &&
         (dtype.kind == pointer.kind || (is_integer(dtype.kind) && is_integer(pointer.kind)));
}

/// Converts one argument.
class Binder {
public:
  Binder(const CompiledKernel& kernel, std::uint32_t index, const Argument& argument, Launch& launch)
      : kernel_(kernel),
        index_(index),
        parameter_(kernel.parameters[index]),
        slot_(kernel.program.parameters[index]),
        argument_(argument),
        launch_(launch) {}

  void bind(const Context& context) {
    if (parameter_.is_pointer) return bind_pointer(context);
    if (parameter_.kind == 'V' || parameter_.components > 1) return bind_struct();
    const auto* integer = std::get_if<Integer>(&argument_.value);
    const auto* real = std::get_if<double>(&argument_.value);
    if (integer == nullptr && real == nullptr) {
      if (parameter_.is_narrow() && !argument_.bytes.empty()) return bind_struct();
      refuse("Pass a number");
    }
    if (parameter_.is_narrow()) return bind_narrow(real != nullptr ? *real : static_cast<double>(*integer));
    if (parameter_.kind != 'f') return bind_integer(integer != nullptr ? *integer : whole(*real));
    const auto number = real != nullptr ? *real : static_cast<double>(*integer);
    if (parameter_.bytes == sizeof(double)) return put(number);
    const auto single = real != nullptr ? static_cast<float>(*real) : static_cast<float>(*integer);
    if (std::isinf(single) && !std::isinf(number))
      refuse("Pass a smaller number, or make the parameter a double");
    put(single);
  }

private:
  template <class T>
  void put(T value) {
    std::memcpy(&launch_.parameters[slot_.offset], &value, std::min<std::size_t>(slot_.bytes, sizeof value));
  }

  [[noreturn]] void refuse(std::string_view cure) const {
    const auto given = std::visit(
        Overloaded{
            [&](std::monostate) { return fmt::format("a struct of {} bytes", argument_.bytes.size()); },
            [](Argument::Null) { return std::string("a null pointer"); },
            [](const Array* array) { return "an array of " + array->view().dtype.name(); },
            [](auto number) { return fmt::format("{}", number); }},
        argument_.value);
    throw ArgumentError(fmt::format("Argument {} of '{}' ({}{}{}) cannot be {}. {}.", index_ + 1,
                                    kernel_.image.name, parameter_.spelling,
                                    parameter_.name.empty() ? "" : " ", parameter_.name, given, cure));
  }

  /// Some languages have only doubles.
  Integer whole(double number) const {
    if (std::trunc(number) != number || std::abs(number) > 0x1p53) refuse("Pass an integer in its range");
    return static_cast<Integer>(number);
  }

  void bind_integer(Integer number) {
    const Integer values = parameter_.kind == 'b' ? 2 : Integer{1} << (8 * parameter_.bytes);
    const Integer lowest = parameter_.kind == 'i' || parameter_.kind == 'n' ? -values / 2 : 0;
    const Integer highest = (parameter_.kind == 'i' ? values / 2 : values) - 1;
    if (number < lowest || number > highest)
      refuse(fmt::format("Pass a value from {} to {}, or give the parameter a wider type", lowest, highest));
    put(number);
  }

  void bind_narrow(double number) {
    const auto format = parameter_.kind == 'f' ? kHalfFloat : kBrainFloat;
    const auto bits = format.encode(number);
    if (std::isinf(format.decode(bits)) && !std::isinf(number))
      refuse("Pass a smaller number, or give the parameter a wider type");
    put(bits);
  }

  void bind_struct() {
    if (argument_.bytes.size() != slot_.bytes)
      refuse(fmt::format("Pass a struct of {} bytes, such as a NumPy structured scalar", slot_.bytes));
    std::memcpy(&launch_.parameters[slot_.offset], argument_.bytes.data(), slot_.bytes);
  }

  void bind_pointer(const Context& context) {
    if (std::holds_alternative<Argument::Null>(argument_.value)) return;
    if (!std::holds_alternative<const Array*>(argument_.value)) refuse("Pass an array");
    const auto& array = *std::get<const Array*>(argument_.value);
    const auto& view = array.view();
    array.require_alive();
    if (array.context().get() != &context) refuse("It belongs to another context: copy it into this one");
    if (!fits(view.dtype, parameter_)) {
      refuse(parameter_.kind == 'B' ? "Pass its bits as uint16: the upper halves of float32 numbers"
                                    : "Convert the array, or reinterpret its bytes with view()");
    }
    if (view.run_count() > 1) refuse("This view is not contiguous: pass its copy()");
    const auto alignment =
        std::clamp(parameter_.bytes * (parameter_.components == 3 ? 1 : parameter_.components), 1U, 16U);
    if (view.offset % alignment != 0)
      refuse(fmt::format("This view is misaligned: start it at a multiple of {} bytes", alignment));
    launch_.arrays.push_back({index_, array.id(), array.base(), {view.offset, view.offset + view.bytes()}});
    put(array.base() + view.offset);
  }

  const CompiledKernel& kernel_;
  std::uint32_t index_;
  const Parameter& parameter_;
  ParameterSlot slot_;
  const Argument& argument_;
  Launch& launch_;
};

}  // namespace

Launch bind_arguments(const CompiledKernel& kernel, const Context& context, const Geometry& geometry,
                      const CutLimits& limits, std::span<const Argument> arguments) {
  auto launch = launch_of(kernel, geometry, limits.most_shared_bytes);
  if (arguments.size() != kernel.parameters.size()) {
    std::vector<std::string> declarations;
    for (const auto& parameter : kernel.parameters)
      declarations.emplace_back(trimmed(parameter.spelling + " " + parameter.name));
    throw ArgumentError(fmt::format("'{}' takes {} arguments, but got {}. Pass: ({}).", kernel.image.name,
                                    kernel.parameters.size(), arguments.size(), joined(declarations)));
  }
  for (std::uint32_t i = 0; i < arguments.size(); ++i) Binder(kernel, i, arguments[i], launch).bind(context);
  return launch;
}

}  // namespace outspan
