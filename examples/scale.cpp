// Scales an array of 4 MB on a device of 1 MiB:
//   ./dev exec c++ examples/scale.cpp -loutspan -o scale && ./dev exec ./scale
#include <iostream>
#include <outspan/outspan.hpp>

constexpr const char* kSource = R"(
__global__ void scale(float *x, float a, size_t n) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  if (i < n) x[i] *= a;
})";

int main() try {
  const int n = 1000000;
  const auto cu = outspan::connect({{"device_memory", "1MiB"}});
  const auto x = cu.array(std::vector<float>(n, 1.5F));
  cu.buildkernel(kSource, "scale")((n + 255) / 256, 256)(x, 2.0, n);
  std::cout << "x[" << n - 1 << "] = " << x[-1].item<float>() << ", after " << cu.counter("pieces")
            << " pieces\n";
  cu.close();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
