#include "driver/assembler.hpp"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "base/posix.hpp"
#include "ptx/module.hpp"

using namespace outspan;

namespace stand_in {
namespace {

template <class T>
T read_at(const char* start, std::uint64_t offset) {
  T value;
  std::memcpy(&value, start + offset, sizeof value);
  return value;
}

ptx::Version newest_version() {
  const auto minor = static_cast<unsigned>(machine().version % 1000 / 10);
  if (machine().version >= 13000) return {9, minor};
  return {8, minor <= 5 ? minor : minor == 6 ? 5 : minor == 9 ? 8 : minor - 1};
}

Assembly from_cubin(const char* image) {
  const auto header = read_at<Elf64_Ehdr>(image, 0);
  const auto architecture =
      (header.e_ident[EI_ABIVERSION] >= 8 ? header.e_flags >> 8 : header.e_flags) & 0xff;
  if (architecture / 10 != machine().architecture / 10 || architecture > machine().architecture)
    return {CUDA_ERROR_NO_BINARY_FOR_GPU};
  const auto section = [&](unsigned index) {
    return read_at<Elf64_Shdr>(image, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  for (unsigned i = 0; i < header.e_shnum; ++i) {
    if (!std::string_view(image + section(header.e_shstrndx).sh_offset + section(i).sh_name)
             .starts_with(".nv_debug_ptx_txt"))
      continue;
    std::string text(image + section(i).sh_offset, section(i).sh_size);
    std::ranges::replace(text, '\0', '\n');
    return {.ptx = std::move(text), .registers = 32};
  }
  violation("a cubin holds no PTX");
}

/// The assembler's own words, which start with "ok" if it succeeded.
std::string run_ptxas(const std::string& program, const std::string& text, unsigned architecture) {
  const FileDescriptor input(memfd_create("ptx", MFD_CLOEXEC));
  const auto path = fmt::format("/proc/{}/fd/{}", getpid(), input.get());
  std::ofstream(path) << text;
  const auto command = fmt::format("'{}' -v -arch=sm_{} -o /dev/null {} 2>&1", program, architecture, path);
  auto* pipe = popen(command.c_str(), "re");  // NOLINT(cert-env33-c)
  std::string output;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) output += static_cast<char>(letter);
  return (pclose(pipe) == 0 ? "ok " : "") + output;
}

std::string verdict_on(const std::string& text, unsigned architecture) {
  const auto program = environment_variable("STAND_IN_PTXAS"), cache = environment_variable("STAND_IN_CACHE");
  if (!program) violation("STAND_IN_PTXAS is not set");
  if (!cache) return run_ptxas(*program, text, architecture);
  const auto file = fmt::format("{}/{:x}-{}-{}", *cache, std::hash<std::string>()(*program + text),
                                text.size(), architecture);
  if (std::ostringstream known; known << std::ifstream(file).rdbuf()) return known.str();
  auto verdict = run_ptxas(*program, text, architecture);
  if (const auto draft = fmt::format("{}.{}", file, gettid());
      verdict.starts_with("ok ") && std::ofstream(draft) << verdict << std::flush)
    std::filesystem::rename(draft, file);
  return verdict;
}

Assembly from_ptx(std::string text) {
  ptx::Module module;
  try {
    module = ptx::parse(text);
  } catch (const Error& error) {
    return {CUDA_ERROR_INVALID_PTX, error.what()};
  }
  if (module.version > newest_version()) return {CUDA_ERROR_UNSUPPORTED_PTX_VERSION};
  Assembly assembly{.ptx = std::move(text)};
  for (const auto architecture : std::set{75U, 90U, machine().architecture}) {
    if (architecture < module.architecture && architecture != machine().architecture) continue;
    const auto verdict = verdict_on(assembly.ptx, architecture);
    if (!verdict.starts_with("ok ")) return {CUDA_ERROR_INVALID_PTX, verdict};
    log(fmt::format("assemble architecture={}", architecture));
    constexpr std::string_view kUsed = "Used ";
    for (auto at = verdict.find(kUsed); at != std::string::npos && architecture == machine().architecture;
         at = verdict.find(kUsed, at + 1))
      assembly.registers =
          std::max(assembly.registers, static_cast<unsigned>(std::stoi(verdict.substr(at + kUsed.size()))));
  }
  return assembly;
}

/// Machine code that suits the GPU comes before PTX.
Assembly from_fatbin(const char* image) {
  constexpr std::uint16_t kPtx = 1;
  Assembly best{CUDA_ERROR_NO_BINARY_FOR_GPU};
  const auto* entry = image + read_at<std::uint16_t>(image, 6);
  for (const auto* end = entry + read_at<std::uint64_t>(image, 8); entry < end;) {
    const auto* payload = entry + read_at<std::uint32_t>(entry, 4);
    const auto bytes = read_at<std::uint64_t>(entry, 8);
    if (read_at<std::uint16_t>(entry, 0) == kPtx) {
      best = from_ptx({payload, strnlen(payload, bytes)});
    } else if (auto code = from_cubin(payload); code.status == CUDA_SUCCESS) {
      return code;
    }
    entry = payload + bytes;
  }
  return best;
}

}  // namespace

Assembly assemble(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  if (std::string_view(bytes).starts_with(ELFMAG)) return from_cubin(bytes);
  return std::string_view(bytes).starts_with("\x50\xed\x55\xba") ? from_fatbin(bytes) : from_ptx(bytes);
}

}  // namespace stand_in
