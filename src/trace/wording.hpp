#pragma once
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

/// How a report writes its numbers and names.
namespace outspan::trace {

/// "1.25 s", "340 µs".
std::string format_time(std::chrono::nanoseconds time);
/// "1,234,567".
std::string format_count(std::uint64_t count);
/// From 0 to 1, and 0 of an empty whole.
double share_of(std::chrono::nanoseconds part, std::chrono::nanoseconds whole);
/// "87%", "<1%".
std::string format_share(std::chrono::nanoseconds part, std::chrono::nanoseconds whole);
/// At most `letters` letters of UTF-8, the last being an ellipsis if some were dropped.
std::string shortened(std::string_view text, std::size_t letters);
/// Safe as the text or a quoted attribute of an HTML or SVG element.
std::string escaped(std::string_view text);

}  // namespace outspan::trace
