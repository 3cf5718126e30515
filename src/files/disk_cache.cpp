// An entry is a file named after the digest of its key. It holds a checksum of that name and the value, and
// then the value. It is renamed into place, and never synced: the checksum catches what a crash tears.
#include "files/disk_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sodium.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "base/error.hpp"
#include "base/launch.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kDefaultBytes = 256 << 20;
constexpr std::size_t kDigestLength = 2 * crypto_generichash_BYTES;
/// What an entry takes is counted in these.
constexpr std::uint64_t kDiskBlock = 4096;
/// It has a byte for each block of the entries, or more. So it is kept by appending, which needs no lock.
constexpr const char* kTally = ".outspan-tally";
constexpr std::string_view kSuffix = ".entry";
constexpr int kCarefully = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Of a regular file that only this user can have written.
std::optional<std::uint64_t> private_size(const FileDescriptor& file) {
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || !is_private(status)) return {};
  return status.st_size;
}

void make_folders(const fs::path& path) {
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno != ENOENT || !path.has_parent_path()) return;
  make_folders(path.parent_path());
  mkdir(path.c_str(), S_IRWXU);
}

/// Under sudo HOME may be another user's, who could not use the folders that root made there.
bool is_own_home(const std::string& home) {
  struct stat status{};
  return stat(home.c_str(), &status) == 0 && (geteuid() != 0 || status.st_uid == 0);
}

std::optional<fs::path> users_folder() {
  if (const auto given = environment_variable("OUTSPAN_CACHE_DIR")) return *given;
  if (const auto base = environment_variable("XDG_CACHE_HOME"); base && base->starts_with('/'))
    return fs::path(*base) / "outspan/kernels";
  if (const auto home = environment_variable("HOME"); home && is_own_home(*home))
    return fs::path(*home) / ".cache/outspan/kernels";
  return std::nullopt;
}

/// Writing beyond `ulimit -f` raises a signal that ends the process.
bool may_write(std::uint64_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes <= limit.rlim_cur;
}

bool write_all(const FileDescriptor& file, std::string_view text) {
  return write(file.get(), text.data(), text.size()) == static_cast<ssize_t>(text.size());
}

std::string name_for(const Fields& key) { return digest_of(packed(key)).append(kSuffix); }

std::string checksum(const std::string& name, std::string_view value) {
  return digest_of(name + digest_of(value));
}

/// Also true of an entry that is still being written, or whose writer was killed.
bool names_entry(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kDigestLength &&
         name.substr(kDigestLength).starts_with(kSuffix);
}

}  // namespace

std::string packed(const Fields& fields) {
  std::string text;
  for (const auto& field : fields) text.append(std::to_string(field.size())).append(":").append(field);
  return text;
}

Fields unpacked(std::string_view text) {
  Fields fields;
  while (!text.empty()) {
    const auto colon = text.find(':');
    const auto length = parse_count(text.substr(0, colon));
    if (colon == std::string_view::npos || !length || *length >= text.size() - colon) return {};
    fields.emplace_back(text.substr(colon + 1, *length));
    text.remove_prefix(colon + 1 + *length);
  }
  return fields;
}

std::string digest_of(std::string_view text) {
  [[maybe_unused]] static const int chose_fastest_code = sodium_init();
  std::array<unsigned char, crypto_generichash_BYTES> hash{};
  crypto_generichash(hash.data(), hash.size(), reinterpret_cast<const unsigned char*>(text.data()),
                     text.size(), nullptr, 0);
  std::array<char, kDigestLength + 1> digits{};
  return sodium_bin2hex(digits.data(), digits.size(), hash.data(), hash.size());
}

struct DiskCache::Entry {
  std::pair<std::int64_t, std::int64_t> last_use;
  std::string name;
  std::uint64_t bytes = 0;
};

DiskCache::DiskCache(fs::path folder, std::uint64_t most_bytes)
    : path_(std::move(folder)), most_bytes_(most_bytes) {
  make_folders(path_);
  // All that follows goes through the descriptor, so the folder that is checked is the one that is used.
  FileDescriptor opened(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (!opened || fstat(opened.get(), &status) != 0) {
    why_off_ = fmt::format("{} cannot be made or opened: {}. Name another folder in OUTSPAN_CACHE_DIR",
                           path_.string(), system_reason());
  } else if (!is_private(status)) {
    why_off_ = fmt::format(
        "another user can write in {}. Run `chmod go-w` on it, or name a folder of your own in "
        "OUTSPAN_CACHE_DIR",
        path_.string());
  } else {
    folder_ = std::move(opened);
  }
}

DiskCache DiskCache::of_user() {
  const auto size = environment_variable("OUTSPAN_CACHE_SIZE");
  const auto most_bytes = size ? parse_bytes(*size) : kDefaultBytes;
  if (!most_bytes) {
    throw ArgumentError(fmt::format(
        "OUTSPAN_CACHE_SIZE cannot be '{}'. Give a size such as 512MiB, or 0 for no cache.", *size));
  }
  if (*most_bytes == 0) return DiskCache("OUTSPAN_CACHE_SIZE is 0");
  const auto folder = users_folder();
  if (!folder) return DiskCache("this user has no home folder. Name a folder in OUTSPAN_CACHE_DIR");
  return {*folder, *most_bytes};
}

std::optional<Fields> DiskCache::find(const Fields& key) const {
  if (!is_on()) return std::nullopt;
  const auto name = name_for(key);
  const FileDescriptor file(openat(folder_.get(), name.c_str(), O_RDONLY | kCarefully));
  const auto size = private_size(file);
  if (!size || *size < kDigestLength || *size > most_bytes_) return std::nullopt;
  std::string contents(*size, '\0');
  if (read(file.get(), contents.data(), *size) != static_cast<ssize_t>(*size)) return std::nullopt;
  const auto value = std::string_view(contents).substr(kDigestLength);
  if (!contents.starts_with(checksum(name, value))) return std::nullopt;
  futimens(file.get(), nullptr);
  return unpacked(value);
}

void DiskCache::store(const Fields& key, const Fields& value) const {
  if (!is_on()) return;
  const auto name = name_for(key);
  auto contents = packed(value);
  contents.insert(0, checksum(name, contents));
  const auto bytes = round_up(contents.size(), kDiskBlock);
  const auto longest_tally = 4 * most_bytes_ / kDiskBlock;
  if (bytes > most_bytes_ / 2 || !may_write(std::max(bytes, longest_tally))) return;

  std::random_device random;
  const auto temporary = fmt::format("{}-{:08x}{:08x}", name, random(), random());
  const FileDescriptor file(
      openat(folder_.get(), temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | kCarefully, S_IRUSR | S_IWUSR));
  if (!file) return;
  if (write_all(file, contents) &&
      renameat(folder_.get(), temporary.c_str(), folder_.get(), name.c_str()) == 0)
    return account_for(bytes);
  unlinkat(folder_.get(), temporary.c_str(), 0);
}

void DiskCache::account_for(std::uint64_t bytes) const {
  const FileDescriptor tally(
      openat(folder_.get(), kTally, O_WRONLY | O_CREAT | O_APPEND | kCarefully, S_IRUSR | S_IWUSR));
  const auto add = [&](std::uint64_t more) { return write_all(tally, std::string(more / kDiskBlock, '.')); };
  const auto is_within_limit = [&] {
    return private_size(tally).value_or(most_bytes_) <= most_bytes_ / kDiskBlock;
  };
  const bool is_known = private_size(tally).value_or(0) > 0;
  if (is_known && add(bytes) && is_within_limit()) return;
  // In this order, an entry that another process adds meanwhile is counted once or twice, but never missed.
  const bool is_reset = ftruncate(tally.get(), 0) == 0;
  const auto left = evict();
  if (is_reset) add(left);
}

std::vector<DiskCache::Entry> DiskCache::entries() const {
  std::vector<Entry> found;
  std::error_code error;
  for (fs::directory_iterator file(path_, error), end; !error && file != end; file.increment(error)) {
    const std::string name = file->path().filename();
    struct stat status{};
    if (!names_entry(name) || fstatat(folder_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    found.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                     name,
                     round_up(static_cast<std::uint64_t>(status.st_size), kDiskBlock)});
  }
  return found;
}

/// Leaves a quarter free, so that the folder is seldom listed. Returns what the rest takes.
std::uint64_t DiskCache::evict() const {
  auto all = entries();
  std::ranges::sort(all, std::greater(), &Entry::last_use);
  std::uint64_t seen = 0, kept = 0;
  for (const auto& entry : all) {
    seen += entry.bytes;
    if (seen <= most_bytes_ - most_bytes_ / 4) {
      kept = seen;
    } else {
      unlinkat(folder_.get(), entry.name.c_str(), 0);
    }
  }
  return kept;
}

std::string DiskCache::describe() const {
  if (!is_on()) return "off, as " + why_off_;
  const auto all = entries();
  std::uint64_t bytes = 0;
  for (const auto& entry : all) bytes += entry.bytes;
  const bool is_writable = faccessat(folder_.get(), ".", W_OK, AT_EACCESS) == 0;
  return fmt::format("{} of {} in {} entr{} ({}{})", format_bytes(bytes), format_bytes(most_bytes_),
                     all.size(), all.size() == 1 ? "y" : "ies", path_.string(),
                     is_writable ? "" : ", read-only");
}

}  // namespace outspan
