#include "files/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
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

bool is_text(std::string_view start) {
  return std::ranges::all_of(start,
                             [](unsigned char letter) { return letter >= ' ' || std::isspace(letter) != 0; });
}

void check_magic(const InputFile& file) {
  constexpr std::string_view kUnpack = "Decompress it first",
                             kConvert = "Read the array in Python, and write it with numpy.save";
  struct Format {
    std::string_view start, name, cure;
  };
  static constexpr std::array kOthers{
      Format{"PK", "a zip archive, such as an .npz or a PyTorch checkpoint",
             "Unzip an .npz, and load one of its .npy files"},
      Format{"\x80", "a pickle", kConvert},
      Format{"cnumpy", "a pickle", kConvert},
      Format{"(dp", "a pickle", kConvert},
      Format{"(lp", "a pickle", kConvert},
      Format{"\x1f\x8b", "compressed with gzip", kUnpack},
      Format{"BZh", "compressed with bzip2", kUnpack},
      Format{"\xfd\x37zXZ", "compressed with xz", kUnpack},
      Format{"\x28\xb5\x2f\xfd", "compressed with zstd", kUnpack},
      Format{"\x89HDF", "an HDF5 file", kConvert},
      Format{"MATLAB", "a MATLAB file", kConvert},
      Format{"PAR1", "a Parquet file", kConvert},
      Format{"version https://git-lfs", "a Git LFS pointer", "Fetch its data with `git lfs pull`"},
      Format{"\xef\xbf\xbdNUMPY", "a .npy file that was converted as text", "Copy it again as binary"},
      Format{"\xc2\x93NUMPY", "a .npy file that was converted as text", "Copy it again as binary"}};
  const auto start = text_at(file, 0, std::min<std::uint64_t>(file.size(), kHeaderAlignment));
  if (start.empty()) refuse(file, "is empty, so it is not a .npy file. Write it again.");
  if (start.starts_with(kMagic) || kMagic.starts_with(start)) return;
  for (const auto& other : kOthers) {
    if (start.starts_with(other.start)) refuse(file, fmt::format("is {}. {}.", other.name, other.cure));
  }
  if (is_text(start))
    refuse(file, "is text, not a .npy file. Read it with numpy.loadtxt, and pass the result to `array`.");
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
  if (length > kLongestHeader) {
    refuse(file, fmt::format("has a header of {}, and the limit is {}. Write it again, with a simpler dtype.",
                             format_bytes(length), format_bytes(kLongestHeader)));
  }
  const auto header = text_at(file, start, length);
  auto entries = entries_of(trimmed(version == 3 ? header : as_utf8(header)));
  const auto& order = entries["fortran_order"];
  if (!entries.contains("descr") || !entries.contains("shape") || (order != "True" && order != "False"))
    refuse(file, "has a damaged header. Write it again with numpy.save.");

  FileLayout layout{.offset = start + length, .is_fortran = order == "True"};
  std::uint64_t bytes = 0;
  try {
    layout.type = StoredType::parse(entries["descr"]);
    layout.shape = parse_shape(entries["shape"]);
    bytes = bytes_of(layout.type.dtype, layout.shape);
  } catch (const ArgumentError& error) {
    refuse(file, fmt::format("cannot be loaded. {}", error.what()));
  }
  require_bytes(file, layout.offset, bytes);
  return layout;
}

FileLayout raw_layout(const InputFile& file, StoredType type, std::optional<Shape> shape,
                      std::uint64_t offset) {
  const auto& dtype = type.dtype;
  require_bytes(file, offset, 0);
  const auto start = offset == 0 ? text_at(file, 0, std::min<std::uint64_t>(file.size(), kMagic.size())) : "";
  // Raw data may start with any two bytes.
  if (start.starts_with("PK") && file.path().extension() == ".npz") check_magic(file);
  if (start == kMagic)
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
  return {std::move(type), std::move(*shape), offset};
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
