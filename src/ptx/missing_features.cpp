#include "ptx/missing_features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace outspan::ptx {
namespace {

using Words = std::vector<std::string_view>;

struct Signs {
  MissingFeature feature;
  Words opcodes, modifiers;
  Words operands;    ///< How the names of registers and functions start.
  Words complaints;  ///< What NVRTC says, or quotes from the source.
};

const std::vector<Signs>& all_signs() {
  static const std::vector<Signs> signs{
      {.feature = {"textures", "Pass the data as an array, and index or interpolate it in the kernel"},
       .opcodes = {"tex", "tld4", "txq", "istypep"},
       .complaints = {"texture is not a template", "\"texture\"", "\"tex1D", "\"tex2D", "\"tex3D"}},
      {.feature = {"surfaces", "Pass the data as an array"},
       .opcodes = {"suld", "sust", "sured", "suq"},
       .complaints = {"surface is not a template"}},
      {.feature = {"tensor-core instructions", "Multiply the matrices with ordinary arithmetic"},
       .opcodes = {"wmma", "mma", "wgmma", "tcgen05", "ldmatrix", "stmatrix", "movmatrix"},
       .complaints = {"wmma::"}},
      {.feature = {"grid-wide synchronisation", "End the kernel there, and go on in a second launch"},
       .operands = {"%envreg", "cudaCG"}},
      {.feature = {"thread block clusters", "Let blocks exchange data through an array, between launches"},
       .opcodes = {"mapa", "getctarank", "clusterlaunchcontrol"},
       .modifiers = {"cluster", "shared::cluster"},
       .operands = {"%cluster", "%ncluster", "%is_explicit_cluster"},
       .complaints = {"this_cluster", "cluster_group", "__cluster_dims__"}},
      {.feature = {"dynamic parallelism (a launch from a kernel)", "Launch that kernel from the host"},
       .operands = {"cudaLaunchDevice", "cudaGetParameterBuffer", "__cudaCDP", "cudaDeviceSynchronize"},
       .complaints = {"device-side kernel launch", "kernel launch from", "\"cudaStreamCreate",
                      "\"cudaMemcpyAsync"}},
      {.feature = {"asynchronous barriers", "Use __syncthreads(), after __pipeline_wait_prior() for copies"},
       .opcodes = {"mbarrier"},
       .modifiers = {"mbarrier"}},
      {.feature = {"bulk copies by the tensor memory accelerator", "Copy with loads and stores"},
       .opcodes = {"tensormap"},
       .modifiers = {"bulk"}}};
  return signs;
}

}  // namespace

std::string MissingFeature::refusal(std::uint32_t line) const {
  return fmt::format("Line {} uses {}, which Outspan cannot run. {}.", line, name, cure);
}

const MissingFeature* missing_feature(const Instruction& instruction) {
  const auto is_modifier = [&](std::string_view word) { return instruction.has(word); };
  const auto starts_operand = [&](std::string_view word) {
    return std::ranges::any_of(instruction.operands,
                               [&](const Operand& operand) { return operand.name.starts_with(word); });
  };
  for (const auto& signs : all_signs()) {
    if (std::ranges::count(signs.opcodes, instruction.opcode) > 0 ||
        std::ranges::any_of(signs.modifiers, is_modifier) ||
        std::ranges::any_of(signs.operands, starts_operand))
      return &signs.feature;
  }
  return nullptr;
}

std::string missing_feature_in_log(std::string_view log) {
  // An error reads "kernel.cu(3): error: ...", and quotes the source up to an empty line.
  const auto end_of_place = log.find("): error");
  if (end_of_place == std::string_view::npos) return "";
  const auto place = log.substr(0, end_of_place);
  const auto opening = place.rfind('(');
  if (opening == std::string_view::npos || !place.substr(0, opening).ends_with(kSourceName)) return "";
  std::uint32_t line = 0;
  std::from_chars(place.begin() + opening + 1, place.end(), line);
  const auto error = log.substr(end_of_place, log.find("\n\n", end_of_place) - end_of_place);
  const auto is_said = [&](std::string_view words) { return error.find(words) != std::string_view::npos; };
  for (const auto& signs : all_signs()) {
    if (std::ranges::any_of(signs.complaints, is_said)) return signs.feature.refusal(line);
  }
  return "";
}

}  // namespace outspan::ptx
