"""Does a job with Outspan. Its options are those of `connect`, and the flags `preloads` and `watches`."""

import json
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import numpy as np

import outspan
from bench.disk.job import Job, Outcome
from bench.processes import held_bytes, memory_status

HEAD = """__global__ void k(unsigned *out, unsigned *in, size_t rows, size_t width) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x, n = rows * width;"""
BODIES = {
    "sum": """unsigned s = 0;
      for (; i < n; i += blockDim.x * (size_t)gridDim.x) s += in[i];
      atomicAdd(out, s);""",
    "update": "if (i < n) in[i] = 3 * in[i] + 1;",
    "stencil": "if (i < n) out[i] = in[i ? i - 1 : 0] + in[i + 1 < n ? i + 1 : i];",
    "columns": "unsigned s = 0; for (size_t r = 0; r < rows; ++r) s += in[r * width + i]; out[i] = s;",
    "transpose": """size_t r = blockIdx.y * (size_t)blockDim.y + threadIdx.y;
      if (r < rows) out[i * rows + r] = in[r * width + i];""",
}


def launcher(kernel: outspan.Kernel, job: Job) -> outspan.Launcher:
    name = job.case.kernel
    if name == "transpose":
        return kernel((job.width // 16, (job.rows + 15) // 16), (16, 16))
    return kernel({"sum": 64, "columns": job.width // 256}.get(name, job.count // 256), 256)


def build(cu: outspan.Context, job: Job) -> outspan.Launcher:
    """Runs it once on one row, as the fixed cost of a worker's first launch would flatter large data."""
    kernel = cu.buildkernel(HEAD + BODIES[job.case.kernel] + "}", "k")
    launcher(kernel, replace(job, rows=1))(*(cu.zeros(job.width, np.uint32) for _ in range(2)), 1, job.width)
    cu.sync()
    return launcher(kernel, job)


@contextmanager
def peaks_of(pids: list[int]) -> Iterator[list[int]]:
    """The list is filled at the end."""
    peaks, stop = [0] * len(pids), threading.Event()

    def watch() -> None:
        while pids and not stop.wait(0.005):
            peaks[:] = map(max, peaks, map(held_bytes, pids))

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield peaks
        finally:
            stop.set()
    watching.result()
    peaks[:] = map(max, peaks, map(held_bytes, pids), (memory_status(pid)["VmHWM"] for pid in pids))


def run(job: Job) -> Outcome:
    options: dict[str, Any] = dict(job.options)
    preloads, watches = options.pop("preloads", False), options.pop("watches", False)
    with outspan.connect(**options) as cu:
        launch = build(cu, job)
        pids = [os.getpid(), *(worker["pid"] for worker in cu.stats()["workers"])]
        in_memory = cu.array(np.memmap(job.source, np.uint32, "r")) if preloads else None
        with peaks_of(pids if watches else []) as peaks:
            start = time.perf_counter()
            x = cu.load(job.source, dtype=np.uint32) if in_memory is None else in_memory
            y = cu.zeros(job.second_count, np.uint32)
            result = x if job.case.ends_in_source else y
            for _ in range(job.case.sweeps):
                launch(y, x, job.rows, job.width)
                if job.case.waits:
                    cu.sync()
                if job.case.kernel == "stencil":
                    x, y = y, x
            if job.case.saves:
                result.save(job.result)
            cu.sync()
            seconds = time.perf_counter() - start
        if not job.case.saves:
            result.save(job.result)
    return Outcome(seconds, peaks)


if __name__ == "__main__":
    print(json.dumps(asdict(run(Job.given()))))
