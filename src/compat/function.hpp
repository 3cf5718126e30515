#pragma once
#include "compat/value.hpp"

namespace outspan::compat {

/// What a function was called with. Every refusal is an ArgumentError that names the function.
class Arguments {
public:
  Arguments(std::string_view function, std::span<const Value> values)
      : function_(function), values_(values) {}

  std::size_t size() const { return values_.size(); }
  const Value& operator[](std::size_t index) const { return values_[index]; }

  /// `forms` shows how to call it, as in "(type, size)".
  void require_count(std::size_t least, std::size_t most, std::string_view forms) const;
  /// Without a NUL.
  const std::string& text(std::size_t index) const;
  std::int64_t integer(std::size_t index) const;
  /// Not negative.
  std::uint64_t count(std::size_t index) const;
  /// `wanted` completes "Pass ...".
  [[noreturn]] void refuse(std::size_t index, std::string_view wanted) const;

private:
  std::string_view function_;
  std::span<const Value> values_;
};

/// An object that is no more than its members, and perhaps a call.
struct Record {
  using Call = std::function<Value(const Arguments&)>;

  const char* type = "";
  std::string name;
  Call call;
  Object::Members members;
  bool is_map = false;
};

ObjectPtr make_object(Record record);
ObjectPtr make_function(std::string name, Record::Call call, Object::Members members = {});
/// A read-only map.
ObjectPtr make_map(std::string name, const std::map<std::string, Value>& entries);

Object::Getter constant(Value value);
/// An entry of Object::Members. `call` must keep alive whatever it uses.
Object::Members::value_type method(const std::string& name, Record::Call call);

}  // namespace outspan::compat
