#pragma once
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "compile/signature.hpp"

/// GrOUT's and GrCUDA's languages. Every object is safe to use from any thread.
namespace outspan::compat {

class Object;
using ObjectPtr = std::shared_ptr<Object>;
struct Value;
using List = std::vector<Value>;

/// Numbers in the caller's memory, for the length of a call.
struct Buffer {
  const NamedType* type = nullptr;
  std::byte* data = nullptr;
  std::size_t count = 0;
  bool is_writable = false;
};
/// What only the calling language understands.
struct Foreign {};
/// Asks the caller to store these in the list that it passed.
struct Store {
  List items;
};

/// What passes between a program and these languages. Only what exceeds int64 is a uint64.
struct Value : std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, ObjectPtr,
                            List, Buffer, Foreign, Store> {
  using variant::variant;

  template <class T>
  const T* as() const {
    return std::get_if<T>(this);
  }
  /// Null unless it is an object of that class.
  template <class T>
  std::shared_ptr<T> object() const {
    return as<ObjectPtr>() == nullptr ? nullptr : std::dynamic_pointer_cast<T>(*as<ObjectPtr>());
  }
};

/// For a list inside `depth` others. Throws ArgumentError if that is too deep, as for one that holds itself.
void require_shallow(int depth);

template <class Integer>
Value integer_value(Integer number) {
  return static_cast<std::int64_t>(number);
}

/// For messages: "0.5", "a list", "a Kernel". It is the same whichever language the value came from.
std::string describe(const Value& value);

class Object : public std::enable_shared_from_this<Object> {
public:
  /// As `outspan_object_info` in the C API.
  struct Info {
    const char* type = "";
    bool is_callable = false, is_map = false;
    std::int64_t length = -1;
    std::span<const std::uint64_t> shape;
    const NamedType* element = nullptr;
    std::uint64_t owned_bytes = 0;
  };
  using Getter = std::function<Value()>;
  using Members = std::map<std::string, Getter, std::less<>>;

  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  virtual Info info() const = 0;
  virtual std::string show() const { return info().type; }
  virtual Value call(std::span<const Value> arguments);

  /// The getters are valid while the object lives.
  virtual Members members() { return {}; }
  /// Empty if there is no such member.
  virtual Getter find(std::string_view name);
  Value member(std::string_view name);

  virtual Value get(std::int64_t index);
  virtual void set(std::int64_t index, const Value& value);
  /// These two never wait or throw: they give up instead.
  virtual bool try_get(std::int64_t /*index*/, Value& /*result*/) noexcept { return false; }
  virtual bool try_set(std::int64_t /*index*/, const Value& /*value*/) noexcept { return false; }
};

/// Throws ArgumentError unless `callee` can be called.
Value call(const Value& callee, std::span<const Value> arguments);

/// Throws IndexError.
void require_index(std::int64_t index, std::uint64_t length);

}  // namespace outspan::compat
