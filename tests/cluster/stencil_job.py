"""Runs a stencil on the workers of OUTSPAN_WORKERS, checks it, and prints a line of JSON on them.

With --pause it does so again, in the same context, for each line that it reads.
"""

import json
import os
import sys

import numpy as np

import outspan

SMOOTH = """
__global__ void smooth(int *out, const int *in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[max(i - 1, 0)] ^ in[i] + in[min(i + 1, n - 1)];
}"""
SMALL_DEVICE = "256KiB"
"""Too small for the arrays, so that every worker gets a part."""


def run_stencil(cu, n=1 << 18):
    model = np.random.default_rng(0).integers(0, 1000, n, np.int32)
    smooth = cu.buildkernel(SMOOTH, "smooth")(n // 256, 256)
    now, following = cu.array(model), cu.zeros(n, np.int32)
    for _ in range(3):
        smooth(following, now, n)
        padded = np.pad(model, 1, "edge")
        now, following, model = following, now, padded[:-2] ^ model + padded[2:]
    np.testing.assert_array_equal(now, model)
    workers = [worker for worker in cu.stats()["workers"] if worker["alive"]]
    assert all(worker["pieces"] > 0 for worker in workers), workers
    return {
        "workers": [worker["address"] for worker in workers],
        "hosts": [worker["address"].rpartition(":")[0] for worker in workers],
        "peak_bytes": max(device["peak_bytes"] for worker in workers for device in worker["devices"]),
    }


def report(cu):
    with open(os.environ["OUTSPAN_TOKEN_FILE"]) as token:
        print(json.dumps({**run_stencil(cu), "token": token.read()}), flush=True)


def main():
    with outspan.connect(device_memory=SMALL_DEVICE) as context:
        report(context)
        kept = context.zeros(1 << 24, np.int32)  # It is large enough to be spread.
        kept.fill(7)
        context.sync()
        for _ in sys.stdin if "--pause" in sys.argv else ():
            report(context)
            assert (kept.numpy() == 7).all()


if __name__ == "__main__":
    main()
