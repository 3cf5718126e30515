find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(PNG REQUIRED)
find_path(CEREAL_INCLUDE cereal/cereal.hpp REQUIRED)
find_path(CLI11_INCLUDE CLI/CLI.hpp REQUIRED)
find_path(SODIUM_INCLUDE sodium.h REQUIRED)
find_library(SODIUM_LIBRARY sodium REQUIRED)
find_path(FFI_INCLUDE ffi.h REQUIRED)
find_library(FFI_LIBRARY ffi REQUIRED)

# QuickJS runs the language `js`, and is optional. QUICKJS_SOURCE names its sources where it is not packaged.
find_path(QUICKJS_INCLUDE quickjs.h PATH_SUFFIXES quickjs)
find_library(QUICKJS_LIBRARY quickjs PATH_SUFFIXES quickjs)
if(DEFINED ENV{QUICKJS_SOURCE})
  file(GLOB sources "$ENV{QUICKJS_SOURCE}/*.c")
  add_library(quickjs STATIC ${sources})
  target_compile_options(quickjs PRIVATE -O2 -w -fwrapv -fno-sanitize=all)
  target_compile_definitions(quickjs PRIVATE _GNU_SOURCE CONFIG_BIGNUM CONFIG_VERSION="")
  target_include_directories(quickjs SYSTEM PUBLIC "$ENV{QUICKJS_SOURCE}")
elseif(QUICKJS_INCLUDE AND QUICKJS_LIBRARY)
  add_library(quickjs INTERFACE IMPORTED)
  target_include_directories(quickjs INTERFACE "${QUICKJS_INCLUDE}")
  target_link_libraries(quickjs INTERFACE "${QUICKJS_LIBRARY}")
endif()

# Only the CPU device's plug-in links LLVM, and through its C interface but for its table of processors.
find_path(LLVM_C_INCLUDE llvm-c/LLJIT.h REQUIRED)
find_library(LLVM_LIBRARY LLVM-19 REQUIRED)

# UCX and NVRTC are opened on first use. These paths are where to look first.
find_path(UCX_INCLUDE ucp/api/ucp.h REQUIRED)
find_library(UCX_LIBRARY libucp.so.0 REQUIRED)
find_path(NVRTC_INCLUDE nvrtc.h PATH_SUFFIXES targets/x86_64-linux/include targets/sbsa-linux/include REQUIRED)
find_library(NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 REQUIRED)
