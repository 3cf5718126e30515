"""Random divergent programs give on the device what they give as host C++, a thread at a time.

OUTSPAN_TEST_SEEDS sets how many.
"""

import ctypes
import os
import subprocess

import numpy as np
import pytest
from kernels import needs_compiler
from random_programs import SIZE, Program

pytestmark = needs_compiler

SEEDS = range(int(os.environ.get("OUTSPAN_TEST_SEEDS", "60")))
PARAMETERS = "unsigned *out, const unsigned *in, unsigned p, unsigned q"
BLOCKS = [
    (32, 1, 1),
    (64, 1, 1),
    (100, 1, 1),
    (16, 4, 1),
    (8, 3, 2),
    (5, 7, 1),
    (2, 9, 2),
    (48, 2, 1),
    (8, 8, 2),
    (1, 1, 1),
]
HOST_PRELUDE = """
void __syncthreads() {}
struct Dim { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim = {3, 1, 1};
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
#define RUN(k) extern "C" void run_##k(unsigned *out, unsigned *in, unsigned p, unsigned q, Dim *block) { \\
  blockDim = *block; \\
  for (blockIdx.x = 0; blockIdx.x < 3; ++blockIdx.x) \\
  for (threadIdx.z = 0; threadIdx.z < block->z; ++threadIdx.z) \\
  for (threadIdx.y = 0; threadIdx.y < block->y; ++threadIdx.y) \\
  for (threadIdx.x = 0; threadIdx.x < block->x; ++threadIdx.x) k(out, in, p, q); }
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    library = tmp_path_factory.mktemp("host") / "programs.so"
    kernels = [f"void k{seed}({PARAMETERS}) {{ {Program(seed).body} }} RUN(k{seed})" for seed in SEEDS]
    command = ["c++", "-w", "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
    subprocess.run(command, input="\n".join([HOST_PRELUDE, *kernels]), text=True, check=True)
    return ctypes.CDLL(str(library))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(cu, host, seed):
    program = Program(seed)
    kernel = cu.buildkernel(f"__global__ void k({PARAMETERS}) {{ {program.body} }}", "k")
    data = np.random.default_rng(seed).integers(0, 2**32, SIZE, np.uint32)
    for block in program.random.sample(BLOCKS, 2):
        p, q = program.constant(), program.constant()
        expected, size = np.zeros(12 * np.prod(block), np.uint32), np.array(block, np.uint32)
        host[f"run_k{seed}"](expected.ctypes, data.ctypes, ctypes.c_uint(p), ctypes.c_uint(q), size.ctypes)
        out = cu.zeros(len(expected), np.uint32)
        kernel(3, block)(out, cu.array(data), p, q)
        np.testing.assert_array_equal(out.numpy(), expected, program.body)
