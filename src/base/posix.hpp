#pragma once
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace outspan {

/// Owns a file descriptor; -1 is none.
class FileDescriptor {
public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

private:
  int number_;
};

/// Both return false, with errno set, unless all bytes have moved. At the end of a file that is ENODATA.
bool read_fully(int descriptor, std::uint64_t offset, std::span<std::byte> into);
bool write_fully(int descriptor, std::uint64_t offset, std::span<const std::byte> bytes);

/// Wakes a thread that polls `descriptor()`.
class Doorbell {
public:
  Doorbell();
  void ring() const;
  void reset() const;
  int descriptor() const { return event_.get(); }

private:
  FileDescriptor event_;
};

/// A library opened at run time. It is never closed: its threads and exit handlers may outlive any user.
class SharedLibrary {
public:
  /// Opens the first candidate that loads; throws std::runtime_error with the loader's reasons.
  explicit SharedLibrary(const std::vector<std::string>& candidates);

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }
  bool has(const char* name) const;
  std::filesystem::path path() const;

private:
  void* symbol(const char* name) const;
  void* handle_ = nullptr;
};

/// Declares a member that points to the function `name` of the enclosing class's `library`. A name that its
/// header redefines, as cuda.h does with versions, stands for what it is defined as.
#define OUTSPAN_IMPORT(name) OUTSPAN_IMPORT_SYMBOL(name)
#define OUTSPAN_IMPORT_SYMBOL(name) \
  decltype(&::name) name = library.function<decltype(::name)>(#name)  // NOLINT(bugprone-macro-parentheses)
/// The same, but null if the library is too old to have it.
#define OUTSPAN_IMPORT_IF_PRESENT(name) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
  decltype(&::name) name = library.has(#name) ? library.function<decltype(::name)>(#name) : nullptr

/// Writes a line to stderr, unless this process has written it before.
void warn_once(const std::string& message);

/// The text for the current errno.
std::string system_reason();

/// Unset and empty are the same.
std::optional<std::string> environment_variable(const std::string& name);

/// The folder that holds Outspan's `bin` and `lib`, found from the file that this code was loaded from.
std::filesystem::path installation_root();

/// The cores that this process may use, by affinity and cgroup quota.
unsigned usable_cores();

/// The memory that this process may use, by the machine's size and the cgroup limit.
std::uint64_t usable_memory();
/// What arrays may take of it in so many processes together, unless the user says otherwise. `pool_bytes` of
/// it are spoken for.
std::uint64_t default_host_bytes(std::uint64_t processes, std::uint64_t pool_bytes);

/// Whether this process may read, or else also write, all of these bytes.
bool is_mapped(std::uint64_t address, std::uint64_t bytes, bool writable);

std::vector<int> open_descriptors();

}  // namespace outspan
