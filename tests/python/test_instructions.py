"""Each construct means on every device what it means on a GPU."""

import math

import numpy as np
import pytest
from kernels import blocks

import outspan

C_TYPES = {
    np.int8: "signed char",
    np.uint8: "unsigned char",
    np.int16: "short",
    np.uint16: "unsigned short",
    np.int32: "int",
    np.uint32: "unsigned",
    np.int64: "long long",
    np.uint64: "unsigned long long",
    np.float32: "float",
    np.float64: "double",
}
INTEGERS = [dtype for dtype in C_TYPES if issubclass(dtype, np.integer)]


@pytest.fixture(scope="module")
def cu():
    with outspan.connect() as context:
        yield context


def evaluate(cu, expressions, a, b=None, result=None):
    """One row for each expression in `a` and `b`."""
    result = result or a.dtype.type
    lines = "".join(f"out[{row} * n + i] = {text};\n" for row, text in enumerate(expressions))
    source = f"""typedef {C_TYPES[a.dtype.type]} T;
        __global__ void k({C_TYPES[result]} *out, const T *as, const T *bs, int n) {{
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) {{ T a = as[i], b = bs[i]; {lines} }} }}"""
    out = cu.zeros((len(expressions), len(a)), result)
    cu.buildkernel(source, "k")(blocks(len(a), 96), 96)(
        out, cu.array(a), cu.array(a if b is None else b), len(a)
    )
    return dict(zip(expressions, out.numpy(), strict=True))


def run(cu, body, out, *inputs, grid=1, block=32, shared=0, prelude=""):
    """`body` sees the arrays as `out`, `a` and `b`."""
    names = zip(["out", "a", "b"], [out, *inputs], strict=False)
    parameters = ", ".join(f"{C_TYPES[array.dtype.type]} *{name}" for name, array in names)
    source = f"""{prelude}
        __global__ void k({parameters}) {{
          int t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
          int i = blockIdx.x * blockDim.x * blockDim.y * blockDim.z + t;
          {body} }}"""
    arrays = [cu.array(array) for array in (out, *inputs)]
    cu.buildkernel(source, "k")(grid, block, shared)(*arrays)
    return arrays[0].numpy()


def toward_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic(cu, dtype):
    info = np.iinfo(dtype)
    edges = np.array([info.min + 1, info.max, info.max - 1, 0, 1, 2, 7], dtype)
    a, b = np.random.default_rng(0).integers(info.min + 1, info.max, (2, 500), dtype)
    a, b = (
        np.append(np.repeat(edges, 7), a),
        np.append(np.tile(edges, 7), b >> (np.arange(500) % info.bits).astype(dtype)),
    )
    shift = info.bits - 1
    rules = {
        "a + b": lambda a, b: a + b,
        "a - b": lambda a, b: a - b,
        "a * b": lambda a, b: a * b,
        "b ? a / b : 0": lambda a, b: b and toward_zero(a, b),
        "b ? a % b : 0": lambda a, b: b and a - b * toward_zero(a, b),
        "a / 7 + a % 10": lambda a, b: toward_zero(a, 7) + a - 10 * toward_zero(a, 10),
        "(a & b) ^ (~a | 5)": lambda a, b: (a & b) ^ (~a | 5),
        f"a << (b & {shift})": lambda a, b: a << (b & shift),
        f"a >> (b & {shift})": lambda a, b: a >> (b & shift),
        "min(a, b) + 3 * max(a, b)": lambda a, b: min(a, b) + 3 * max(a, b),
        "(a < b) + 2 * (a == b) + 4 * (a >= 2)": lambda a, b: (a < b) + 2 * (a == b) + 4 * (a >= 2),
        "(a >> 3) & 15": lambda a, b: (a >> 3) & 15,
        "__popcll(a) + __clz((int)b)": lambda a, b: (a % 2**64).bit_count() + 32 - (b % 2**32).bit_length(),
        "__ffsll(a)": lambda a, b: (a & -a).bit_length(),
        "__brev(a)": lambda a, b: int(f"{a % 2**32:032b}"[::-1], 2),
        "__umul64hi(a, b)": lambda a, b: (a % 2**64) * (b % 2**64) >> 64,
        "__umulhi(a, b)": lambda a, b: (a % 2**32) * (b % 2**32) >> 32,
        "__byte_perm(a, b, 0x4401)": lambda a, b: (a >> 8 & 255) | (a & 255) << 8 | (b & 255) * 0x1010000,
    }
    for text, values in evaluate(cu, rules, a, b).items():
        expected = [rules[text](int(x), int(y)) % 2**info.bits for x, y in zip(a, b, strict=True)]
        assert [int(value) % 2**info.bits for value in values] == expected, text


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_arithmetic_is_exact(cu, dtype):
    edges = np.array(
        [0, -0.0, 1, -2.5, 3.5, np.inf, -np.inf, np.nan, np.finfo(dtype).smallest_subnormal], dtype
    )
    a, b = np.random.default_rng(0).normal(0, 100, (2, 500)).astype(dtype)
    a, b = np.append(np.repeat(edges, 9), a), np.append(np.tile(edges, 9), b)
    with np.errstate(all="ignore"):
        rules = {
            "a + b": a + b,
            "a * b": a * b,
            "a / b": a / b,
            "sqrt(a)": np.sqrt(a),
            "-fabs(a)": -abs(a),
            "fmin(a, b)": np.fmin(a, b),
            "fmax(a, b)": np.fmax(a, b),
            "floor(a)": np.floor(a),
            "ceil(a)": np.ceil(a),
            "rint(a)": np.rint(a),
            "trunc(a)": np.trunc(a),
            "fmod(a, b)": np.fmod(a, b),
            "copysign(a, b)": np.copysign(a, b),
            "(a < b) + 2 * (a != b) + 4 * !(a >= b)": (a < b) + 2 * (a != b) + 4 * ~(a >= b),
            "isnan(a) + 2 * isinf(a)": np.isnan(a) + 2 * np.isinf(a),
            "(float)a": a.astype(np.float32),
        }
    for text, values in evaluate(cu, rules, a, b).items():
        np.testing.assert_array_equal(values, rules[text], text)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_maths_library(cu, dtype):
    a, b = np.random.default_rng(0).uniform(0.05, 8, (2, 1000)).astype(dtype)
    x, y = a.astype(np.float64), b.astype(np.float64)
    plain = [
        "exp",
        "exp2",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "cbrt",
    ]
    rules = {f"{name}(a)": getattr(np, name)(x) for name in plain}
    rules |= {f"{name}(a)": np.vectorize(getattr(math, name))(x) for name in ["erf", "erfc", "atan", "asinh"]}
    rules |= {
        "pow(a, b)": x**y,
        "atan2(a, -b)": np.arctan2(x, -y),
        "hypot(a, b)": np.hypot(x, y),
        "rsqrt(a)": x**-0.5,
        "acos(a / 8)": np.arccos(x / 8),
        "tgamma(a)": np.vectorize(math.gamma)(x),
        "sin(a * 0x1p40f)": np.sin(x * 2**40),
    }
    for text, values in evaluate(cu, rules, a, b).items():
        np.testing.assert_allclose(values, rules[text], 8 * np.finfo(dtype).eps, err_msg=text)


def test_fast_intrinsics(cu):
    a = np.linspace(0.1, 3, 500, dtype=np.float32)
    rules = {"__expf(a)": np.exp(a), "__logf(a)": np.log(a), "__sinf(a)": np.sin(a), "__cosf(a)": np.cos(a)}
    rules |= {"__fdividef(1, a)": 1 / a, "__saturatef(a)": np.minimum(a, 1)}
    for text, values in evaluate(cu, rules, a).items():
        np.testing.assert_allclose(values, rules[text], 2e-6, 1e-6, err_msg=text)


def test_float_to_integer_saturates(cu):
    a = np.array([np.nan, 3e9, -3e9, -1.5, 2.5, 5e9], np.float32)
    rows = evaluate(
        cu, ["(int)a", "(unsigned)a", "__float2int_rn(a)", "__float2int_rd(a)"], a, result=np.int64
    )
    top = 2**31 - 1
    assert [list(row) for row in rows.values()] == [
        [0, top, -top - 1, -1, 2, top],
        [0, 3_000_000_000, 0, 0, 2, 2**32 - 1],
        [0, top, -top - 1, -2, 2, top],
        [0, top, -top - 1, -2, 2, top],
    ]


def test_products_fuse_with_sums_unless_a_rounding_is_named(cu):
    a, b = np.full(1, 1 + 2**-12, np.float32), np.full(1, 1 + 2**-11, np.float32)
    cases = {"a * a - b": 2**-24, "b - a * a": -(2**-24), "a * a + -b": 2**-24, "__fmul_rn(a, a) - b": 0}
    assert {text: evaluate(cu, [text], a, b)[text][0] for text in cases} == cases


def test_directed_rounding(cu):
    one, tiny = np.ones(1, np.float32), np.full(1, 1e-10, np.float32)
    rows = evaluate(cu, ["__fadd_ru(a, b)", "__fadd_rd(a, b)", "__fadd_rz(a, -b)"], one, tiny)
    assert [row[0] for row in rows.values()] == [1 + 2**-23, 1, 1 - 2**-24]


def test_division_by_zero_does_not_trap(cu):
    a, b = np.array([5, -(2**31), 6], np.int32), np.array([0, -1, 3], np.int32)
    assert evaluate(cu, ["a / b"], a, b)["a / b"][2] == 2


@pytest.mark.parametrize("block", [1, 5, 32, 33, 100, 1024, (3, 5, 2), (8, 8), (20, 3), (1, 64), (2, 2, 64)])
def test_divergent_loops_in_any_block(cu, block):
    def collatz(n):
        steps = 0
        while n != 1:
            n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
        return steps

    n = 3 * int(np.prod(block))
    body = """int steps = 0;
        for (long long n = i + 1; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
        out[i] = steps;"""
    assert list(run(cu, body, np.zeros(n, np.int32), grid=3, block=block)) == [
        collatz(i + 1) for i in range(n)
    ]


@pytest.mark.parametrize("block", [8, 64, 96, 1024, (16, 4), (7, 9)])
def test_scan_with_barriers_in_dynamic_shared_memory(cu, block):
    size = int(np.prod(block))
    a = np.arange(5 * size, dtype=np.int32) % 11
    body = f"""extern __shared__ int s[];
        s[t] = a[i];
        for (int d = 1; d < {size}; d *= 2) {{
          __syncthreads();
          int left = t >= d ? s[t - d] : 0;
          __syncthreads();
          s[t] += left;
        }}
        out[i] = s[t];"""
    out = run(cu, body, 0 * a, a, grid=5, block=block, shared=4 * size)
    np.testing.assert_array_equal(out, a.reshape(5, -1).cumsum(1).ravel())


def test_barrier_after_some_threads_have_left(cu):
    body = "__shared__ int s[128]; if (t >= 70) return; s[t] = t; __syncthreads(); out[t] = s[69 - t];"
    assert list(run(cu, body, np.zeros(70, np.int32), block=128)) == list(range(69, -1, -1))


def test_bitonic_sort(cu):
    a = np.random.default_rng(0).random(1024, np.float32)
    body = """__shared__ float s[256];
        s[t] = a[i];
        __syncthreads();
        for (int k = 2; k <= 256; k *= 2)
          for (int j = k / 2; j > 0; j /= 2) {
            int other = t ^ j;
            if (other > t && (s[t] > s[other]) == ((t & k) == 0)) {
              float v = s[t]; s[t] = s[other]; s[other] = v; }
            __syncthreads();
          }
        out[i] = s[t];"""
    np.testing.assert_array_equal(
        run(cu, body, 0 * a, a, grid=4, block=256), np.sort(a.reshape(4, -1)).ravel()
    )


@pytest.mark.parametrize("block", [64, (16, 4), (2, 32)])
def test_shuffles_and_votes(cu, block):
    a = np.random.default_rng(0).integers(0, 100, (4, 32), np.int32)
    lane = np.arange(32)
    rules = {
        "__shfl_sync(~0u, v, 5)": a[:, [5] * 32],
        "__shfl_sync(~0u, v, v, 16)": np.take_along_axis(a, lane // 16 * 16 + a % 16, 1),
        "__shfl_down_sync(~0u, v, 3)": a[:, np.where(lane < 29, lane + 3, lane)],
        "__shfl_up_sync(~0u, v, 2, 8)": a[:, np.where(lane % 8 >= 2, lane - 2, lane)],
        "(int)__shfl_xor_sync(~0u, (double)v, 9)": a[:, lane ^ 9],
        "__popc(__ballot_sync(~0u, v > 50))": (a > 50).sum(1, keepdims=True) + 0 * a,
        "__any_sync(~0u, v > 97) + 2 * __all_sync(~0u, v > 1)": ((a > 97).any(1) + 2 * (a > 1).all(1))[
            :, None
        ]
        + 0 * a,
    }
    body = "int v = a[i];" + "".join(f"out[{row} * 128 + i] = {text};" for row, text in enumerate(rules))
    out = run(cu, body, np.zeros((len(rules), 4, 32), np.int32), a, grid=2, block=block)
    np.testing.assert_array_equal(out, list(rules.values()))


def test_atomics(cu):
    a = np.random.default_rng(0).integers(-1000, 1000, 256 * 400, np.int32)
    body = """int v = a[i];
        atomicAdd(out, v); atomicMin(out + 1, v); atomicMax(out + 2, v); atomicOr(out + 3, v & 0x155);
        atomicXor(out + 4, v); atomicSub(out + 5, 1); atomicInc((unsigned *)out + 6, 999);
        int old = out[7], seen;
        do { seen = old; old = atomicCAS(out + 7, seen, seen + 2); } while (old != seen);"""
    expected = [
        a.sum(),
        a.min(),
        a.max(),
        0x155,
        np.bitwise_xor.reduce(a),
        -len(a),
        len(a) % 1000,
        2 * len(a),
    ]
    assert list(run(cu, body, np.zeros(8, np.int32), a, grid=400, block=256)) == expected


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64, np.float32, np.float64])
def test_histogram_through_shared_atomics(cu, dtype):
    a = np.random.default_rng(0).integers(0, 64, 128 * 100, np.uint8)
    body = f"""__shared__ {C_TYPES[dtype]} bins[64];
        if (t < 64) bins[t] = 0;
        __syncthreads();
        atomicAdd(&bins[a[i]], 1);
        __syncthreads();
        if (t < 64) atomicAdd(&out[t], bins[t]);"""
    np.testing.assert_array_equal(run(cu, body, np.zeros(64, dtype), a, grid=100, block=128), np.bincount(a))


def test_lock_inside_a_warp(cu):
    body = """while (atomicCAS(out, 0, 1) != 0) {}
        __threadfence(); ((volatile int *)out)[1] += 1; __threadfence();
        atomicExch(out, 0);"""
    assert list(run(cu, body, np.zeros(2, np.int32), grid=8, block=64)) == [0, 512]


def test_local_arrays_calls_and_constant_tables(cu):
    a = np.random.default_rng(0).integers(0, 100, (64, 9), np.int32)
    prelude = """__constant__ int weights[3] = {5, 7, 11};
        __device__ __noinline__ void sort(int *v, int n) {
          for (int p = 1; p < n; ++p)
            for (int q = p; q > 0 && v[q - 1] > v[q]; --q) {
              int x = v[q]; v[q] = v[q - 1]; v[q - 1] = x; } }"""
    body = """int v[9];
        for (int j = 0; j < 9; ++j) v[j] = a[9 * i + j];
        sort(v, 9);
        out[i] = v[4] * weights[i % 3];"""
    out = run(cu, body, np.zeros(64, np.int32), a, block=64, prelude=prelude)
    np.testing.assert_array_equal(out, np.median(a, 1) * np.resize([5, 7, 11], 64))


def test_switch_and_goto(cu):
    body = """int v = i;
        again: switch (v % 5) {
          case 0: v += 100; break;
          case 1: v *= 2;
          case 2: v += 1; break;
          case 3: v += 1; goto again;
          default: v = -v; }
        out[i] = v;"""
    expected = [[i + 100, 2 * i + 1, i + 1, -i - 1, -i][i % 5] for i in range(32)]
    assert list(run(cu, body, np.zeros(32, np.int32))) == expected


def test_tiled_matrix_product(cu):
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 50, 50)).astype(np.float32)
    body = """__shared__ float s[16][16], u[16][16];
        int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
        float sum = 0;
        for (int k = 0; k < 50; k += 16) {
          s[threadIdx.y][threadIdx.x] = y < 50 && k + threadIdx.x < 50 ? a[y * 50 + k + threadIdx.x] : 0;
          u[threadIdx.y][threadIdx.x] = x < 50 && k + threadIdx.y < 50 ? b[(k + threadIdx.y) * 50 + x] : 0;
          __syncthreads();
          for (int j = 0; j < 16; ++j) sum += s[threadIdx.y][j] * u[j][threadIdx.x];
          __syncthreads();
        }
        if (x < 50 && y < 50) out[y * 50 + x] = sum;"""
    np.testing.assert_array_equal(run(cu, body, 0 * a, a, b, grid=(4, 4), block=(16, 16)), a @ b)
