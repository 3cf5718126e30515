#pragma once
#include <functional>
#include <span>

#include "ptx/format.hpp"

namespace outspan::device {

/// Gives up to `most_bytes` of the string that the argument at `offset` points to, which is no literal and
/// not null. Nothing if it cannot be read.
using StringReader = std::function<std::optional<std::string>(std::uint32_t offset, std::uint64_t pointer,
                                                              std::uint32_t most_bytes)>;

/// The text of one call of printf, the same for every device. `format` is `text`, parsed. A conversion that
/// is malformed or lacks its argument is printed as it stands.
std::string formatted(const ptx::Program& program, std::string_view text, const ptx::PrintFormat& format,
                      std::span<const char> arguments, const StringReader& read_string);

}  // namespace outspan::device
