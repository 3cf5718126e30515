"""Does a job with Dask Array, in chunks of the option `chunk_bytes`.

It is tuned as an expert would: the threaded scheduler, which copies nothing between processes; reads and
writes without a lock; and all sweeps of a chunk in one task, so that the data passes through memory once.
"""

import json
import os
import time
from dataclasses import asdict
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from bench.disk.job import ELEMENT_BYTES, Job, Outcome

Chunk = NDArray[np.uint32]


class Output:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def __setitem__(self, index: tuple[slice], chunk: Chunk) -> None:
        os.pwrite(self.descriptor, chunk.data, index[0].start * ELEMENT_BYTES)


def read(path: str, block_info: dict[None, Any]) -> Chunk:
    [(begin, end)] = block_info[None]["array-location"]
    return np.fromfile(path, np.uint32, end - begin, offset=begin * ELEMENT_BYTES)


def update(chunk: Chunk, sweeps: int) -> Chunk:
    out = np.empty_like(chunk)
    for _ in range(sweeps):
        chunk = np.multiply(chunk, 3, out=out)
        chunk += 1
    return chunk


def stencil(chunk: Chunk, sweeps: int) -> Chunk:
    buffers = np.empty_like(chunk), np.empty_like(chunk)
    for sweep in range(sweeps):
        out = buffers[sweep % 2]
        np.add(chunk[:-2], chunk[2:], out=out[1:-1])
        out[[0, -1]] = chunk[[0, -2]] + chunk[[1, -1]]
        chunk = out
    return chunk


def run(job: Job) -> Outcome:
    sweeps, meta = job.case.sweeps, np.empty(0, np.uint32)
    start = time.perf_counter()
    chunks = da.core.normalize_chunks(int(job.options["chunk_bytes"]) // ELEMENT_BYTES, (job.count,))
    x = da.map_blocks(read, job.source, chunks=chunks, meta=meta)
    if job.case.kernel == "sum":
        total = x.sum(dtype=np.uint32).compute(scheduler="threads")
        seconds = time.perf_counter() - start
        total.tofile(job.result)
        return Outcome(seconds)
    if job.case.kernel == "update":
        x = x.map_blocks(update, sweeps=sweeps, meta=meta)
    else:
        x = x.map_overlap(stencil, depth=sweeps, boundary="none", sweeps=sweeps, meta=meta)
    with open(job.result, "wb") as file:
        da.store(x, Output(file.fileno()), lock=False, scheduler="threads")
        os.fsync(file.fileno())
    return Outcome(time.perf_counter() - start)


if __name__ == "__main__":
    print(json.dumps(asdict(run(Job.given()))))
