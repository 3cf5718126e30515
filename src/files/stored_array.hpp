#pragma once
#include "base/region.hpp"
#include "files/npy.hpp"

namespace outspan {

/// An array in a file, which reads as if it were in C order and in this machine's byte order. A read takes
/// about a mebibyte of memory, whatever its size. Safe to use from any thread.
class StoredArray {
public:
  /// One of `count` parts of the work of reading a range. Together they fill it, in any order.
  struct Share {
    ByteRange range;
    std::uint64_t index = 0, count = 1;
  };

  StoredArray(InputFile file, FileLayout layout);

  const InputFile& file() const { return file_; }
  const FileLayout& layout() const { return layout_; }

  /// Divides ranges of the array's bytes, which need not hold whole elements, for threads.
  std::vector<Share> divide(const std::vector<ByteRange>& ranges) const;
  /// `into` stands for the whole of the share's range. See InputFile::read_in_passing. Throws ArgumentError.
  void read(const Share& share, std::byte* into, bool is_passing = false) const;

private:
  void gather(const Share& share, std::byte* into) const;
  /// `position` counts bytes in the order of the file.
  void read_run(std::uint64_t position, std::span<std::byte> into) const;

  InputFile file_;
  FileLayout layout_;
  Shape transposed_;  ///< The extents above 1, if the orders differ; otherwise empty.
};

}  // namespace outspan
