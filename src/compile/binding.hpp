#pragma once
#include <filesystem>
#include <functional>

#include "base/device_info.hpp"
#include "compile/kernel.hpp"

namespace outspan {

/// Lists the kernels of a cubin or a fatbin, which only a driver can.
using Inspector = std::function<std::vector<BinaryEntry>(const std::string& binary)>;

/// Loads a kernel that was compiled elsewhere. The file's contents tell its kind. `name` is the kernel's
/// symbol or its C++ name. Types come from a mangled symbol, or else the signature, or else the PTX. Throws
/// ArgumentError for the file and the signature, and CompileError.
CompiledKernel bind_kernel(const std::filesystem::path& path, const std::string& name,
                           const std::optional<std::string>& signature, const Inspector& inspect);

}  // namespace outspan
