#pragma once
#include "compile/nvrtc.hpp"
#include "compile/parameter.hpp"
#include "ptx/image.hpp"

namespace outspan {

struct CompiledKernel {
  ptx::Image image;
  ptx::Program program;
  std::vector<Parameter> parameters;
};

/// `name` may be plain, `ns::k` or `k<float, 4>`. Throws CompileError.
CompiledKernel compile_kernel(const Source& source, const std::string& name);

}  // namespace outspan
