#pragma once
#include <functional>

#include "compile/nvrtc.hpp"

namespace outspan {

/// One installation of NVRTC.
struct Compiler {
  std::string stamp;                 ///< Of its library; empty if that is unknown.
  std::vector<std::string> headers;  ///< The folders of CUDA's headers.
  bool operator==(const Compiler&) const = default;
};

/// What `compile` gives, or gave to any process when all that it depends on was the same.
Compilation through_cache(const Source& source, const std::vector<std::string>& expressions,
                          const Compiler& compiler, const std::function<Compilation()>& compile);

}  // namespace outspan
