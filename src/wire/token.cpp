#include "wire/token.hpp"

#include <fmt/format.h>
#include <sodium.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "files/atomic_file.hpp"
#include "files/input_file.hpp"

namespace outspan::wire {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kLongestToken = 1 << 20;

/// Several processes may race to do this; the first one's token stays.
void create(const fs::path& file) {
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  std::string text;
  for (const auto byte : random_key()) text += fmt::format("{:02x}", byte);
  text += '\n';
  AtomicFile output(file, 0600);
  output.write(std::as_bytes(std::span(text)));
  output.commit_if_absent();
}

}  // namespace

fs::path Token::default_file() {
  if (const auto folder = environment_variable("XDG_CONFIG_HOME")) return fs::path(*folder) / "outspan/token";
  if (const auto home = environment_variable("HOME")) return fs::path(*home) / ".config/outspan/token";
  throw ArgumentError("There is no folder for the token, as HOME is not set. Set it, or give token_file.");
}

Token Token::read(const std::optional<fs::path>& file) {
  start_sodium();
  Token token{.file = file ? *file : default_file()};
  std::error_code ignored;
  if (!file && !fs::exists(token.file, ignored)) create(token.file);
  const InputFile input(token.file);
  if ((fs::status(token.file, ignored).permissions() & (fs::perms::group_all | fs::perms::others_all)) !=
      fs::perms::none) {
    throw ArgumentError(fmt::format("Other users have access to the token file {0}. Run: chmod 600 {0}",
                                    token.file.string()));
  }
  std::string text(std::min(input.size(), kLongestToken), '\0');
  input.read(0, std::as_writable_bytes(std::span(text)));
  const auto secret = trimmed(text);
  if (secret.empty()) {
    throw ArgumentError(
        fmt::format("The token file {} is empty. Put a long random text in it.", token.file.string()));
  }
  crypto_generichash(token.digest.data(), token.digest.size(),
                     reinterpret_cast<const std::uint8_t*>(secret.data()), secret.size(), nullptr, 0);
  return token;
}

}  // namespace outspan::wire
