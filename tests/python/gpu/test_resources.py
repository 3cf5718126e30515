"""Shared memory, registers, constants and host memory."""

import re

import numpy as np
import pytest
from kernels import SCALE, SMOOTH, blocks, smoothed

import outspan


def test_all_the_shared_memory_that_the_gpu_allows(cu):
    source = """__global__ void k(int *out, int n) {
        __shared__ int fixed[32]; extern __shared__ int s[];
        for (int i = threadIdx.x; i < n; i += 32) s[i] = i;
        fixed[threadIdx.x] = 1;
        __syncthreads();
        out[threadIdx.x] = s[n - 1 - threadIdx.x] + fixed[31 - threadIdx.x]; }"""
    kernel, out = cu.buildkernel(source, "k"), cu.zeros(32, np.int32)
    with pytest.raises(outspan.ArgumentError, match="shared memory") as caught:
        kernel(1, 32, 1 << 20)(out, 32)
    most = int(re.search(r"from 0 to (\d+)", str(caught.value))[1])
    for size in [1024, 49 << 10, most, 1024]:
        kernel(1, 32, size)(out, size // 4)
        np.testing.assert_array_equal(out, size // 4 - np.arange(32))


def test_a_large_block_of_a_kernel_that_wants_many_registers(cu):
    source = """__global__ void k(unsigned *x, int rounds) {
        unsigned v[100], sum = 0;
        _Pragma("unroll") for (int j = 0; j < 100; ++j) v[j] = x[threadIdx.x] + j;
        for (int r = 0; r < rounds; ++r) {
          _Pragma("unroll") for (int j = 0; j < 100; ++j) v[j] = v[j] * v[(j + 1) % 100] + 1; }
        _Pragma("unroll") for (int j = 0; j < 100; ++j) sum += v[j];
        x[threadIdx.x] = sum; }"""
    v = np.arange(1024, dtype=np.uint32) + np.arange(100, dtype=np.uint32)[:, None]
    x = cu.array(v[0])
    cu.buildkernel(source, "k")(1, 1024)(x, 2)
    for j in [*range(100)] * 2:
        v[j] = v[j] * v[(j + 1) % 100] + 1
    np.testing.assert_array_equal(x, v.sum(0, np.uint32))


def test_constants_beyond_the_constant_bank(cu):
    source = """__constant__ int few[2] = {3, 4}; __device__ const int many[40000] = {1, 2, 5};
        __global__ void k(int *x) { int t = threadIdx.x; x[t] = few[t % 2] * many[t * t % 40000]; }"""
    x = cu.zeros(3, np.int32)
    cu.buildkernel(source, "k")(1, 3)(x)
    assert list(x) == [3, 8, 0]


def test_sweeps_stay_right_as_their_memory_gets_locked_and_freed():
    n = 9 << 20 | 5  # More than one part of locked memory, and no whole number of pages.
    with outspan.connect(device_memory="16MiB") as cu:
        smooth = cu.buildkernel(SMOOTH, "smooth")(blocks(n), 256)
        for seed in range(2):
            model = np.random.default_rng(seed).integers(0, 1000, n, np.int32)
            now, following = cu.array(model), cu.zeros(n, np.int32)
            for step in range(6):
                smooth(following, now, n)
                now, following, model = following, now, smoothed(model)
                if step % 2:
                    now[step] = model[step] = -1
            np.testing.assert_array_equal(now, model)


def test_the_pool_grows_under_data_that_stays_resident(cu):
    n = 5 << 20
    scale = cu.buildkernel(SCALE, "scale")(blocks(n), 256)
    arrays = [cu.array(np.full(n, value, np.float32)) for value in range(6)]
    for x in arrays * 2:
        scale(x, 2, n)
    stats = cu.stats()
    assert (stats["pieces"], stats["bytes_to_device"], stats["bytes_from_device"]) == (12, 6 * 4 * n, 0)
    assert [set(np.unique(x.numpy())) for x in arrays] == [{4 * value} for value in range(6)]
