"""Scales an array of 4 MB on a device of 1 MiB: ./dev exec python examples/scale.py"""

import numpy as np

import outspan

SOURCE = """
__global__ void scale(float *x, float a, size_t n) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  if (i < n) x[i] *= a;
}"""

with outspan.connect(device_memory="1MiB") as cu:
    n = 1_000_000
    x = cu.array(np.full(n, 1.5, np.float32))
    scale = cu.buildkernel(SOURCE, "scale")((n + 255) // 256, 256)
    print(scale.explain(x, 2.0, n))
    scale(x, 2.0, n)
    print(f"x[{n - 1}] = {x[-1]:g}, after {cu.stats()['pieces']} pieces")
