#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "files/byte_order.hpp"

namespace outspan {

using Shape = std::vector<std::uint64_t>;

/// The type of an array's elements.
struct Dtype {
  std::string descr;  ///< As a .npy header has it: "<f4", or a list of fields.
  char kind = 'u';    ///< b, i, u, f, c, or V for a struct.
  std::uint64_t bytes = 1;

  /// Reads NumPy's notations ("<f4", "float32", "[('x', '<f4'), ('n', '<i4')]") and C's names ("float").
  /// Throws ArgumentError, also for the types that a kernel cannot read.
  static Dtype parse(std::string_view text);

  /// "float32"
  std::string name() const;
  bool operator==(const Dtype&) const = default;
};

/// The type of a file's elements, whose numbers may be big-endian.
struct StoredType {
  Dtype dtype;  ///< What they are once they are read.
  std::vector<Reversal> reversals;

  /// As Dtype::parse.
  static StoredType parse(std::string_view text);
};

/// Reads a Python tuple of counts, or one count. Throws ArgumentError.
Shape parse_shape(std::string_view text);
/// "(3,)", "(2, 4)"
std::string format_shape(const Shape& shape);

/// Throws ArgumentError if no array can be that large.
std::uint64_t bytes_of(const Dtype& dtype, const Shape& shape);

/// The text between a Python string's quotes; other text as it is.
std::string_view unquoted(std::string_view text);

}  // namespace outspan
