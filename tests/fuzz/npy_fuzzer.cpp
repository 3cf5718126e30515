// Any file is refused with an ArgumentError, or holds an array that reads the same whole and in parts.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "files/stored_array.hpp"

namespace outspan {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

InputFile file_of(std::span<const std::uint8_t> contents) {
  const FileDescriptor memory(memfd_create("fuzz", MFD_CLOEXEC));
  require(write(memory.get(), contents.data(), contents.size()) == std::ssize(contents));
  const std::array<timespec, 2> long_ago{};  // or opening it would wait for the clock to tick
  futimens(memory.get(), long_ago.data());
  return InputFile("/proc/self/fd/" + std::to_string(memory.get()));
}

std::vector<std::byte> read_all(const StoredArray& array, const std::vector<ByteRange>& ranges) {
  std::vector<std::byte> bytes(ranges.back().end);
  for (const auto& share : array.divide(ranges)) array.read(share, &bytes[share.range.begin]);
  return bytes;
}

void check(InputFile file, const FileLayout& layout, std::span<const std::uint8_t> contents) {
  const auto& dtype = layout.type.dtype;
  const auto bytes = bytes_of(dtype, layout.shape);
  require(layout.offset + bytes <= contents.size());
  require(Dtype::parse(dtype.descr).bytes == dtype.bytes);

  const StoredArray array(std::move(file), layout);
  auto whole = read_all(array, {{0, bytes}});
  const auto cut = contents.back() % (bytes + 1), next_cut = std::min(bytes, cut + 1 + contents.size() % 61);
  require(read_all(array, {{0, cut}, {cut, next_cut}, {next_cut, bytes}}) == whole);

  const auto stored = std::as_bytes(contents).subspan(layout.offset, bytes);
  std::vector expected(stored.begin(), stored.end());
  if (layout.is_fortran || !layout.type.reversals.empty())
    std::ranges::sort(whole), std::ranges::sort(expected);
  require(whole == expected);
}

}  // namespace
}  // namespace outspan

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  auto file = outspan::file_of({data, size});
  outspan::FileLayout layout;
  try {
    layout = npy_layout(file);
  } catch (const outspan::ArgumentError&) {
    return 0;
  }
  outspan::check(std::move(file), layout, {data, size});
  return 0;
}
