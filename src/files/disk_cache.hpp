#pragma once
#include <span>
#include <string_view>

#include "base/posix.hpp"

namespace outspan {

using Fields = std::vector<std::string>;

/// Several texts as one. Different lists give different texts.
std::string packed(const Fields& fields);
/// The inverse. Other text gives nothing.
Fields unpacked(std::string_view text);

/// A cryptographic hash, in hexadecimal.
std::string digest_of(std::string_view text);

/// Results that processes keep for one another, each under a key that holds all that the result depends on.
///
/// Any number of processes may use a folder at once, and be killed at any time. Whatever goes wrong with the
/// disk only makes an entry absent. Entries hold code, so a folder that another user can write is not used.
class DiskCache {
public:
  /// When the entries take more than `most_bytes`, those that were used least recently go.
  DiskCache(std::filesystem::path folder, std::uint64_t most_bytes);
  /// The one that OUTSPAN_CACHE_DIR and OUTSPAN_CACHE_SIZE describe. Throws ArgumentError if the size is
  /// none.
  static DiskCache of_user();

  bool is_on() const { return static_cast<bool>(folder_); }
  std::optional<Fields> find(const Fields& key) const;
  void store(const Fields& key, const Fields& value) const;

  /// Where it is and how full, or why it is off.
  std::string describe() const;

private:
  struct Entry;
  explicit DiskCache(std::string why_off) : why_off_(std::move(why_off)) {}
  std::vector<Entry> entries() const;
  void account_for(std::uint64_t bytes) const;
  std::uint64_t evict() const;

  std::filesystem::path path_;
  std::uint64_t most_bytes_ = 0;
  FileDescriptor folder_;
  std::string why_off_;
};

}  // namespace outspan
