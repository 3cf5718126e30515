"""Approximate instructions and CUDA's maths library, within the errors that NVIDIA documents."""

import math

import numpy as np
import pytest
from assembly import build

SAMPLES = 2048
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 2, 0.5]
NAMES = {np.float16: "__half", np.float32: "float", np.float64: "double"}
PRELUDE = r"""#define PTX(text) [&] { float d; asm(text " %0, %1;" : "=f"(d) : "f"(a)); return d; }()
    #define PTX16(text) [&] { short d; asm(text " %0, %1;" : "=h"(d) : "h"((short &)a)); return (T &)d; }()
    """


def spread(dtype, low, high):
    """Half of them evenly, and half evenly in the exponent."""
    rng = np.random.default_rng(0)
    count, info = SAMPLES // 2, np.finfo(dtype)
    sizes = 2.0 ** rng.uniform(
        info.minexp - info.nmant, np.log2(min(max(-low, high), float(info.max) / 2)), count
    )
    scattered = np.clip(sizes * rng.choice([-1, 1] if low < 0 else [1], count), low, high)
    even = rng.uniform(max(low, -1000), min(high, 1000), count - len(SPECIAL))
    return np.concatenate([SPECIAL, even, scattered]).astype(dtype)


def evaluate(cu, dtype, ranges, block=32, options=(), architecture=None):
    """For each expression in `a` and `b`: its operands, as long doubles, and its results."""
    a = np.array([spread(dtype, *limits) for limits in ranges.values()])
    b = np.random.default_rng(1).uniform(-8, 8, SAMPLES).astype(dtype)
    lines = "".join(
        f"{{ T a = as[{row} * {SAMPLES} + i]; out[{row} * {SAMPLES} + i] = {text}; }}\n"
        for row, text in enumerate(ranges)
    )
    source = f"""{"#include <cuda_fp16.h>" if dtype is np.float16 else ""}
        {PRELUDE}typedef {NAMES[dtype]} T;
        __global__ void k(T *out, const T *as, const T *bs) {{
          int i = blockIdx.x * blockDim.x + threadIdx.x; T b = bs[i]; {lines} }}"""
    out = cu.zeros(a.shape, dtype)
    build(cu, source, architecture, options)(SAMPLES // block, block)(out, cu.array(a), cu.array(b))
    return zip(ranges, a.astype(np.longdouble), [b.astype(np.longdouble)] * len(a), out.numpy(), strict=True)


def assert_close(text, operands, results, exact, ulps, absolute=0):
    """NVIDIA counts ulps from the correctly rounded result."""
    rounded = exact.astype(results.dtype)
    error = abs(results.astype(np.longdouble) - rounded)
    allowed = np.maximum(ulps * np.spacing(abs(rounded)).astype(np.longdouble), absolute)
    is_good = (results == rounded) | (np.isnan(results) & np.isnan(rounded)) | (error <= allowed)
    worst = np.argmin(is_good)
    assert is_good.all(), f"{text} of {operands[worst]} is {results[worst]!r}, not {rounded[worst]!r}"


def flushed(x):
    return np.where(abs(x) < 2.0**-126, 0 * x, x)


ALL, POSITIVE = (-math.inf, math.inf), (0, math.inf)
APPROXIMATIONS = {  # range, function, ulps, absolute error
    'PTX("ex2.approx.f32")': ((-160, 130), np.exp2, 2, 0),
    'PTX("ex2.approx.ftz.f32")': ((-160, 130), lambda a: flushed(np.exp2(a)), 2, 0),
    'PTX("ex2.approx.f32") + 0 * b': (ALL, np.exp2, 2, 0),
    'PTX("ex2.approx.ftz.f32") + 0 * b': (ALL, lambda a: flushed(np.exp2(a)), 2, 0),
    'PTX("lg2.approx.f32")': (ALL, np.log2, 2, 2**-22),
    'PTX("lg2.approx.ftz.f32")': ((0, 4), lambda a: np.log2(flushed(a)), 2, 2**-22),
    "__sinf(a)": ((-math.pi, math.pi), np.sin, 0, 2**-21.41),
    "__cosf(a)": ((-math.pi, math.pi), np.cos, 0, 2**-21.19),
    'PTX("sin.approx.ftz.f32")': ((-314, 314), np.sin, 0, 2**-14.7),
    'PTX("cos.approx.ftz.f32")': ((-314, 314), np.cos, 0, 2**-14.7),
    "fmaxf(fabsf(__sinf(a)), fmaxf(fabsf(__cosf(a)), 1))": (ALL, np.ones_like, 0, 0),
    'PTX("rcp.approx.f32")': (ALL, np.reciprocal, 1, 0),
    'PTX("sqrt.approx.f32")': (ALL, np.sqrt, 1, 0),
    'PTX("rsqrt.approx.f32")': (ALL, lambda a: 1 / np.sqrt(a), 2, 0),
    'PTX("rsqrt.approx.ftz.f32")': (ALL, lambda a: 1 / np.sqrt(flushed(a)), 2, 0),
    "__fdividef(3, a)": (ALL, lambda a: np.where(abs(a) > 2.0**126, 0, 3 / a), 2, 0),
}


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("block", [32, 1])
def test_approximate_instructions(each_cu, block):
    for text, a, _, results in evaluate(
        each_cu, np.float32, {text: rule[0] for text, rule in APPROXIMATIONS.items()}, block
    ):
        _, function, ulps, absolute = APPROXIMATIONS[text]
        assert_close(text, a, results, function(a), ulps, absolute)


def test_approximations_are_exact_at_powers_of_two(each_cu):
    source = """__global__ void k(float *out) {
        int n = threadIdx.x - 126; float x = __int_as_float(threadIdx.x + 1 << 23);
        out[threadIdx.x] = (exp2f(n) == x) + (__log2f(x) == n) + (__fdividef(1, x) * x == 1) +
                           (__cosf(n * 0.f) == 1) + (n % 2 || rsqrtf(x) == exp2f(-n / 2)); }"""
    out = each_cu.zeros(253, np.float32)
    build(each_cu, source)(1, 253)(out)
    assert set(out.numpy()) == {5}


def test_hyperbolic_tangent_and_half_functions(cu):
    for text, a, _, results in evaluate(
        cu, np.float32, {'PTX("tanh.approx.f32")': (-12, 12)}, architecture=75
    ):
        assert_close(text, a, results, np.tanh(a), 2**12)
    rules = {
        'PTX16("ex2.approx.f16")': np.exp2,
        'PTX16("tanh.approx.f16")': np.tanh,
        "hexp(a)": np.exp,
        "hlog(a)": np.log,
    }
    rules |= {"hsin(a)": np.sin, "hsqrt(a)": np.sqrt, "hrcp(a)": np.reciprocal, "hfloor(a)": np.floor}
    for text, a, _, results in evaluate(cu, np.float16, dict.fromkeys(rules, (-20, 20)), architecture=75):
        assert_close(text, a, results, rules[text](a), 1)


def from_math(function):
    """In doubles, so it may be an ulp off itself."""

    def total(x):
        try:
            return function(x)
        except ValueError:
            return math.copysign(math.inf, x) if x == 0 else math.nan

    return lambda a, _: np.array([total(float(x)) for x in a], np.longdouble)


def unary(function):
    return lambda a, _: function(a)


LIBRARY = {  # range, function, ulps for floats and for doubles
    "exp(a)": ((-760, 720), unary(np.exp), 2, 1),
    "exp2(a)": ((-1100, 1100), unary(np.exp2), 2, 1),
    "exp10(a)": ((-50, 50), lambda a, _: 10**a, 2, 1),
    "expm1(a)": ((-100, 100), unary(np.expm1), 1, 1),
    "log(a)": (ALL, unary(np.log), 1, 1),
    "log2(a)": (POSITIVE, unary(np.log2), 1, 1),
    "log10(a)": (POSITIVE, unary(np.log10), 2, 1),
    "log1p(a)": ((-1, 1e30), unary(np.log1p), 1, 1),
    "sin(a)": (ALL, unary(np.sin), 2, 2),
    "cos(a)": ((-1e6, 1e6), unary(np.cos), 2, 2),
    "tan(a)": ((-1e6, 1e6), unary(np.tan), 4, 2),
    "asin(a)": ((-1, 1), unary(np.arcsin), 2, 2),
    "acos(a)": ((-1, 1), unary(np.arccos), 2, 2),
    "atan2(a, b)": (ALL, np.arctan2, 3, 2),
    "sinh(a)": ((-95, 95), unary(np.sinh), 3, 2),
    "cosh(a)": ((-95, 95), unary(np.cosh), 2, 1),
    "tanh(a)": ((-20, 20), unary(np.tanh), 2, 1),
    "asinh(a)": (ALL, unary(np.arcsinh), 3, 3),
    "atanh(a)": ((-1, 1), unary(np.arctanh), 3, 2),
    "pow(a, b)": (ALL, np.power, 4, 2),
    "cbrt(a)": (ALL, unary(np.cbrt), 1, 1),
    "rsqrt(a)": (ALL, lambda a, _: 1 / np.sqrt(a), 2, 1),
    "hypot(a, b)": (ALL, np.hypot, 3, 2),
    "erf(a)": ((-7, 7), from_math(math.erf), 2, 2 + 1),
    "erfc(a)": ((-7, 28), from_math(math.erfc), 4, 5 + 1),
    "fmod(a, b)": (ALL, np.fmod, 0, 0),
    "round(a)": (ALL, lambda a, _: np.trunc(a + np.copysign(0.5, a)), 0, 0),
    "nextafter(a, b) != a": (ALL, lambda a, b: (a != b).astype(np.longdouble), 0, 0),
    "ldexp(a, (int)(b * 20))": (ALL, lambda a, b: np.ldexp(a, (b * 20).astype(int)), 0, 0),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_library(cu, dtype):
    for text, a, b, results in evaluate(cu, dtype, {text: rule[0] for text, rule in LIBRARY.items()}):
        _, function, *ulps = LIBRARY[text]
        assert_close(text, a, results, function(a, b), ulps[dtype is np.float64])
