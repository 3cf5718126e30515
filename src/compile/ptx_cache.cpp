#include "compile/ptx_cache.hpp"

#include "compile/includes.hpp"
#include "files/identity.hpp"

namespace outspan {
namespace {

std::optional<Fields> key_for(const Source& source, const Fields& expressions, const Compiler& compiler) {
  static const auto own = LoadedCode::at(reinterpret_cast<const void*>(&key_for)).value_or(LoadedCode{});
  if (own.build_id.empty() || compiler.stamp.empty() || environment_variable("NVRTC_APPEND_FLAGS")) return {};
  // A structured binding, so that forgetting a new member does not compile. NVRTC is not told the last.
  const auto& [text, options, headers, architecture, level, shares_variables] = source;
  Fields key{"ptx",
             own.build_id,
             compiler.stamp,
             packed(compiler.headers),
             environment_variable("NV_NVVM_VERSION").value_or(""),
             text,
             packed(options),
             packed(expressions),
             std::to_string(architecture),
             std::to_string(static_cast<int>(level))};
  for (const auto& [name, contents] : headers) key.insert(key.end(), {name, contents});
  return key;
}

}  // namespace

Compilation through_cache(const Source& source, const std::vector<std::string>& expressions,
                          const Compiler& compiler, const std::function<Compilation()>& compile) {
  const auto cache = DiskCache::of_user();
  const auto key = cache.is_on() ? key_for(source, expressions, compiler) : std::nullopt;
  if (!key) return compile();
  if (const auto entry = cache.find(*key); entry && Includes(unpacked(entry->at(0))).are_unchanged()) {
    const auto& ptx = entry->at(1);
    return {ptx.empty() ? std::nullopt : std::optional(ptx), entry->at(2), unpacked(entry->at(3))};
  }

  // The files are looked at before and after, as one may be saved while NVRTC runs.
  const auto includes = Includes::of(source, expressions, compiler.headers);
  auto result = compile();
  const auto& [ptx, log, symbols, is_repeatable] = result;
  if (is_repeatable && ptx != "" && includes && includes->are_unchanged())
    cache.store(*key, {packed(includes->findings()), ptx.value_or(""), log, packed(symbols)});
  return result;
}

}  // namespace outspan
