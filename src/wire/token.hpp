#pragma once
#include "wire/channel.hpp"

namespace outspan::wire {

/// A cluster's shared secret.
struct Token {
  Key digest{};
  std::filesystem::path file;

  /// Without a file, reads the user's own, and makes it on first use. Throws ArgumentError.
  static Token read(const std::optional<std::filesystem::path>& file);
  static std::filesystem::path default_file();
};

}  // namespace outspan::wire
