#include "files/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/error.hpp"
#include "base/launch.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::uint64_t kLongestHeader = 1 << 20, kHeaderAlignment = 64;

[[noreturn]] void refuse(const InputFile& file, std::string_view cause_and_cure) {
  throw ArgumentError(fmt::format("{} {}", file.path().string(), cause_and_cure));
}

void require_bytes(const InputFile& file, std::uint64_t offset, std::uint64_t bytes) {
  if (offset <= file.size() && bytes <= file.size() - offset) return;
  refuse(file,
         fmt::format("is truncated: it has {} bytes, but {} should follow offset {}. Check the shape, or "
                     "write the file again.",
                     file.size(), bytes, offset));
}

std::string text_at(const InputFile& file, std::uint64_t offset, std::uint64_t bytes) {
  require_bytes(file, offset, bytes);
  std::string text(bytes, '\0');
  file.read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

void check_magic(const InputFile& file) {
  const auto start = text_at(file, 0, std::min<std::uint64_t>(file.size(), kMagic.size()));
  if (start == kMagic) return;
  if (start.starts_with("PK"))
    refuse(file, "is a zip archive, such as .npz. Unzip it, and load one .npy file.");
  if (start.starts_with('\x80')) refuse(file, "looks like a pickle. Write the array with numpy.save.");
  refuse(file, "is not a .npy file. To load raw binary data, give its dtype.");
}

/// Format versions 1 and 2 use Latin-1.
std::string as_utf8(std::string_view latin1) {
  std::string text;
  for (const unsigned char letter : latin1) {
    if (letter >= 0x80) text += static_cast<char>(0xc0 | letter >> 6);
    text += static_cast<char>(letter >= 0x80 ? letter & 0xbf : letter);
  }
  return text;
}

std::map<std::string, std::string> entries_of(std::string_view dictionary) {
  std::map<std::string, std::string> entries;
  if (!dictionary.starts_with('{') || !dictionary.ends_with('}')) return entries;
  for (const std::string_view entry :
       split_list(dictionary.substr(1, dictionary.size() - 2), Syntax::Python)) {
    if (const auto colon = entry.find(':'); colon != std::string_view::npos)
      entries.emplace(unquoted(entry.substr(0, colon)), trimmed(entry.substr(colon + 1)));
  }
  return entries;
}

}  // namespace

FileLayout npy_layout(const InputFile& file) {
  check_magic(file);
  const int version = static_cast<unsigned char>(text_at(file, kMagic.size(), 2)[0]);
  if (version < 1 || version > 3)
    refuse(file, fmt::format("has .npy format version {}. Write it again in version 1, 2 or 3.", version));
  const auto length_field = text_at(file, kMagic.size() + 2, version == 1 ? 2 : 4);
  std::uint64_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  const auto start = kMagic.size() + 2 + length_field.size();
  const auto header = length <= kLongestHeader ? text_at(file, start, length) : "";
  auto entries = entries_of(trimmed(version == 3 ? header : as_utf8(header)));
  const auto& order = entries["fortran_order"];
  if (!entries.contains("descr") || !entries.contains("shape") || (order != "True" && order != "False"))
    refuse(file, "has a damaged header. Write it again with numpy.save.");

  FileLayout layout{.offset = start + length};
  std::uint64_t bytes = 0;
  try {
    layout.dtype = Dtype::parse(entries["descr"]);
    layout.shape = parse_shape(entries["shape"]);
    bytes = bytes_of(layout.dtype, layout.shape);
  } catch (const ArgumentError& error) {
    refuse(file, fmt::format("cannot be loaded. {}", error.what()));
  }
  if (order == "True" && std::ranges::count_if(layout.shape, [](auto count) { return count > 1; }) > 1)
    refuse(file, "is in Fortran order. Write it again from numpy.ascontiguousarray(a).");
  require_bytes(file, layout.offset, bytes);
  return layout;
}

FileLayout raw_layout(const InputFile& file, Dtype dtype, std::optional<Shape> shape, std::uint64_t offset) {
  require_bytes(file, offset, 0);
  if (offset == 0 && file.size() >= kMagic.size() && text_at(file, 0, kMagic.size()) == kMagic)
    refuse(file,
           "is a .npy file, whose header would be read as data. Leave out the dtype, or give an offset.");
  if (!shape) {
    const auto bytes = file.size() - offset;
    if (bytes % dtype.bytes != 0) {
      refuse(file,
             fmt::format("has {} bytes of data, which is no whole number of {}. Check the dtype and the "
                         "offset, or give a shape.",
                         bytes, dtype.name()));
    }
    shape = Shape{bytes / dtype.bytes};
  }
  require_bytes(file, offset, bytes_of(dtype, *shape));
  return {std::move(dtype), std::move(*shape), offset};
}

std::string npy_header(const Dtype& dtype, const Shape& shape) {
  const auto* quote = dtype.descr.starts_with('[') ? "" : "'";
  auto text = fmt::format("{{'descr': {0}{1}{0}, 'fortran_order': False, 'shape': {2}, }}", quote,
                          dtype.descr, format_shape(shape));
  const bool is_plain = text.size() < 0xff00 && as_utf8(text) == text;
  std::string header(kMagic);
  header += {is_plain ? '\1' : '\3', '\0'};
  const std::size_t field = is_plain ? 2 : 4, start = header.size() + field;
  text.resize(round_up(start + text.size() + 1, kHeaderAlignment) - start - 1, ' ');
  text += '\n';
  for (std::size_t i = 0; i < field; ++i) header += static_cast<char>(text.size() >> (8 * i));
  return header + text;
}

}  // namespace outspan
