#pragma once
#include "compile/tokens.hpp"

/// What stands in for the headers that nvcc has and NVRTC lacks. Including one does nothing. Instead a
/// prelude declares just the names that the device code uses, so it costs no time and clashes with nothing.
namespace outspan {

enum class HeaderKind : std::uint8_t {
  Unknown,  ///< NVRTC may find it among CUDA's own.
  Cuda,     ///< The same, and it brings libcu++ or its integer types.
  Host,     ///< Of the system, the standard library or a well-known library for host code.
  Assert,
  Thrust,
  AllOfCub,  ///< Holds CUB's host algorithms, which NVRTC cannot compile.
};

HeaderKind kind_of_header(std::string_view name);

/// The text that takes the place of a header of the kind Assert or AllOfCub.
std::string_view replacement_for(HeaderKind kind);

struct PreludeRequest {
  Names mentioned;  ///< As `add_words` spells them.
  Names declared;   ///< By the user, whose declaration then stands alone.
  Names missed;     ///< By NVRTC. These are declared whatever the other two say.
  bool has_cuda_headers = false, has_thrust = false;
};

struct Prelude {
  std::string text;
  bool has_cuda_headers = false;
};

Prelude prelude_for(const PreludeRequest& request);

}  // namespace outspan
