#pragma once
#include <array>
#include <cstdint>
#include <string>

#include "base/posix.hpp"

namespace outspan::launcher {

/// A token file that lies in memory and has no name, so it is gone with this process however that ends.
class TokenFile {
public:
  /// Throws WorkerError.
  explicit TokenFile(std::string_view token);
  /// By which this user's other processes on this machine can read it.
  std::string path() const;

private:
  FileDescriptor file_;
};

std::string random_token();

/// Lets a node receive the token over a stream that others may read, as Slurm's and MPI's are.
class Keyholder {
public:
  Keyholder();
  /// As hexadecimal text, like what is sealed.
  std::string public_key() const;
  /// Throws WorkerError unless it was sealed for this key.
  std::string unseal(std::string_view sealed) const;

private:
  std::array<std::uint8_t, 32> public_{}, secret_{};
};

/// Throws WorkerError if that is no key.
std::string seal(std::string_view token, std::string_view public_key);

}  // namespace outspan::launcher
