#pragma once
#include "compat/function.hpp"
#include "compat/session.hpp"

namespace outspan::compat {

/// One of the six types that an array can have.
struct ElementType {
  std::string_view name;
  const NamedType& number;

  /// Throws ArgumentError.
  static const ElementType& called(std::string_view name);
};

/// An array, or one of its rows, which is a live view.
class DeviceArray final : public Object {
public:
  enum class Order : std::uint8_t { RowMajor, ColumnMajor };

  /// Zeroes.
  static std::shared_ptr<DeviceArray> create(SessionPtr session, const ElementType& type, Shape shape,
                                             Order order = Order::RowMajor);

  Info info() const override;
  std::string show() const override;
  Members members() override;
  Value get(std::int64_t index) override;
  void set(std::int64_t index, const Value& value) override;
  bool try_get(std::int64_t index, Value& result) noexcept override;
  bool try_set(std::int64_t index, const Value& value) noexcept override;

  Session& session() const { return *whole_->session; }
  const ElementType& type() const { return whole_->type; }
  Order order() const { return whole_->order; }
  /// Of the elements in all dimensions.
  std::uint64_t count() const;
  std::span<const std::uint64_t> shape() const { return std::span(whole_->view.shape).subspan(axis_); }
  std::size_t dimensions() const { return shape().size(); }

  /// Whether its elements are one run of memory. A row of a column-major array is not.
  bool is_contiguous() const;
  /// Whether they also lie as they are counted, with the last index running fastest.
  bool is_in_order() const { return is_contiguous() && (order() == Order::RowMajor || dimensions() == 1); }
  /// Its first bytes in memory, for an operation on them. Throws ArgumentError if it is not contiguous.
  Array memory(std::uint64_t bytes) const;
  Array memory() const { return memory(count() * type().number.bytes); }
  /// Where those bytes are in this process, up to date until the next such operation.
  std::byte* address(bool writes) const;

  /// The first elements as they are counted, whatever the layout.
  void read(std::span<std::byte> elements) const;
  void write(std::span<const std::byte> elements) const;

private:
  struct Whole : Allocation {
    Whole(SessionPtr owner, const ElementType& element, View layout, Order layout_order);

    SessionPtr session;
    const ElementType& type;
    View view;
    Order order;
    std::uint64_t bytes = view.bytes();
  };

public:
  /// For `create` and `get` only.
  DeviceArray(std::shared_ptr<Whole> whole, std::size_t axis, std::uint64_t offset)
      : whole_(std::move(whole)),
        axis_(axis),
        offset_(offset),
        length_(whole_->view.shape[axis]),
        stride_(whole_->view.strides[axis]) {}

private:
  bool is_at_hand(std::int64_t index) const;
  void prepare_access() const;
  std::uint64_t offset_of(std::uint64_t position) const;
  void free() const;

  std::shared_ptr<Whole> whole_;
  std::size_t axis_;
  std::uint64_t offset_, length_, stride_;
};

/// The function `DeviceArray`, with its member `map`.
ObjectPtr array_constructor(const SessionPtr& session);

}  // namespace outspan::compat
