#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/program.hpp"

/// The formats of printf. Its arguments lie one after another, each at a multiple of its size.
namespace outspan::ptx {

/// CUDA's limit. The conversions that would take more are printed as they stand.
inline constexpr unsigned kMostPrintArguments = 32;
/// What printf returns instead of the number of its arguments.
inline constexpr std::int32_t kNullFormat = -1, kUnreadableFormat = -2;
/// Bounds each width and precision, and each string that is not a literal.
inline constexpr std::uint32_t kLongestField = 4096;
/// After a '%' come any of the first, and then one more letter. Each '*', and each of the second, takes an
/// argument.
inline constexpr std::string_view kInsideConversion = "-+ #'0123456789.*hlLjzt",
                                  kConversionTypes = "cdiouxXpeEfFgGaAs";

struct Conversion {
  /// A width or a precision.
  struct Amount {
    std::optional<std::uint32_t> written;
    std::optional<std::uint32_t> offset;  ///< Of the argument for a '*'.
  };

  std::string_view text;  ///< From the '%' on; a part of the format.
  char type = 0;          ///< One of kConversionTypes, or 0 if it converts nothing.
  std::string flags;
  Amount width, precision;
  std::uint32_t offset = 0, bytes = 0;  ///< Of its argument.
  unsigned bits = 0;                    ///< Of those, how many count.
};

struct PrintFormat {
  std::vector<Conversion> conversions;
  std::uint32_t arguments = 0, argument_bytes = 0;
};

/// Takes any text.
PrintFormat parse_format(std::string_view text);

/// The string at a logical address, if that lies among the program's constants.
std::optional<std::string_view> literal_at(const Program& program, std::uint64_t address);

}  // namespace outspan::ptx
