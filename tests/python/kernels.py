"""Kernels and helpers that several test files use."""

import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

DEVICE = os.environ.get("OUTSPAN_DEVICE", "cpu")
"""What the suite runs on: cpu or cuda."""
ON_GPU = DEVICE == "cuda"

needs_compiler = pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")

SCALE = """
__global__ void scale(float *x, float a, size_t n) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  if (i < n) x[i] *= a;
}"""

SHIFT = """
__global__ void shift(int *out, const int *in, int by, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i + by];
}"""

SMOOTH = """
__global__ void smooth(int *out, const int *in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[max(i - 1, 0)] ^ in[i] + in[min(i + 1, n - 1)];
}"""

SPIN = "__global__ void spin(volatile int *flag) { while (flag[0] == 0) flag[1] = 1; }"


def blocks(threads, block=256):
    return (threads + block - 1) // block


def smoothed(values):
    padded = np.pad(values, 1, "edge")
    return padded[:-2] ^ values + padded[2:]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
