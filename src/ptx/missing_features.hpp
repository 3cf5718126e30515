#pragma once
#include <string>
#include <string_view>

#include "ptx/module.hpp"

namespace outspan::ptx {

/// A part of CUDA that Outspan does not have.
struct MissingFeature {
  std::string_view name, cure;

  std::string refusal(std::uint32_t line) const;
};

/// The one that an instruction belongs to; null if none.
const MissingFeature* missing_feature(const Instruction& instruction);

/// The refusal of the first error in NVRTC's log, if that is about a missing feature; otherwise empty.
std::string missing_feature_in_log(std::string_view log);

}  // namespace outspan::ptx
