#include "device/formatting.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstring>

#include "ptx/fold.hpp"

namespace outspan::device {
namespace {

using ptx::Conversion;
using ptx::kLongestField;

constexpr int kNone = -1;

class Converter {
public:
  Converter(const Conversion& conversion, std::span<const char> arguments)
      : conversion_(conversion), flags_(conversion.flags) {
    const auto argument = [&](std::uint32_t offset, std::uint32_t bytes) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &arguments[offset], bytes);
      return bits;
    };
    const auto amount = [&](const Conversion::Amount& given, std::int64_t otherwise) {
      const std::int64_t longest = kLongestField;
      if (!given.offset) return given.written ? std::int64_t{*given.written} : otherwise;
      return std::clamp(ptx::as_signed(argument(*given.offset, 4), 32), -longest, longest);
    };
    bits_ = argument(conversion.offset, conversion.bytes);
    width_ = static_cast<int>(amount(conversion.width, 0));
    precision_ = std::max(static_cast<int>(amount(conversion.precision, kNone)), kNone);
  }

  std::string text(const ptx::Program& program, const StringReader& read_string) const {
    switch (conversion_.type) {
      case 'c': return padded(std::string(1, static_cast<char>(bits_)));
      case 's': return padded(string(program, read_string));
      case 'p':
        return bits_ == 0 ? padded("(nil)") : by_library("#", "llx", static_cast<unsigned long long>(bits_));
      case 'd':
      case 'i': return by_library("", "lld", static_cast<long long>(ptx::as_signed(bits_, conversion_.bits)));
      case 'o':
      case 'u':
      case 'x':
      case 'X':
        return by_library("", std::string("ll") + conversion_.type,
                          static_cast<unsigned long long>(bits_ & ptx::all_ones(conversion_.bits)));
      default: return by_library("", std::string(1, conversion_.type), std::bit_cast<double>(bits_));
    }
  }

private:
  std::string string(const ptx::Program& program, const StringReader& read_string) const {
    if (bits_ == 0) return "(null)";
    if (const auto literal = literal_at(program, bits_))
      return std::string(precision_ == kNone ? *literal : literal->substr(0, precision_));
    const auto most = precision_ == kNone ? kLongestField : static_cast<std::uint32_t>(precision_);
    return most == 0 ? "" : read_string(conversion_.offset, bits_, most).value_or("(bad pointer)");
  }

  std::string padded(std::string text) const {
    const bool is_left = width_ < 0 || flags_.find('-') != std::string::npos;
    const auto width = static_cast<std::size_t>(std::abs(width_));
    if (width > text.size()) text.insert(is_left ? text.size() : 0, width - text.size(), ' ');
    return text;
  }

  template <class Number>
  std::string by_library(const char* flag, const std::string& type, Number number) const {
    std::array<char, 2 * kLongestField> buffer;
    const auto format = std::string("%").append(flags_).append(flag).append("*.*").append(type);
    const int length =
        std::snprintf(buffer.data(), buffer.size(), format.c_str(), width_, precision_, number);
    return {buffer.data(), std::min<std::size_t>(std::max(length, 0), buffer.size() - 1)};
  }

  const Conversion& conversion_;
  const std::string& flags_;
  std::uint64_t bits_ = 0;
  int width_ = 0, precision_ = kNone;
};

}  // namespace

std::string formatted(const ptx::Program& program, std::string_view text, const ptx::PrintFormat& format,
                      std::span<const char> arguments, const StringReader& read_string) {
  std::string result;
  for (const auto& conversion : format.conversions) {
    const auto start = static_cast<std::size_t>(conversion.text.data() - text.data());
    result += text.substr(0, start);
    text.remove_prefix(start + conversion.text.size());
    if (conversion.type != 0 && conversion.offset + conversion.bytes <= arguments.size()) {
      result += Converter(conversion, arguments).text(program, read_string);
    } else {
      result += conversion.text == "%%" ? "%" : conversion.text;
    }
  }
  return result += text;
}

}  // namespace outspan::device
