#include "launcher/message.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outspan::launcher {
namespace {

// A line is the mark, the node, a space, kMore or kLast, and a part of the body. The body is the kind, then
// each field after a space.
constexpr std::string_view kMark = "#outspan ";
constexpr char kMore = '+', kLast = '.', kEscape = '%';
/// With the longest node's name, a line stays within the 1024 bytes that Slurm forwards at once.
constexpr std::size_t kLongestPart = 700;

std::string body_of(const Message& message) {
  std::string body(1, static_cast<char>(message.kind));
  for (const auto& field : message.fields) {
    body += ' ';
    for (const char letter : field) {
      if (letter > ' ' && letter <= '~' && letter != kEscape && letter != kMark[0]) {
        body += letter;
      } else {
        fmt::format_to(std::back_inserter(body), "{}{:02x}", kEscape, static_cast<unsigned char>(letter));
      }
    }
  }
  return body;
}

std::optional<Message> message_of(std::string_view body) {
  if (body.empty() || (body.size() > 1 && body[1] != ' ')) return std::nullopt;
  Message message{static_cast<Message::Kind>(body[0])};
  for (std::size_t i = 1; i < body.size(); ++i) {
    if (body[i] == ' ') {
      message.fields.emplace_back();
    } else if (body[i] != kEscape) {
      message.fields.back() += body[i];
    } else {
      const auto digits = body.substr(i + 1, 2);
      unsigned char code = 0;
      if (std::from_chars(digits.begin(), digits.end(), code, 16).ptr - digits.begin() != 2)
        return std::nullopt;
      message.fields.back() += static_cast<char>(code);
      i += 2;
    }
  }
  return message;
}

[[noreturn]] void refuse_damaged() {
  throw WorkerError(
      "A message between the launcher and a node is damaged. Install one version on all machines.");
}

}  // namespace

const std::string& Message::field(std::size_t index) const {
  if (index >= fields.size()) refuse_damaged();
  return fields[index];
}

std::uint64_t Message::number(std::size_t index) const {
  const auto value = parse_count(field(index));
  if (!value) refuse_damaged();
  return *value;
}

std::string encode(std::string_view node, const Message& message) {
  const auto body = body_of(message);
  std::string lines;
  for (std::size_t start = 0; start < body.size(); start += kLongestPart) {
    lines += fmt::format("{}{} {}{}\n", kMark, node, start + kLongestPart < body.size() ? kMore : kLast,
                         body.substr(start, kLongestPart));
  }
  return lines;
}

std::optional<Decoder::Addressed> Decoder::take(std::string_view line) {
  const auto mark = line.rfind(kMark);
  if (mark == std::string_view::npos) return std::nullopt;
  line.remove_prefix(mark + kMark.size());
  const auto space = line.find(' ');
  if (space == std::string_view::npos || space + 1 == line.size()) return std::nullopt;
  std::string node(line.substr(0, space));
  unfinished_[node] += line.substr(space + 2);
  if (line[space + 1] == kMore) return std::nullopt;
  auto message = message_of(unfinished_.extract(node).mapped());
  if (!message) return std::nullopt;
  return Addressed{std::move(node), std::move(*message)};
}

}  // namespace outspan::launcher
