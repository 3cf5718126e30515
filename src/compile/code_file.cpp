#include "compile/code_file.hpp"

#include <elf.h>
#include <fmt/format.h>

#include <cstring>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "files/input_file.hpp"

namespace outspan {
namespace {

constexpr std::uint64_t kLargestFile = 1 << 30;

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version, header_bytes;
  std::uint64_t bytes;
};

bool holds(std::string_view file, std::uint64_t offset, std::uint64_t bytes) {
  return offset <= file.size() && bytes <= file.size() - offset;
}

template <class Record>
std::optional<Record> record_at(std::string_view file, std::uint64_t offset) {
  if (!holds(file, offset, sizeof(Record))) return std::nullopt;
  Record record;
  std::memcpy(&record, file.data() + offset, sizeof record);
  return record;
}

bool is_whole_cubin(std::string_view file) {
  const auto header = record_at<Elf64_Ehdr>(file, 0);
  if (!header || !holds(file, header->e_phoff, std::uint64_t{header->e_phnum} * header->e_phentsize))
    return false;
  return holds(file, header->e_shoff, std::uint64_t{header->e_shnum} * header->e_shentsize);
}

bool is_whole_fatbin(std::string_view file) {
  const auto header = record_at<FatbinHeader>(file, 0);
  return header && holds(file, header->header_bytes, header->bytes);
}

}  // namespace

CodeFile read_code_file(const std::filesystem::path& path) {
  const auto refuse = [&](std::string_view problem, std::string_view cure) {
    return ArgumentError(fmt::format("{} {}. {}.", path.string(), problem, cure));
  };
  constexpr std::string_view kCure = "Make one with nvcc's -ptx, -cubin or -fatbin";
  const InputFile file(path);
  if (file.size() > kLargestFile)
    throw refuse("is larger than any file of code: " + format_bytes(file.size()), kCure);
  std::string contents(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(contents)));

  const bool is_elf = contents.starts_with(ELFMAG);
  if (is_elf || contents.starts_with("\x50\xed\x55\xba")) {
    if (const auto header = record_at<Elf64_Ehdr>(contents, 0);
        is_elf && header && header->e_machine != EM_CUDA)
      throw refuse("is a program or an object for a CPU, not a cubin", kCure);
    if (!(is_elf ? is_whole_cubin(contents) : is_whole_fatbin(contents)))
      throw refuse("is truncated", "Make it again");
    return {std::move(contents), true};
  }
  contents = without_byte_order_mark(std::move(contents));
  contents.erase(contents.find_last_not_of('\0') + 1);  // NVRTC counts the NUL that ends its PTX.
  if (contents.find(".version") != std::string::npos && contents.find(".target") != std::string::npos)
    return {std::move(contents)};
  if (contents.find("__global__") != std::string::npos)
    throw refuse("is CUDA source", "Pass its text to buildkernel");
  throw refuse("is not PTX, a cubin or a fatbin", kCure);
}

}  // namespace outspan
