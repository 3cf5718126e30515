#pragma once
#include <cstdint>
#include <string>

namespace outspan {

/// What one piece of a launch may print. Later calls are dropped whole.
inline constexpr std::uint64_t kMostPrintedBytes = 8 << 20;

/// The text of one piece's calls of printf.
struct Printed {
  std::string text;
  bool is_cut = false;  ///< Whether some calls were dropped.
};

}  // namespace outspan
