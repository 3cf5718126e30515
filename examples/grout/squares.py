"""Squares two vectors independently, and sums their differences: outspan python squares.py"""

import math

import polyglot

SOURCE = """
extern "C" __global__ void square(float *x, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) x[i] *= x[i];
}

extern "C" __global__ void sum_differences(const float *x, const float *y, float *total, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) sum += x[i] - y[i];
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(0xffffffff, sum, lanes);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}"""
N = 200_000

build = polyglot.eval(language="controller", string="buildkernel")
square = build(SOURCE, "square", "pointer, sint32")
sum_differences = build(SOURCE, "sum_differences", "const pointer, const pointer, pointer, sint32")
x, y, total = (polyglot.eval(language="controller", string=f"float[{size}]") for size in (N, N, 1))

fill = polyglot.eval(
    language="js", string="(a, top) => { for (let i = 0; i < a.length; i++) a[i] = top / (i + 1) }"
)
fill(x, 2)
fill(y, 1)
square(32, 128)(x, N)
square(32, 128)(y, N)
sum_differences(32, 128)(x, y, total, N)

expected = math.fsum(3 / k**2 for k in range(1, N + 1))
assert math.isclose(total[0], expected, rel_tol=1e-5), (total[0], expected)
print(f"The sum is {total[0]:.4f}, near half of pi squared.")
