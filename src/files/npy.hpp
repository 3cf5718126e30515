#pragma once
#include <optional>

#include "files/dtype.hpp"
#include "files/input_file.hpp"

namespace outspan {

/// Where and how a file keeps an array.
struct FileLayout {
  StoredType type;
  Shape shape;
  std::uint64_t offset = 0;
  bool is_fortran = false;
};

/// Reads the header of a .npy file. Both throw ArgumentError unless the file holds all of the array.
FileLayout npy_layout(const InputFile& file);
/// Without a shape, a raw file holds one dimension that runs to its end.
FileLayout raw_layout(const InputFile& file, StoredType type, std::optional<Shape> shape,
                      std::uint64_t offset);

/// What precedes the elements in a .npy file.
std::string npy_header(const Dtype& dtype, const Shape& shape);

}  // namespace outspan
