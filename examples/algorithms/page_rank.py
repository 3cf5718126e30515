"""Ranks the nodes of a sparse graph, whose incoming edges are in compressed rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import outspan

DAMPING = 0.85
SOURCE = """
__global__ void share_out(float *shares, float *stranded, const float *ranks, const int *degrees, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
    shares[i] = degrees[i] > 0 ? ranks[i] / degrees[i] : 0;
    if (degrees[i] == 0) sum += ranks[i];
  }
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x % 32 == 0) atomicAdd(stranded, sum);
}

__global__ void collect(float *ranks, const int *starts, const int *sources, const float *shares,
                        const float *stranded, float damping, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = *stranded / n;
  for (int j = starts[i]; j < starts[i + 1]; ++j) sum += shares[sources[j]];
  ranks[i] = (1 - damping) / n + damping * sum;
}"""


def iterate(
    cu: outspan.Context, starts: NDArray[np.int32], sources: NDArray[np.int32]
) -> Iterator[outspan.Array]:
    """Gives the ranks after each step."""
    n = len(starts) - 1
    share_out = cu.buildkernel(SOURCE, "share_out")(8, 128)
    collect = cu.buildkernel(SOURCE, "collect")((n + 127) // 128, 128)
    rows, edges = cu.array(starts), cu.array(sources)
    degrees = cu.array(np.bincount(sources, minlength=n).astype(np.int32))
    ranks = cu.array(np.full(n, 1 / n, np.float32))
    shares, stranded = cu.zeros(n, np.float32), cu.zeros(1, np.float32)
    while True:
        stranded.fill(0)
        share_out(shares, stranded, ranks, degrees, n)
        collect(ranks, rows, edges, shares, stranded, DAMPING, n)
        yield ranks


def problem(n: int, degree: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Edges come from anywhere but the last tenth of the nodes."""
    random = np.random.default_rng(0)
    starts = np.append(0, np.cumsum(random.geometric(1 / degree, n))).astype(np.int32)
    return starts, random.integers(0, n - n // 10, starts[-1], np.int32)


if __name__ == "__main__":
    starts, sources = problem(1_000_000, 24)
    with outspan.connect(device_memory=sources.nbytes // 8) as cu:
        for count, ranks in zip(range(1, 6), iterate(cu, starts, sources), strict=False):
            print(f"step {count}: the highest rank is {ranks.numpy().max():.3e}")
