#pragma once
#include <cstring>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <variant>

#include "base/launch.hpp"

/// Values as bytes. Numbers are as in memory, a list follows its length, and a variant follows its index. A
/// struct needs a function `serialize(archive, value)` that calls `archive` with its members.
namespace outspan::wire {

/// The text is a clause, as that of ConnectionLost is.
struct DamagedMessage : std::runtime_error {
  explicit DamagedMessage(const std::string& flaw) : std::runtime_error("it sent a message " + flaw) {}
};

/// An enumeration of one byte is a choice, for which this must be specialised. A wider one is an id.
template <class Enum>
std::pair<Enum, Enum> first_and_last() = delete;

template <class T>
concept Number = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;
template <class T>
concept List = std::is_same_v<T, std::string> || std::is_same_v<T, std::vector<typename T::value_type>>;
template <class T>
concept Tuple = requires { std::tuple_size<T>::value; };

class Encoder {
public:
  explicit Encoder(std::size_t expected_bytes = 512) { bytes_.reserve(expected_bytes); }

  template <class... Values>
  Encoder& operator()(const Values&... values) {
    (write(values), ...);
    return *this;
  }
  /// Adds bytes without their length.
  void append(const void* data, std::size_t size) {
    const auto* first = static_cast<const std::uint8_t*>(data);
    bytes_.insert(bytes_.end(), first, first + size);
  }
  Bytes take() { return std::move(bytes_); }

private:
  template <class T>
  void write(const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      append(&value, sizeof value);
    } else if constexpr (Tuple<T>) {
      std::apply(*this, value);
    } else {
      serialize(*this, const_cast<T&>(value));
    }
  }
  template <List T>
  void write(const T& list) {
    using Element = typename T::value_type;
    write(std::uint64_t{list.size()});
    if constexpr (Number<Element>) {
      append(list.data(), list.size() * sizeof(Element));
    } else {
      for (const Element& element : list) write(element);
    }
  }
  template <class T>
  void write(const std::optional<T>& value) {
    write(value.has_value());
    if (value) write(*value);
  }
  template <class... Types>
  void write(const std::variant<Types...>& value) {
    write(static_cast<std::uint8_t>(value.index()));
    std::visit(*this, value);
  }

  Bytes bytes_;
};

/// Accepts only what an Encoder can write, and takes memory only in proportion to the bytes that are there.
/// Throws DamagedMessage.
class Decoder {
public:
  explicit Decoder(std::span<const std::uint8_t> bytes) : rest_(bytes) {}

  template <class... Values>
  Decoder& operator()(Values&... values) {
    (read(values), ...);
    return *this;
  }
  /// The bytes of the next `count` things.
  std::span<const std::uint8_t> take(std::uint64_t count, std::size_t bytes_each = 1) {
    require(count, bytes_each);
    return std::exchange(rest_, rest_.subspan(count * bytes_each)).first(count * bytes_each);
  }
  void finish() const {
    if (!rest_.empty()) throw DamagedMessage("with bytes after its end");
  }

private:
  void require(std::uint64_t count, std::size_t bytes_each) const {
    if (count > rest_.size() / bytes_each) throw DamagedMessage("that is cut short");
  }
  template <class T>
  T next() {
    T value{};
    read(value);
    return value;
  }
  std::uint8_t choice(std::size_t first, std::size_t last) {
    const auto value = take(1).front();
    if (value < first || value > last) throw DamagedMessage("with an unknown choice");
    return value;
  }

  void read(bool& value) { value = choice(0, 1) == 1; }
  template <class T>
  void read(T& value) {
    if constexpr (std::is_enum_v<T> && sizeof(T) == 1) {
      const auto [first, last] = first_and_last<T>();
      value = static_cast<T>(choice(raw(first), raw(last)));
    } else if constexpr (Number<T> || std::is_enum_v<T>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else if constexpr (Tuple<T>) {
      std::apply(*this, value);
    } else {
      serialize(*this, value);
    }
  }
  template <List T>
  void read(T& list) {
    using Element = typename T::value_type;
    const auto count = next<std::uint64_t>();
    list.clear();
    if constexpr (Number<Element>) {
      const auto bytes = take(count, sizeof(Element));
      list.resize(count);
      if (count > 0) std::memcpy(list.data(), bytes.data(), bytes.size());
    } else {
      require(count, 1);
      while (list.size() < count) list.push_back(next<Element>());
    }
  }
  template <class T>
  void read(std::optional<T>& value) {
    value.reset();
    if (next<bool>()) read(value.emplace());
  }
  template <class... Types>
  void read(std::variant<Types...>& value) {
    static_assert(sizeof...(Types) <= 256);
    const std::size_t wanted = choice(0, sizeof...(Types) - 1);
    std::size_t index = 0;
    ((index++ == wanted ? read(value.template emplace<Types>()) : void()), ...);
  }

  std::span<const std::uint8_t> rest_;
};

}  // namespace outspan::wire
