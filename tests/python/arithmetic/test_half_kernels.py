"""Kernels that are written with cuda_fp16.h and cuda_bf16.h, and their arguments."""

import numpy as np
import pytest
from assembly import build
from reals import BF16, F16

import outspan

AXPY = """__global__ void k(T *y, T2 *pairs, const T *x, T a) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = __hgt(x[i], y[i]) ? __hfma(a, x[i], y[i]) : __hneg(x[i]);
    if (i < 64) pairs[i] = __hmul2(((const T2 *)x)[i], T2(a, __hadd(a, a))); }"""
HALF = "#include <cuda_fp16.h>\ntypedef __half T; typedef __half2 T2;\n" + AXPY
BFLOAT = f"""#include <cuda_bf16.h>
    typedef __nv_bfloat16 T; typedef __nv_bfloat162 T2;
    #if __CUDA_ARCH__ < 800
    #define __hfma(a, b, c) T(fma(double(a), double(b), double(c)))
    #endif
    {AXPY}"""


@pytest.fixture(scope="module")
def half_kernel(cu):
    return build(cu, HALF)(2, 64)


def check_axpy(cu, kernel, real, dtype):
    x, y = ([real.rounded(float(v)) for v in row] for row in np.random.default_rng(0).normal(0, 9, (2, 128)))
    arrays = [cu.array(np.array(row, np.uint16).view(dtype)) for row in (y, y, x)]
    kernel(*arrays, 0.3)
    a = real.rounded(0.3)
    sums, products = (array.numpy().view(np.uint16).tolist() for array in arrays[:2])
    assert sums == [
        real.fma(a, p, q) if real.value(p) > real.value(q) else p ^ real.sign
        for p, q in zip(x, y, strict=True)
    ]
    assert products == [real.mul(p, real.add(a, a) if i % 2 else a) for i, p in enumerate(x)]


@pytest.mark.parametrize("dtype", [np.float16, np.uint16])
def test_half(cu, half_kernel, dtype):
    check_axpy(cu, half_kernel, F16, dtype)


@pytest.mark.parametrize("architecture", [None, 90])
def test_bfloat16(cu, architecture):
    kernel = build(cu, BFLOAT, architecture)(2, 64)
    check_axpy(cu, kernel, BF16, np.uint16)
    halves = cu.zeros(128, np.float16)
    with pytest.raises(outspan.ArgumentError, match=r"float16.*bits as uint16"):
        kernel(halves, halves, halves, 1)


def test_wrong_half_arguments(cu, half_kernel):
    halves = cu.zeros(128, np.float16)
    with pytest.raises(outspan.ArgumentError, match=r"Argument 2.*float32"):
        half_kernel(halves, cu.zeros(128, np.float32), halves, 1)
    with pytest.raises(outspan.ArgumentError, match=r"Argument 4.*65520.*smaller"):
        half_kernel(halves, halves, halves, 65520)
