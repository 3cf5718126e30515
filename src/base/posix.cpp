#include "base/posix.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <set>
#include <system_error>

#include "base/error.hpp"
#include "base/host_budget.hpp"
#include "base/text.hpp"

namespace outspan {
namespace {

/// This process's cgroups and their ancestors, each of which may set a limit. In version 1 each controller
/// has its own.
std::vector<std::filesystem::path> cgroup_folders(const std::string& controller) {
  const std::filesystem::path root = "/sys/fs/cgroup";
  std::vector<std::filesystem::path> folders;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const auto first = line.find(':'), second = line.find(":/");
    if (second == std::string::npos) continue;
    const auto names = line.substr(first + 1, second - first - 1);
    if (!names.empty() && std::ranges::count(split_list(names), controller) == 0) continue;
    folders.push_back(root / names);
    for (const auto& part : std::filesystem::path(line.substr(second + 2)))
      folders.push_back(folders.back() / part);
  }
  return folders;
}

template <class Byte, class Call>
bool move_fully(Call call, int descriptor, std::uint64_t offset, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    const auto count = call(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count == 0) errno = ENODATA;
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    offset += static_cast<std::uint64_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace

bool read_fully(int descriptor, std::uint64_t offset, std::span<std::byte> into) {
  return move_fully(pread, descriptor, offset, into);
}

bool write_fully(int descriptor, std::uint64_t offset, std::span<const std::byte> bytes) {
  return move_fully(pwrite, descriptor, offset, bytes);
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) ::close(number_);
}

Doorbell::Doorbell() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!event_) throw CapacityError("Cannot open a descriptor: " + system_reason() + ". Raise `ulimit -n`.");
}

void Doorbell::ring() const { eventfd_write(event_.get(), 1); }

void Doorbell::reset() const {
  eventfd_t rings = 0;
  eventfd_read(event_.get(), &rings);
}

SharedLibrary::SharedLibrary(const std::vector<std::string>& candidates) {
  std::vector<std::string> reasons;
  for (const auto& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    reasons.emplace_back(dlerror());
  }
  throw std::runtime_error(joined(reasons, "; "));
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) throw std::runtime_error(path().string() + " has no function " + name);
  return address;
}

bool SharedLibrary::has(const char* name) const { return dlsym(handle_, name) != nullptr; }

std::filesystem::path SharedLibrary::path() const {
  link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return map->l_name;
}

void warn_once(const std::string& message) {
  static std::mutex mutex;
  static std::set<std::string> written;
  const std::scoped_lock lock(mutex);
  if (written.insert(message).second)
    static_cast<void>(std::fprintf(stderr, "outspan: %s\n", message.c_str()));
}

std::string system_reason() { return std::generic_category().message(errno); }

std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::filesystem::path installation_root() {
  // The loader's own record may be a relative path, which a later chdir would break.
  const auto here = reinterpret_cast<std::uintptr_t>(&installation_root);
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    std::size_t dash = 0;
    if (std::stoull(line, &dash, 16) <= here && here < std::stoull(line.substr(dash + 1), nullptr, 16)) {
      return std::filesystem::path(line.substr(line.find('/'))).parent_path().parent_path();
    }
  }
  throw WorkerError("Outspan cannot find its own files because /proc is not mounted. Mount it.");
}

unsigned usable_cores() {
  cpu_set_t allowed;
  auto cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                   : sysconf(_SC_NPROCESSORS_ONLN);
  for (const auto& folder : cgroup_folders("cpu")) {
    long quota = 0, period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<unsigned>(std::max(cores, 1L));
}

bool is_mapped(std::uint64_t address, std::uint64_t bytes, bool writable) {
  std::ifstream maps("/proc/self/maps");
  std::uint64_t begin = 0, end = 0;
  char dash = 0;
  for (std::string rights;
       bytes > 0 && maps >> std::hex >> begin >> dash >> end && std::getline(maps, rights);) {
    if (address < begin || address >= end || !rights.starts_with(writable ? " rw" : " r")) continue;
    bytes -= std::min(bytes, end - address);
    address = end;
  }
  return bytes == 0;
}

std::vector<int> open_descriptors() {
  std::vector<int> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    descriptors.push_back(std::stoi(entry.path().filename()));
  return descriptors;
}

std::uint64_t usable_memory() {
  auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const auto& folder : cgroup_folders("memory")) {
    for (const auto* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (std::uint64_t limit = 0; std::ifstream(folder / name) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

std::uint64_t default_host_bytes(std::uint64_t processes, std::uint64_t pool_bytes) {
  return host_budget(usable_memory(), processes, pool_bytes);
}

}  // namespace outspan
