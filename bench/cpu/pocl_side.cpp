// The kernels in OpenCL C, on PoCL. The library is opened at run time, so building needs no OpenCL.
#include <fmt/format.h>

#include <cstdlib>
#include <regex>

#include "base/posix.hpp"
#include "side.hpp"

// The part of OpenCL 1.2 that is used.
using Handle = void*;
extern "C" {
int clGetPlatformIDs(unsigned, Handle*, unsigned*);
int clGetPlatformInfo(Handle, unsigned, std::size_t, void*, std::size_t*);
int clGetDeviceIDs(Handle, std::uint64_t, unsigned, Handle*, unsigned*);
int clGetDeviceInfo(Handle, unsigned, std::size_t, void*, std::size_t*);
Handle clCreateContext(const void*, unsigned, const Handle*, void*, void*, int*);
Handle clCreateCommandQueue(Handle, Handle, std::uint64_t, int*);
Handle clCreateProgramWithSource(Handle, unsigned, const char**, const std::size_t*, int*);
int clBuildProgram(Handle, unsigned, const Handle*, const char*, void*, void*);
int clGetProgramBuildInfo(Handle, Handle, unsigned, std::size_t, void*, std::size_t*);
Handle clCreateKernel(Handle, const char*, int*);
Handle clCreateBuffer(Handle, std::uint64_t, std::size_t, void*, int*);
int clSetKernelArg(Handle, unsigned, std::size_t, const void*);
int clEnqueueNDRangeKernel(Handle, Handle, unsigned, const std::size_t*, const std::size_t*,
                           const std::size_t*, unsigned, const Handle*, Handle*);
int clEnqueueReadBuffer(Handle, Handle, unsigned, std::size_t, std::size_t, void*, unsigned, const Handle*,
                        Handle*);
int clFinish(Handle);
int clReleaseMemObject(Handle);
int clReleaseKernel(Handle);
int clReleaseProgram(Handle);
}

namespace outspan::bench {
namespace {

constexpr unsigned kPlatformName = 0x902, kComputeUnits = 0x1002, kBuildLog = 0x1183;
constexpr std::uint64_t kCpuDevice = 1 << 1, kUseHostMemory = 1 << 3;

void check(int status) {
  if (status != 0) throw std::runtime_error(fmt::format("OpenCL failed with status {}.", status));
}

/// Calls a function whose last parameter is its status.
Handle created(auto function, auto... inputs) {
  int status = 0;
  Handle handle = function(inputs..., &status);
  check(status);
  return handle;
}

std::string text_from(auto query, auto... inputs) {
  std::size_t size = 0;
  check(query(inputs..., 0, nullptr, &size));
  std::string text(size, '\0');
  check(query(inputs..., size, text.data(), nullptr));
  return text.substr(0, text.find('\0'));
}

constexpr const char* kPrelude = R"(
#define __global__ __kernel
#define __device__ static
#define __shared__ __local
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define atomicAdd atomic_add
#define sqrtf sqrt
#define rsqrtf rsqrt
#define expf exp
#define logf log
#define fabsf fabs
#define fmaxf fmax
static void add_float(volatile __global float *total, float x) {
  for (int seen = as_int(*total), old = ~seen; old != seen;)
    old = seen, seen = atomic_cmpxchg((volatile __global int *)total, old, as_int(as_float(old) + x));
}
)";

/// The same kernel, as it is spelt in OpenCL C.
std::string in_opencl(std::string source) {
  const auto replace = [&](const std::string& pattern, const std::string& with) {
    source = std::regex_replace(source, std::regex(pattern), with);
  };
  for (const int axis : {0, 1, 2}) {
    for (const auto& [cuda, opencl] :
         {std::pair{R"(blockIdx\.@ \* blockDim\.@ \+ threadIdx\.@)", "global_id"},
          {R"(blockDim\.@ \* gridDim\.@)", "global_size"},
          {R"(threadIdx\.@)", "local_id"},
          {R"(blockIdx\.@)", "group_id"},
          {R"(blockDim\.@)", "local_size"}}) {
      std::string pattern = cuda;
      std::ranges::replace(pattern, '@', "xyz"[axis]);
      replace(pattern, fmt::format("(int)get_{}({})", opencl, axis));
    }
  }
  replace(R"((const )?(float|int) \*)", "__global $&");
  replace(R"(atomicAdd\(total)", "add_float(total");
  return kPrelude + source;
}

struct Pocl : Runtime {
  Pocl(const std::string& loader, unsigned threads) : library({loader}) {
    std::array<Handle, 16> platforms{};
    clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
    const auto platform = std::ranges::find_if(platforms, [&](Handle one) {
      return one != nullptr &&
             text_from(clGetPlatformInfo, one, kPlatformName) == "Portable Computing Language";
    });
    if (platform == platforms.end())
      throw std::runtime_error(fmt::format("{} does not find PoCL. Install it, or pass --no-pocl.", loader));
    check(clGetDeviceIDs(*platform, kCpuDevice, 1, &device, nullptr));
    unsigned units = 0;
    check(clGetDeviceInfo(device, kComputeUnits, sizeof units, &units, nullptr));
    if (units != threads)
      throw std::runtime_error(fmt::format("PoCL runs {} threads, not {}.", units, threads));
    context = created(clCreateContext, nullptr, 1U, &device, nullptr, nullptr);
    queue = created(clCreateCommandQueue, context, device, 0U);
  }
  std::unique_ptr<Side> load(const Problem& problem) override;

  SharedLibrary library;
  OUTSPAN_IMPORT(clGetPlatformIDs);
  OUTSPAN_IMPORT(clGetPlatformInfo);
  OUTSPAN_IMPORT(clGetDeviceIDs);
  OUTSPAN_IMPORT(clGetDeviceInfo);
  OUTSPAN_IMPORT(clCreateContext);
  OUTSPAN_IMPORT(clCreateCommandQueue);
  OUTSPAN_IMPORT(clCreateProgramWithSource);
  OUTSPAN_IMPORT(clBuildProgram);
  OUTSPAN_IMPORT(clGetProgramBuildInfo);
  OUTSPAN_IMPORT(clCreateKernel);
  OUTSPAN_IMPORT(clCreateBuffer);
  OUTSPAN_IMPORT(clSetKernelArg);
  OUTSPAN_IMPORT(clEnqueueNDRangeKernel);
  OUTSPAN_IMPORT(clEnqueueReadBuffer);
  OUTSPAN_IMPORT(clFinish);
  OUTSPAN_IMPORT(clReleaseMemObject);
  OUTSPAN_IMPORT(clReleaseKernel);
  OUTSPAN_IMPORT(clReleaseProgram);
  Handle device = nullptr, context = nullptr, queue = nullptr;
};

class PoclSide : public Side {
public:
  PoclSide(const Pocl& cl, const Problem& problem) : cl_(cl) {
    const auto source = in_opencl(problem.portable.empty() ? problem.source : problem.portable);
    const char* text = source.c_str();
    const Owned program(created(cl.clCreateProgramWithSource, cl.context, 1U, &text, nullptr),
                        cl.clReleaseProgram);
    if (cl.clBuildProgram(program.get(), 1, &cl.device, "", nullptr, nullptr) != 0)
      throw std::runtime_error(text_from(cl.clGetProgramBuildInfo, program.get(), cl.device, kBuildLog));
    kernel_ = Owned(created(cl.clCreateKernel, program.get(), "run"), cl.clReleaseKernel);
    for (unsigned i = 0; i < problem.arguments.size(); ++i)
      std::visit([&](const auto& value) { pass(i, value); }, problem.arguments[i]);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      local_[axis] = problem.block[axis];
      global_[axis] = local_[axis] * problem.grid[axis];
    }
  }

  void run(int launches) override {
    for (int i = 0; i < launches; ++i) {
      check(cl_.clEnqueueNDRangeKernel(cl_.queue, kernel_.get(), global_[1] > 1 ? 2 : 1, nullptr,
                                       global_.data(), local_.data(), 0, nullptr, nullptr));
    }
    check(cl_.clFinish(cl_.queue));
  }

  Numbers result() override {
    auto numbers = arrays_.front().copy();
    check(cl_.clEnqueueReadBuffer(cl_.queue, buffers_.front().get(), 1, 0, numbers.bytes(), numbers.data(), 0,
                                  nullptr, nullptr));
    return numbers;
  }

private:
  using Owned = std::shared_ptr<void>;

  void pass(unsigned position, auto scalar) {
    check(cl_.clSetKernelArg(kernel_.get(), position, sizeof scalar, static_cast<const void*>(&scalar)));
  }
  void pass(unsigned position, const Numbers& numbers) {
    const auto& own = arrays_.emplace_back(numbers.copy());
    buffers_.emplace_back(created(cl_.clCreateBuffer, cl_.context, kUseHostMemory, own.bytes(), own.data()),
                          cl_.clReleaseMemObject);
    pass(position, buffers_.back().get());
  }

  const Pocl& cl_;
  std::vector<Numbers> arrays_;
  std::vector<Owned> buffers_;
  Owned kernel_;
  std::array<std::size_t, 3> global_{}, local_{};
};

std::unique_ptr<Side> Pocl::load(const Problem& problem) {
  return std::make_unique<PoclSide>(*this, problem);
}

}  // namespace

std::unique_ptr<Runtime> open_pocl(const std::string& loader, unsigned threads) {
  for (const char* name : {"POCL_CPU_MAX_CU_COUNT", "POCL_MAX_PTHREAD_COUNT"})  // The second is its old name.
    setenv(name, std::to_string(threads).c_str(), 1);
  return std::make_unique<Pocl>(loader, threads);
}

}  // namespace outspan::bench
