"""Clusters points by Lloyd's algorithm."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import outspan

SOURCE = """
__global__ void assign(int *labels, const float *points, const float *centres, int n, int d, int k) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float least = INFINITY;
  for (int c = 0; c < k; ++c) {
    float distance = 0;
    for (int j = 0; j < d; ++j) {
      float gap = points[(size_t)i * d + j] - centres[c * d + j];
      distance += gap * gap;
    }
    if (distance < least) least = distance, labels[i] = c;
  }
}

__global__ void add_up(double *sums, int *counts, const float *points, const int *labels, int n, int d) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
    for (int j = 0; j < d; ++j) atomicAdd(&sums[labels[i] * d + j], (double)points[(size_t)i * d + j]);
    atomicAdd(&counts[labels[i]], 1);
  }
}

__global__ void move(float *centres, const double *sums, const int *counts) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (counts[blockIdx.x] > 0) centres[i] = sums[i] / counts[blockIdx.x];
}"""


def iterate(cu: outspan.Context, data: NDArray[np.float32], k: int) -> Iterator[outspan.Array]:
    """Gives the centres after each step. They start at the first k points."""
    n, d = data.shape
    assign = cu.buildkernel(SOURCE, "assign")((n + 255) // 256, 256)
    add_up, move = cu.buildkernel(SOURCE, "add_up")(8, 128), cu.buildkernel(SOURCE, "move")(k, d)
    points, centres, labels = cu.array(data), cu.array(data[:k]), cu.zeros(n, np.int32)
    sums, counts = cu.zeros((k, d), np.float64), cu.zeros(k, np.int32)
    while True:
        sums.fill(0)
        counts.fill(0)
        assign(labels, points, centres, n, d, k)
        add_up(sums, counts, points, labels, n, d)
        move(centres, sums, counts)
        yield centres


def problem(n: int, d: int, k: int) -> NDArray[np.float32]:
    random = np.random.default_rng(0)
    return (4 * random.standard_normal((k, d))[np.arange(n) % k] + random.standard_normal((n, d))).astype(
        np.float32
    )


if __name__ == "__main__":
    data = problem(4_000_000, 8, 5)
    with outspan.connect(device_memory=data.nbytes // 8) as cu:
        for count, centres in zip(range(1, 4), iterate(cu, data, 5), strict=False):
            print(f"step {count}: the first centre is {centres[0].numpy().round(2)}")
