#pragma once
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

namespace outspan {

enum class WorkerId : std::uint32_t {};
enum class DeviceId : std::uint32_t {};  ///< Counts through the devices of all workers.
enum class ArrayId : std::uint64_t {};
enum class KernelId : std::uint64_t {};
enum class StepId : std::uint64_t {};

template <class Enum>
constexpr auto raw(Enum id) {
  return static_cast<std::underlying_type_t<Enum>>(id);
}

template <class Id>
constexpr Id successor(Id id) {
  return static_cast<Id>(raw(id) + 1);
}

/// The ids in [begin, end).
template <class Id>
auto id_range(Id begin, Id end) {
  return std::views::iota(raw(begin), raw(end)) |
         std::views::transform([](auto index) { return static_cast<Id>(index); });
}

/// A vector that only its own kind of id can index.
template <class Id, class T>
class IdVector : public std::vector<T> {
  using Base = std::vector<T>;

public:
  using Base::Base;
  decltype(auto) operator[](Id id) { return Base::operator[](raw(id)); }
  decltype(auto) operator[](Id id) const { return Base::operator[](raw(id)); }
  Id end_id() const { return static_cast<Id>(Base::size()); }
  auto ids() const { return id_range(Id{}, end_id()); }
  Id add(T value) {
    const Id id = end_id();
    Base::push_back(std::move(value));
    return id;
  }
};

/// Combines lambdas into one visitor for std::visit.
template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace outspan
