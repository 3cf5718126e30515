#pragma once
#include <array>
#include <cstdint>
#include <string_view>

/// What the writer and the reader of a trace agree on.
namespace outspan::trace {

/// The name of a trace's first event, whose argument "format" is `kFormat`.
inline constexpr std::string_view kMarker = "outspan";
inline constexpr std::uint64_t kFormat = 1;

/// The category of a span, for each `Resource`.
inline constexpr std::array<std::string_view, 4> kCategories{"device", "link", "disk", "host"};

/// Follows the last event.
inline constexpr std::string_view kClosing = "\n]}\n";

}  // namespace outspan::trace
