#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace outspan {

std::string_view trimmed(std::string_view text);
/// Drops the mark with which Windows starts a file of UTF-8.
std::string without_byte_order_mark(std::string text);
/// A text file as any editor saves it: without that mark, not in UTF-16, and with "\n" ending its lines.
std::string with_plain_lines(std::string text);
/// At each "\n".
std::vector<std::string> split_lines(std::string_view text);
std::string lowercase(std::string_view text);
std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// In C++, angle brackets nest. In Python they do not, and quotes hide all that is between them.
enum class Syntax : std::uint8_t { Cpp, Python };

/// Splits at the commas that are outside all brackets, and trims each part. Blank text has no parts.
std::vector<std::string> split_list(std::string_view text, Syntax syntax = Syntax::Cpp);

/// Reads decimal digits and nothing else.
std::optional<std::uint64_t> parse_count(std::string_view text);

/// Reads a finite number in C's notation and nothing else, whatever the locale.
std::optional<double> parse_real(std::string_view text);

/// Reads "4096", "512MiB", "8G" or "1.5 gb". Every unit is a power of 1024.
std::optional<std::uint64_t> parse_bytes(std::string_view text);

/// In quotes, and escaped.
std::string json_string(std::string_view text);

/// "1.5 MiB", "12 bytes".
std::string format_bytes(std::uint64_t bytes);

}  // namespace outspan
