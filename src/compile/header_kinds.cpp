#include "compile/builtin_headers.hpp"

namespace outspan {
namespace {

constexpr std::string_view kCppHeaders =
    "algorithm any array atomic barrier bit bitset cctype cerrno cfenv cfloat charconv chrono cinttypes "
    "climits clocale cmath codecvt compare complex concepts condition_variable csetjmp csignal cstdarg "
    "cstdbool cstddef cstdint cstdio cstdlib cstring ctime cwchar deque exception execution filesystem "
    "format forward_list fstream functional future initializer_list iomanip ios iosfwd iostream istream "
    "iterator latch limits list locale map memory mutex new numbers numeric optional ostream queue random "
    "ranges ratio regex semaphore set shared_mutex source_location span sstream stack stdexcept streambuf "
    "string string_view system_error thread tuple type_traits typeindex typeinfo unordered_map "
    "unordered_set utility valarray variant vector version";

/// Each ends in ".h".
constexpr std::string_view kCHeaders =
    "alloca complex conio ctype dirent direct dlfcn endian errno execinfo fcntl fenv float getopt glob "
    "inttypes io iso646 libgen limits locale malloc math memory netdb poll process pthread sched semaphore "
    "setjmp signal stdalign stdarg stdbool stddef stdint stdio stdlib string strings tchar termios tgmath "
    "time unistd values wchar windows Windows "
    "emmintrin immintrin intrin x86intrin xmmintrin cblas mpi omp png zlib "
    "cuda cuda_runtime cuda_runtime_api cuda_profiler_api cudaProfiler cuda_gl_interop cudaGL cudaEGL "
    "cuda_egl_interop cuda_occupancy "
    "device_launch_parameters device_functions device_atomic_functions math_functions common_functions "
    "host_defines sm_20_atomic_functions sm_20_intrinsics sm_30_intrinsics sm_35_intrinsics "
    "sm_60_atomic_functions texture_fetch_functions cuda_texture_types "
    "cublas cublas_v2 cublasLt cublasXt cudnn cufft cufftXt curand cusolverDn cusolverSp cusparse "
    "cusparse_v2 nccl npp nvml nvrtc nvToolsExt "
    "cutil cutil_inline helper_cuda helper_cuda_drvapi helper_functions helper_gl helper_image helper_string "
    "helper_timer";

constexpr std::string_view kHostFolders =
    "sys bits linux mach arpa netinet GL GLUT GLFW OpenGL SDL2 X11 boost gtest opencv2 nvtx3 pybind11 "
    "EGL ATen THC c10 torch";

constexpr std::string_view kAssert = R"(
#ifdef NDEBUG
#undef assert
#define assert(...) ((void)0)
#endif
)";

constexpr std::string_view kDevicePartOfCub = R"(
#pragma once
#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_run_length_decode.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_shuffle.cuh>
#include <cub/block/block_store.cuh>
#include <cub/iterator/cache_modified_input_iterator.cuh>
#include <cub/thread/thread_load.cuh>
#include <cub/thread/thread_operators.cuh>
#include <cub/thread/thread_reduce.cuh>
#include <cub/thread/thread_scan.cuh>
#include <cub/thread/thread_search.cuh>
#include <cub/thread/thread_store.cuh>
#include <cub/util_ptx.cuh>
#include <cub/util_type.cuh>
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cub/warp/warp_store.cuh>
)";

}  // namespace

HeaderKind kind_of_header(std::string_view name) {
  const auto folder = name.substr(0, name.find('/') == std::string_view::npos ? 0 : name.find('/'));
  if (name == "assert.h" || name == "cassert") return HeaderKind::Assert;
  if (folder == "thrust") return HeaderKind::Thrust;
  if (is_among(name, "cub/cub.cuh cub/util_allocator.cuh cub/util_device.cuh") ||
      name.starts_with("cub/device/"))
    return HeaderKind::AllOfCub;
  if (is_among(folder, "cub cuda cooperative_groups") || name == "cooperative_groups.h" ||
      name.starts_with("cuda_pipeline") || name.starts_with("cuda_awbarrier"))
    return HeaderKind::Cuda;
  const bool is_for_c = name.ends_with(".h") && is_among(name.substr(0, name.size() - 2), kCHeaders);
  return is_for_c || is_among(name, kCppHeaders) || is_among(folder, kHostFolders) ? HeaderKind::Host
                                                                                   : HeaderKind::Unknown;
}

std::string_view replacement_for(HeaderKind kind) {
  return kind == HeaderKind::Assert ? kAssert : kDevicePartOfCub;
}

}  // namespace outspan
