"""Solves a dense, symmetric, positive definite system by conjugate gradients."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import outspan

SOURCE = """
__global__ void multiply(double *y, const double *a, const double *x, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  double sum = 0;
  for (int j = 0; j < n; ++j) sum += a[(size_t)row * n + j] * x[j];
  y[row] = sum;
}

__global__ void dot(double *result, const double *x, const double *y, int n) {
  double sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) sum += x[i] * y[i];
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x % 32 == 0) atomicAdd(result, sum);
}

__global__ void combine(double *y, double b, const double *x, double a, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    y[i] = b * y[i] + a * x[i];
}"""


def iterate(
    cu: outspan.Context, matrix: NDArray[np.float64], b: NDArray[np.float64]
) -> Iterator[outspan.Array]:
    """Gives the solution after each step."""
    n = len(b)
    multiply = cu.buildkernel(SOURCE, "multiply")((n + 31) // 32, 32)
    dot, combine = (cu.buildkernel(SOURCE, name)(4, 128) for name in ("dot", "combine"))
    a, residual, direction = cu.array(matrix), cu.array(b), cu.array(b)
    x, product, scalar = cu.zeros(n, np.float64), cu.zeros(n, np.float64), cu.zeros(1, np.float64)

    def inner(left: outspan.Array, right: outspan.Array) -> float:
        scalar.fill(0)
        dot(scalar, left, right, n)
        return float(scalar[0])

    norm = inner(residual, residual)
    while norm > 0:
        multiply(product, a, direction, n)
        step = norm / inner(direction, product)
        combine(x, 1, direction, step, n)
        combine(residual, 1, product, -step, n)
        last, norm = norm, inner(residual, residual)
        combine(direction, norm / last, residual, 1, n)
        yield x


def problem(n: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    random = np.random.default_rng(0)
    noise = random.standard_normal((n, n))
    return noise + noise.T + 4 * np.sqrt(n) * np.eye(n), random.standard_normal(n)


if __name__ == "__main__":
    matrix, b = problem(4096)
    with outspan.connect(device_memory=matrix.nbytes // 8) as cu:
        for count, x in zip(range(1, 11), iterate(cu, matrix, b), strict=False):
            print(f"step {count}: residual {np.linalg.norm(matrix @ x.numpy() - b):.2e}")
