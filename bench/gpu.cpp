// The CUDA device beside the driver used plainly: bench_gpu [DEVICE_MEMORY]. See docs/performance.md.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>

#include "base/text.hpp"
#include "compile/nvrtc.hpp"
#include "device/cuda/driver.hpp"

// Last, as it shares some names with the headers above.
#include <outspan/outspan.hpp>

namespace {

using outspan::cuda::check;
using outspan::cuda::driver;
using Clock = std::chrono::steady_clock;
using Work = std::function<void()>;

constexpr int kBatches = 7, kResidentRuns = 40, kSweeps = 3, kWidth = 1024, kMostTimesTheCap = 8;

/// Each kernel takes (out, in, n), has a thread for each element unless it strides, and reads in[0..n).
constexpr const char* kSource = R"(
#define KERNEL(name) extern "C" __global__ void name(float *out, const float *in, int n)
#define INDEX int i = blockIdx.x * blockDim.x + threadIdx.x
KERNEL(saxpy) { INDEX; if (i < n) out[i] += 2 * in[i]; }
KERNEL(strided) { for (INDEX; i < n; i += gridDim.x * blockDim.x) out[i] += 2 * in[i]; }
KERNEL(stencil) { INDEX; if (i >= 1024 && i < n - 1024) out[i] = in[i - 1024] + in[i - 1] + in[i + 1] + in[i + 1024]; }
KERNEL(gather) { INDEX; if (i < n) out[i] = in[i / 64 * 64 + (int)in[i]]; }
KERNEL(options) {
  INDEX;
  if (i >= n) return;
  float price = 50 + in[i], sum = 0;
  for (int year = 1; year <= 8; ++year) {
    float spread = 0.3f * sqrtf(year), d = (logf(price / 60) + 0.125f * year) / spread;
    sum += price * normcdff(d) - 60 * expf(-0.08f * year) * normcdff(d - spread);
  }
  out[i] = sum;
}
// Rows of 1024, times the square matrix that the first 1024 of them make.
KERNEL(product) {
  __shared__ float a[16][16], b[16][16];
  int tx = threadIdx.x % 16, ty = threadIdx.x / 16, x = blockIdx.x % 64 * 16 + tx, y = blockIdx.x / 64 * 16 + ty;
  int depth = min(n / 1024, 1024);
  float sum = 0;
  for (int k = 0; k < depth; k += 16) {
    a[ty][tx] = in[y * 1024 + k + tx];
    b[ty][tx] = in[(k + ty) * 1024 + x];
    __syncthreads();
    for (int j = 0; j < 16; ++j) sum += a[ty][j] * b[j][tx];
    __syncthreads();
  }
  out[y * 1024 + x] = sum;
}
KERNEL(increment) { INDEX; if (i < n) out[i] += 1; }
)";

double seconds(const Work& work) {
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The sides take turns, and the best time of each counts.
std::vector<double> race(const std::vector<Work>& sides) {
  std::vector<double> best(sides.size(), INFINITY);
  for (int batch = 0; batch < kBatches; ++batch) {
    for (std::size_t i = 0; i < sides.size(); ++i) best[i] = std::min(best[i], seconds(sides[i]));
  }
  return best;
}

std::vector<float> numbers(std::size_t count) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<float>((i * 2654435761U >> 7) % 8);
  return values;
}

unsigned blocks_for(const std::string& kernel, int n) {
  return kernel == "strided" ? std::min(n / 256, 4096) : n / 256;
}

/// What a program does that calls the driver itself, with the kernels as NVRTC builds them by default.
class Plain {
public:
  explicit Plain(std::uint64_t host_bytes) : host_bytes_(host_bytes) {
    CUdevice device = 0;
    CUcontext context = nullptr;
    check(driver().cuInit(0), "start");
    check(driver().cuDeviceGet(&device, 0), "find a GPU");
    check(driver().cuDevicePrimaryCtxRetain(&context, device), "open a GPU");
    check(driver().cuCtxSetCurrent(context), "open a GPU");
    for (auto* stream : {&up_, &down_})
      check(driver().cuStreamCreate(stream, CU_STREAM_NON_BLOCKING), "make a stream");
    const auto text =
        outspan::compile_to_ptx({.text = kSource, .level = outspan::Level::Untouched}, {}).ptx.value();
    module_ = outspan::cuda::load_ptx(outspan::ptx::parse(text).version, text.substr(text.find(".target")));
    void* start = nullptr;
    check(driver().cuMemHostAlloc(&start, host_bytes, CU_MEMHOSTALLOC_DEVICEMAP), "allocate host memory");
    check(driver().cuMemHostGetDevicePointer(&mapped_, start, 0), "map host memory");
    host_ = static_cast<float*>(start);
  }

  using Memory = std::shared_ptr<const CUdeviceptr>;
  static Memory allocate(std::uint64_t bytes) {
    CUdeviceptr address = 0;
    check(driver().cuMemAlloc(&address, bytes), "allocate memory");
    return {new CUdeviceptr(address), [](const CUdeviceptr* own) { driver().cuMemFree(*own), delete own; }};
  }

  float* host() const { return host_; }
  std::uint64_t host_bytes() const { return host_bytes_; }
  CUdeviceptr mapped() const { return mapped_; }

  /// Both ways at once, between the pinned memory and two buffers of `chunk` bytes, and waits for that.
  void copy(CUdeviceptr to, std::uint64_t up, CUdeviceptr from, std::uint64_t down,
            std::uint64_t chunk) const {
    auto* bytes = reinterpret_cast<std::byte*>(host_);
    const auto place = [&](std::uint64_t at) { return bytes + at / chunk % (host_bytes_ / chunk) * chunk; };
    for (std::uint64_t at = 0; at < std::max(up, down); at += chunk) {
      if (at < up) check(driver().cuMemcpyHtoDAsync(to, place(at), std::min(chunk, up - at), up_), "copy");
      if (at < down)
        check(driver().cuMemcpyDtoHAsync(place(up > 0 ? at + host_bytes_ / 2 : at), from,
                                         std::min(chunk, down - at), down_),
              "copy");
    }
    for (auto* stream : {up_, down_}) check(driver().cuStreamSynchronize(stream), "copy");
  }

  void run(const std::string& kernel, int times, CUdeviceptr out, CUdeviceptr in, int n) const {
    CUfunction function = nullptr;
    check(driver().cuModuleGetFunction(&function, module_, kernel.c_str()), "find a kernel");
    std::array<void*, 3> parameters{&out, &in, &n};
    for (int i = 0; i < times; ++i)
      check(driver().cuLaunchKernel(function, blocks_for(kernel, n), 1, 1, 256, 1, 1, 0, up_,
                                    parameters.data(), nullptr),
            "launch");
    check(driver().cuStreamSynchronize(up_), "run");
  }

private:
  std::uint64_t host_bytes_;
  CUmodule module_ = nullptr;
  CUstream up_ = nullptr, down_ = nullptr;
  float* host_ = nullptr;
  CUdeviceptr mapped_ = 0;
};

void require_agreement(const std::string& name, const std::vector<float>& ours, const float* theirs) {
  const auto is_close = [](float a, float b) { return std::abs(a - b) <= 1e-4F * std::abs(b); };
  if (!std::equal(ours.begin(), ours.end(), theirs, is_close))
    throw std::runtime_error(name + ": the two sides disagree");
}

/// The size at which the plain kernel takes about a millisecond, or the largest that there is room for.
int size_for_a_millisecond(const Plain& plain, const std::string& name, CUdeviceptr out, CUdeviceptr in,
                           int most) {
  constexpr int kUnit = 16 * kWidth;
  for (int n = kUnit;; n *= 2) {
    plain.run(name, 1, out, in, n);
    const auto time = seconds([&] { plain.run(name, 4, out, in, n); }) / 4;
    if (time > 0.5e-3 || n > most / 2)
      return static_cast<int>(std::clamp<double>(n * 1e-3 / time, kUnit, most)) / kUnit * kUnit;
  }
}

void race_resident(const Plain& plain) {
  fmt::print("\nResident data: milliseconds for one launch\n{:<12}{:>12}{:>10}{:>10}{:>8}{:>8}\n", "",
             "elements", "Outspan", "plain", "ratio", "target");
  const auto bytes = plain.host_bytes();
  const auto out = Plain::allocate(bytes), in = Plain::allocate(bytes);
  const auto values = numbers(bytes / sizeof(float));
  const auto cu =
      outspan::connect({{"workers", "1"}, {"device", "cuda"}, {"device_memory", std::to_string(2 * bytes)}});
  for (const std::string name : {"saxpy", "strided", "stencil", "gather", "options", "product"}) {
    std::ranges::copy(values, plain.host());
    plain.copy(*in, bytes, 0, 0, bytes);
    const int n = size_for_a_millisecond(plain, name, *out, *in, static_cast<int>(values.size()));
    plain.copy(*out, bytes, 0, 0, bytes);
    const std::vector part(values.begin(), values.begin() + n);
    const auto ours = cu.array(part), input = cu.array(part);
    const auto launcher = cu.buildkernel(kSource, name)(blocks_for(name, n), 256);
    const auto times = race({[&] {
                               for (int i = 0; i < kResidentRuns; ++i) launcher(ours, input, n);
                               cu.sync();
                             },
                             [&] { plain.run(name, kResidentRuns, *out, *in, n); }});
    plain.copy(0, 0, *out, bytes, bytes);
    require_agreement(name, ours.read<float>(), plain.host());
    fmt::print("{:<12}{:>12}{:>10.3f}{:>10.3f}{:>8.2f}{:>8}{}\n", name, n, 1e3 * times[0] / kResidentRuns,
               1e3 * times[1] / kResidentRuns, times[0] / times[1], "1.05",
               times[0] > 1.05 * times[1] ? "  missed" : "");
  }
}

/// `increment` moves one array both ways, and `saxpy` two in and one out.
void race_streaming(const Plain& plain, const std::string& name, std::uint64_t cap, int factor) {
  const int arrays = name == "saxpy" ? 2 : 1;
  const auto n = static_cast<int>(factor * cap / arrays / sizeof(float));
  const auto values = numbers(n);
  for (int i = 0; i < arrays; ++i) std::ranges::copy(values, plain.host() + i * n);
  const auto cu =
      outspan::connect({{"workers", "1"}, {"device", "cuda"}, {"device_memory", std::to_string(cap)}});
  const auto out = cu.array(values), in = arrays == 2 ? cu.array(values) : out;
  const auto kernel = cu.buildkernel(kSource, name);
  const auto launcher = kernel(blocks_for(name, n), 256);
  int sweeps = 0;
  std::uint64_t up = 0, down = 0;
  const auto sweep = [&](int times) {
    up = cu.counter("bytes_to_device"), down = cu.counter("bytes_from_device");
    for (int i = 0; i < times; ++i, ++sweeps) launcher(out, in, n);
    cu.sync();
    up = cu.counter("bytes_to_device") - up, down = cu.counter("bytes_from_device") - down;
  };
  const auto to = Plain::allocate(cap / 4), from = Plain::allocate(cap / 4);
  const auto copy = [&] { plain.copy(*to, up, *from, down, cap / 4); };
  const auto on_host = [&](int times) {
    plain.run(name, times, plain.mapped(), plain.mapped() + (arrays - 1) * sizeof(float) * n, n);
  };

  // The first sweep is staged. A launch on a few elements keeps compiling out of its time.
  const auto few = cu.zeros<float>({256});
  kernel(1, 256)(few, few, 256);
  cu.sync();
  const auto first_time = seconds([&] { sweep(1); });
  const auto first_bytes = up + down;
  const auto times = race({[&] { sweep(kSweeps); }, [&] { on_host(kSweeps); }, copy});
  const auto rate = static_cast<double>(up + down) / times[0],
             link = static_cast<double>(up + down) / times[2];

  const auto step = [&](float value) { return arrays == 2 ? 2 * value : 1; };
  auto expected = values;
  for (auto& value : expected) value += static_cast<float>(sweeps) * step(value);
  require_agreement(name, out.read<float>(), expected.data());
  fmt::print("{:<12}{:>5}x{:>10.1f}{:>10.1f}{:>8.0f}%{:>7}%{:>13.0f}%{:>13.2f}{}\n", name, factor, rate / 1e9,
             link / 1e9, 100 * rate / link, 85, 100 * static_cast<double>(first_bytes) / first_time / link,
             times[0] / times[1], rate < 0.85 * link ? "  missed" : "");
}

}  // namespace

int main(int count, char** arguments) try {
  const auto cap = outspan::parse_bytes(count > 1 ? arguments[1] : "256MiB").value_or(0);
  if (cap < 64 << 10 || cap > 512 << 20 || (cap & (cap - 1)) != 0)
    throw std::runtime_error("Give a power of two from 64KiB to 512MiB for device_memory.");
  // The plain side uses one GPU, so Outspan gets that one too.
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string list = visible == nullptr ? "0" : visible;
  setenv("CUDA_VISIBLE_DEVICES", list.substr(0, list.find(',')).c_str(), 1);
  const auto stats = outspan::connect({{"workers", "1"}, {"device", "cuda"}}).stats_json();
  const auto name = stats.substr(stats.find("\"name\": \"") + 9);
  fmt::print("{}, NVRTC {}\n", name.substr(0, name.find(" (")), outspan::describe_nvrtc());
  if (name.starts_with("Stand-in")) fmt::print("This is no GPU: the figures below mean nothing.\n");

  const Plain plain(kMostTimesTheCap * cap);
  race_resident(plain);
  fmt::print("\nData beyond a device_memory of {}: GB/s over the link, both ways together\n",
             outspan::format_bytes(cap));
  fmt::print("{:<12}{:>6}{:>10}{:>10}{:>9}{:>8}{:>14}{:>13}\n", "", "data", "Outspan", "copies", "ratio",
             "target", "first sweep", "time/mapped");
  for (const auto* kernel : {"increment", "saxpy"}) {
    for (const int factor : {2, 4, kMostTimesTheCap}) race_streaming(plain, kernel, cap, factor);
  }
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
