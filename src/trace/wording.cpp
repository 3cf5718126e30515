#include "trace/wording.hpp"

#include <fmt/format.h>

namespace outspan::trace {

std::string format_time(std::chrono::nanoseconds time) {
  auto scaled = static_cast<double>(time.count());
  if (scaled == 0) return "0 s";
  for (const std::string_view unit : {"ns", "µs", "ms", "s"}) {
    if (scaled < 999.5) return fmt::format("{:.3g} {}", scaled, unit);
    scaled /= 1000;
  }
  return format_count(std::chrono::round<std::chrono::seconds>(time).count()) + " s";
}

std::string format_count(std::uint64_t count) {
  auto digits = std::to_string(count);
  for (auto at = digits.size(); at > 3;) digits.insert(at -= 3, 1, ',');
  return digits;
}

double share_of(std::chrono::nanoseconds part, std::chrono::nanoseconds whole) {
  return whole.count() > 0 ? static_cast<double>(part.count()) / static_cast<double>(whole.count()) : 0;
}

std::string format_share(std::chrono::nanoseconds part, std::chrono::nanoseconds whole) {
  const double percent = 100 * share_of(part, whole);
  return percent > 0 && percent < 1 ? "<1%" : fmt::format("{:.0f}%", percent);
}

std::string shortened(std::string_view text, std::size_t letters) {
  std::size_t seen = 0, last = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if ((text[at] & 0xc0) == 0x80) continue;
    if (seen++ == letters) return std::string(text.substr(0, last)) + "…";
    last = at;
  }
  return std::string(text);
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    switch (letter) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      default: result += letter;
    }
  }
  return result;
}

}  // namespace outspan::trace
