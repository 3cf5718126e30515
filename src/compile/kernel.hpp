#pragma once
#include "compile/nvrtc.hpp"
#include "compile/parameter.hpp"
#include "ptx/image.hpp"

namespace outspan {

struct CompiledKernel {
  ptx::Image image;
  ptx::Program program;               ///< Of a binary, only the parameters.
  std::vector<Parameter> parameters;  ///< Its own.
  /// For each of the image's variables, whether it needs the array. The others are passed as null.
  std::vector<bool> needs_variable;
};

/// `name` may be plain, `ns::k` or `k<float, 4>`. Throws CompileError.
CompiledKernel compile_kernel(const Source& source, const std::string& name);

/// Fills in what the image says of the parameters. The program stays empty.
CompiledKernel with_parameters(ptx::Image image, std::vector<Parameter> parameters);
/// The same with its program. `module` is the image's text, whose entry has as many parameters.
CompiledKernel kernel_in(const ptx::Module& module, ptx::Image image, std::vector<Parameter> parameters,
                         bool shares_variables = false);

}  // namespace outspan
