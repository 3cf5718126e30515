#include "files/identity.hpp"

#include <fmt/format.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "base/launch.hpp"

namespace outspan {
namespace {

using Segment = ElfW(Phdr);

std::string build_id_in(const dl_phdr_info& code, const Segment& notes) {
  const auto* start = reinterpret_cast<const char*>(code.dlpi_addr + notes.p_vaddr);  // NOLINT(*-int-to-ptr)
  const auto alignment = std::max<std::uint64_t>(notes.p_align, 4);
  ElfW(Nhdr) note{};
  for (std::uint64_t at = 0; at + sizeof note <= notes.p_memsz;) {
    std::memcpy(&note, start + at, sizeof note);
    const auto contents = round_up(at + sizeof note + note.n_namesz, alignment);
    if (note.n_type == NT_GNU_BUILD_ID && std::strcmp(start + at + sizeof note, ELF_NOTE_GNU) == 0)
      return {start + contents, note.n_descsz};
    at = round_up(contents + note.n_descsz, alignment);
  }
  return {};
}

}  // namespace

std::optional<std::string> stamp_of(const std::filesystem::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return stamp_of(status);
}

std::string stamp_of(const struct stat& status) {
  // The device's number differs among the machines that share a home folder, and ctime moves whenever conda
  // links the file into another environment.
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

std::optional<LoadedCode> LoadedCode::at(const void* address) {
  struct Search {
    std::uintptr_t address = 0;
    std::optional<LoadedCode> found;
  } search{reinterpret_cast<std::uintptr_t>(address)};
  const auto examine = [](dl_phdr_info* code, std::size_t, void* state) {
    auto& [wanted, found] = *static_cast<Search*>(state);
    const std::span segments(code->dlpi_phdr, code->dlpi_phnum);
    const auto holds_it = [offset = wanted - code->dlpi_addr](const Segment& segment) {
      return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds_it)) return 0;
    found = {code->dlpi_addr, code->dlpi_name};
    for (const auto& segment : segments) {
      if (segment.p_type == PT_NOTE) found->build_id += build_id_in(*code, segment);
    }
    return 1;
  };
  dl_iterate_phdr(examine, &search);
  return search.found;
}

}  // namespace outspan
