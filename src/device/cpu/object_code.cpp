#include "device/cpu/object_code.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "device/cpu/processor.hpp"
#include "files/disk_cache.hpp"
#include "files/identity.hpp"

namespace outspan::cpu {
namespace {

constexpr std::string_view kProgram = "program";

const LoadedCode& plugin() {
  static const auto code = LoadedCode::at(reinterpret_cast<const void*>(&plugin)).value_or(LoadedCode{});
  return code;
}

/// Any struct of numbers. Only the build that wrote it reads it, so its layout does not matter.
template <class Plain>
std::string bytes_of(Plain value) {
  static_assert(std::is_trivially_copyable_v<Plain>, "It is kept on disk as its bytes.");
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&value);  // Rubbish there would only cause a miss.
#endif
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string llvm_identity() {
  const auto llvm = LoadedCode::at(reinterpret_cast<const void*>(&LLVMGetVersion)).value_or(LoadedCode{});
  return llvm.build_id.empty() ? stamp_of(llvm.file).value_or("") : llvm.build_id;
}

/// Taken as the plug-in is loaded, before an upgrade can replace the file.
const std::string kLlvm = llvm_identity();  // NOLINT(bugprone-throwing-static-initialization)

Fields key_for(const ptx::Image& image, const std::string& variant, const Specialisation& specialisation) {
  // A structured binding, so that a new member does not compile until it is considered. Those that are left
  // out serve messages and GPUs.
  const auto& [name, entry, text, is_binary, is_pointer, labels, slots, variables, prints] = image;
  return {"machine code",
          plugin().build_id,
          kLlvm,
          processor().name,
          processor().features,
          text,
          entry,
          std::string(is_pointer.begin(), is_pointer.end()),
          packed(variables),
          variant,
          bytes_of(specialisation)};
}

/// Where every process finds each import: in its Program, or at an offset in the plug-in.
std::optional<Fields> places_of(const std::vector<const void*>& imports, const ptx::Program& program) {
  Fields places;
  for (const void* import : imports) {
    if (import == &program) {
      places.emplace_back(kProgram);
    } else if (const auto home = LoadedCode::at(import); home && home->base == plugin().base) {
      places.push_back(std::to_string(reinterpret_cast<std::uintptr_t>(import) - home->base));
    } else {
      return std::nullopt;
    }
  }
  return places;
}

const void* import_at(const std::string& place, const ptx::Program& program) {
  if (place == kProgram) return &program;
  return reinterpret_cast<const void*>(plugin().base + parse_count(place).value());  // NOLINT(*-int-to-ptr)
}

}  // namespace

ObjectCode through_cache(const ptx::Image& image, const std::string& variant, const ptx::Program& program,
                         const Specialisation& specialisation, const std::function<ObjectCode()>& compile) {
  const auto cache = DiskCache::of_user();
  if (!cache.is_on() || plugin().build_id.empty() || kLlvm.empty()) return compile();
  const auto key = key_for(image, variant, specialisation);
  if (const auto entry = cache.find(key)) {
    ObjectCode code{entry->at(0)};
    for (const auto& place : unpacked(entry->at(1))) code.imports.push_back(import_at(place, program));
    std::memcpy(&code.schedule, entry->at(2).data(), sizeof code.schedule);
    return code;
  }
  auto code = compile();
  if (const auto places = places_of(code.imports, program))
    cache.store(key, {code.file, packed(*places), bytes_of(code.schedule)});
  return code;
}

}  // namespace outspan::cpu
