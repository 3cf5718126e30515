"""Times a new process from `connect` to its first result, with an empty disk cache and with a warm one."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

COLD_RUNS, WARM_RUNS, TARGET_MS = 3, 9, 150
STAGES = ["connect", "build", "result"]
BODY = """
__global__ void scale(float *x, float a, size_t n) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  if (i < n) x[i] *= a;
}"""
# A header that no kernel needs is left out, so this one has to use it.
WITH_CUB = """
#include <cub/block/block_reduce.cuh>
__global__ void scale(float *x, float a, size_t n) {
  __shared__ cub::BlockReduce<int, 256>::TempStorage scratch;
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  int threads = cub::BlockReduce<int, 256>(scratch).Sum(1);
  if (i < n) x[i] *= threadIdx.x == 0 ? a * threads / 256 : a;
}"""
SOURCES = {
    "no headers": BODY,
    "half, libcu++": "#include <cuda_fp16.h>\n#include <cuda/std/type_traits>\n" + BODY,
    "CUB": WITH_CUB,
}


def script(source: str) -> list[float]:
    """The milliseconds of each stage."""
    import numpy as np

    import outspan

    n = 1 << 16
    values = np.arange(n, dtype=np.float32)
    marks = [time.perf_counter()]
    with outspan.connect() as cu:
        marks.append(time.perf_counter())
        scale = cu.buildkernel(source, "scale")
        marks.append(time.perf_counter())
        x = cu.array(values)
        scale(n // 256, 256)(x, 2.0, n)
        result = x.numpy()
        marks.append(time.perf_counter())
    np.testing.assert_array_equal(result, 2 * values)
    return list(1000 * np.diff(marks))


def run(name: str, cache: str) -> list[float]:
    settings = {**os.environ, "OUTSPAN_CACHE_DIR": cache}
    settings.pop("OUTSPAN_CACHE_SIZE", None)
    settings.setdefault("OUTSPAN_DEVICE", "cpu")
    return json.loads(subprocess.check_output([sys.executable, __file__, name], env=settings))


def main() -> None:
    titles = ["cold", "warm", "ratio", "target", *STAGES]
    print(f"{'median ms':<16}" + "".join(f"{title:>9}" for title in titles))
    for name in SOURCES:
        with tempfile.TemporaryDirectory() as folder:
            cold = [run(name, f"{folder}/{index}") for index in range(COLD_RUNS)]
            warm = [run(name, f"{folder}/0") for _ in range(WARM_RUNS)]
        slow, quick = (statistics.median(map(sum, runs)) for runs in (cold, warm))
        stages = "".join(f"{statistics.median(stage):>9.1f}" for stage in zip(*warm, strict=True))
        print(f"{name:<16}{slow:>9.1f}{quick:>9.1f}{quick / slow:>9.2f}{TARGET_MS:>9}{stages}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(script(SOURCES[sys.argv[1]])))
    else:
        main()
