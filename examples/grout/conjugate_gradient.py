"""Solves a dense symmetric system, held in bands of rows: outspan python conjugate_gradient.py"""

import numpy as np
import polyglot

SOURCE = """
__global__ void multiply(const double *band, const double *p, double *y, int rows, int n, int first) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  double sum = 0;
  for (int j = 0; j < n; ++j) sum += band[row * n + j] * p[j];
  y[first + row] = sum;
}

__global__ void dot(const double *a, const double *b, double *total, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(total, a[i] * b[i]);
}

__global__ void axpy(double *out, const double *x, const double *y, double a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[i] + a * y[i];
}"""
N, BAND = 256, 64

random = np.random.default_rng(1)
noise, right_side = random.normal(size=(N, N)), random.normal(size=N)
matrix = noise @ noise.T / N + np.eye(N)

cu = polyglot.eval(language="controller", string="CU")
multiply = cu.buildkernel(
    SOURCE, "multiply", "const pointer, const pointer, pointer, sint32, sint32, sint32"
)(1, BAND)
add_products = cu.buildkernel(SOURCE, "dot", "const pointer, const pointer, pointer, sint32")(N // 64, 64)
axpy = cu.buildkernel(SOURCE, "axpy", "pointer, const pointer, const pointer, double, sint32")(N // 64, 64)
bands = [cu.DeviceArray.map("double", band.tolist()) for band in matrix.reshape(-1, BAND * N)]
r, p = (cu.DeviceArray.map("double", right_side.tolist()) for _ in range(2))
x, y, total = (cu.DeviceArray("double", size) for size in (N, N, 1))


def dot(a: object, b: object) -> float:
    total[0] = 0
    add_products(a, b, total, N)
    return float(total[0])


steps, residual = 0, dot(r, r)
while residual > 1e-20 and steps < N:
    for i, band in enumerate(bands):
        multiply(band, p, y, BAND, N, i * BAND)
    length = residual / dot(p, y)
    axpy(x, x, p, length, N)
    axpy(r, r, y, -length, N)
    previous, residual = residual, dot(r, r)
    axpy(p, r, p, residual / previous, N)
    steps += 1

np.testing.assert_allclose(list(x), np.linalg.solve(matrix, right_side), atol=1e-9)
print(f"It converged in {steps} steps.")
