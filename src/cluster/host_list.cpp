#include "cluster/host_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outspan::cluster {
namespace {

constexpr std::size_t kLongestName = 255, kMostDigits = 18, kLongestQuotation = 60;
constexpr std::string_view kSeparators = ", \t\r\n";

/// Both ends are included.
struct Range {
  std::uint64_t low = 0, high = 0;
  std::size_t width = 0;
};

/// Some text, and the brackets after it, if there are any.
struct Part {
  std::string_view text;
  std::vector<Range> ranges;
};

using Pattern = std::vector<Part>;

std::string quoted(std::string_view text) {
  std::string shown(text.substr(0, kLongestQuotation));
  std::ranges::replace_if(shown, [](unsigned char letter) { return std::isprint(letter) == 0; }, '?');
  return fmt::format("'{}{}'", shown, text.size() > shown.size() ? "..." : "");
}

/// Beside a host's own letters, those of a user's name for ssh and of an IPv6 address.
bool is_of_a_name(unsigned char letter) {
  return std::isalnum(letter) != 0 ||
         std::string_view("-_.@:").find(static_cast<char>(letter)) != std::string_view::npos;
}

class Reader {
public:
  explicit Reader(std::string_view list) : list_(list), rest_(list) {}

  std::vector<Pattern> patterns() {
    std::vector<Pattern> all;
    while (!rest_.empty()) {
      if (is_at_separator()) {
        rest_.remove_prefix(1);
      } else {
        all.push_back(pattern());
      }
    }
    if (all.empty()) refuse("it names no host");
    return all;
  }

private:
  bool is_at_separator() const {
    return rest_.empty() || kSeparators.find(rest_[0]) != std::string_view::npos;
  }

  bool take(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take_while(bool (*accepts)(unsigned char)) {
    const auto taken = rest_.substr(0, std::ranges::find_if_not(rest_, accepts) - rest_.begin());
    rest_.remove_prefix(taken.size());
    return taken;
  }

  Pattern pattern() {
    if (rest_.starts_with('-')) refuse("a name starts with '-'");
    Pattern parts;
    std::uint64_t hosts = 1;
    std::size_t longest = 0, colons = 0;
    while (!is_at_separator()) {
      auto& part = parts.emplace_back(Part{take_while(is_of_a_name)});
      longest += part.text.size();
      colons += std::ranges::count(part.text, ':');
      if (take('[')) {
        std::uint64_t numbers = 0;
        std::size_t widest = 0;
        do {
          const auto& [low, high, width] = part.ranges.emplace_back(range());
          numbers = within_limit(numbers + (high - low + 1));
          widest = std::max({widest, width, std::to_string(high).size()});
        } while (take(','));
        if (!take(']')) refuse(rest_.empty() ? "a '[' is not closed" : misplaced());
        hosts = within_limit(hosts * numbers);
        longest += widest;
      } else if (!is_at_separator()) {
        refuse(misplaced());
      }
      if (longest > kLongestName) refuse(fmt::format("a name has more than {} letters", kLongestName));
    }
    if (colons == 1) refuse("a host has a port");
    hosts_ = within_limit(hosts_ + hosts);
    return parts;
  }

  Range range() {
    const auto first = digits(), last = take('-') ? digits() : first;
    const Range range{*parse_count(first), *parse_count(last), first.size()};
    if (range.high < range.low) refuse(fmt::format("the range {}-{} runs backwards", first, last));
    return range;
  }

  std::string_view digits() {
    const auto text = take_while([](unsigned char letter) { return std::isdigit(letter) != 0; });
    if (text.empty()) refuse(rest_.empty() ? "a '[' is not closed" : misplaced());
    if (text.size() > kMostDigits) refuse(fmt::format("a number has more than {} digits", kMostDigits));
    return text;
  }

  std::uint64_t within_limit(std::uint64_t hosts) const {
    if (hosts <= kMostHosts) return hosts;
    throw ArgumentError(fmt::format("The host list {} names more than {} hosts. Check its ranges.",
                                    quoted(list_), kMostHosts));
  }

  std::string misplaced() const {
    return fmt::format("{} cannot stand at position {}", quoted(rest_.substr(0, 1)),
                       list_.size() - rest_.size() + 1);
  }

  [[noreturn]] void refuse(std::string_view flaw) const {
    throw ArgumentError(fmt::format("{} is not a host list: {}. Write one such as login,gnode[01-04,07].",
                                    quoted(list_), flaw));
  }

  std::string_view list_, rest_;
  std::uint64_t hosts_ = 0;
};

std::vector<std::string> expand(const Pattern& pattern) {
  std::vector<std::string> names{""};
  for (const auto& part : pattern) {
    std::vector<std::string> longer;
    for (const auto& name : names) {
      if (part.ranges.empty()) longer.push_back(name + std::string(part.text));
      for (const auto& [low, high, width] : part.ranges) {
        for (auto number = low; number <= high; ++number)
          longer.push_back(fmt::format("{}{}{:0{}}", name, part.text, number, width));
      }
    }
    names = std::move(longer);
  }
  return names;
}

}  // namespace

std::vector<std::string> expand_host_list(std::string_view list) {
  std::vector<std::string> hosts;
  for (const auto& pattern : Reader(list).patterns())
    std::ranges::move(expand(pattern), std::back_inserter(hosts));
  return hosts;
}

}  // namespace outspan::cluster
