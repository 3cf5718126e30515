find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(PNG REQUIRED)
find_path(CEREAL_INCLUDE cereal/cereal.hpp REQUIRED)
find_path(CLI11_INCLUDE CLI/CLI.hpp REQUIRED)
find_path(SODIUM_INCLUDE sodium.h REQUIRED)
find_library(SODIUM_LIBRARY sodium REQUIRED)

# Only the CPU device's plug-in links LLVM, and only through its C interface.
find_path(LLVM_C_INCLUDE llvm-c/LLJIT.h REQUIRED)
find_library(LLVM_LIBRARY LLVM-19 REQUIRED)

# UCX and NVRTC are opened on first use. These paths are where to look first.
find_path(UCX_INCLUDE ucp/api/ucp.h REQUIRED)
find_library(UCX_LIBRARY libucp.so.0 REQUIRED)
find_path(NVRTC_INCLUDE nvrtc.h PATH_SUFFIXES targets/x86_64-linux/include targets/sbsa-linux/include REQUIRED)
find_library(NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 REQUIRED)
