"""The rewritten PTX gives what the PTX as written gives, for each kind of construct and compiler setting."""

import os

import numpy as np
import pytest
from test_against_host_compiler import PARAMETERS, SIZE, Program

import outspan

SEEDS = range(int(os.environ.get("OUTSPAN_TEST_SEEDS", "20")))
N = 1 << 15
VALUES = np.random.default_rng(0).integers(-(2**31), 2**31, N, np.int32)
PRELUDE = """
struct Mixed { char c; short s; bool b; double d; };
struct Large { int v[37]; };
__device__ const char *const names[] = {"ab", "cde", "f"};
__device__ __noinline__ Mixed mix(Mixed p, char k, bool z) {
  p.c += k; p.s *= 3; p.b ^= z; p.d += p.c; return p; }
__device__ __noinline__ void add(int *p, const int *q, int n) { for (int j = 0; j < n; ++j) p[j] += q[j]; }
"""
WHOLE = {
    "carries": """unsigned l, h;
        asm("add.cc.u32 %0, %2, %3; addc.u32 %1, %2, 0;" : "=&r"(l), "=r"(h) : "r"(a[i]), "r"(a[i + 1]));
        o[i] = l ^ h;""",
    "narrow parameters": """Mixed p = mix({(char)a[i], (short)a[i + 1], a[i] > 0, 1.5}, t, t & 2);
        o[i] = p.c + p.s + p.b + (int)p.d + byte;""",
    "byte registers": """asm("{.reg .b8 p, q, s, u; mov.b32 {p, q, s, u}, %1; mov.b32 %0, {u, s, q, p};}"
        : "=r"(o[i]) : "r"(a[i]));""",
    "predicates": """asm("{.reg .pred p, q; setp.lt.s32 p|q, %1, 0; @p mov.s32 %0, 5; @q ld.s32 %0, [%2];}"
        : "+r"(o[i]) : "r"(a[i]), "l"(a + 1));""",
    "library calls": "o[i] = (int)(1e6 * sin(a[i] * 1e3)) + (int)(1e3 * pow(1.0001, a[i] % 1000));",
    "one function on every space": """__shared__ int s[256]; int v[2] = {t, 1};
        s[2 * t] = 1; s[2 * t + 1] = 2;
        add(v, a + 2 * i, 2); add(s + 2 * t, v, 2); add(o + 2 * i, s + 2 * t, 2);""",
    "pointers in constants": "o[i] = names[(unsigned)a[i] % 3][0] + names[1][t % 3];",
    "hints": """__stcs(o + i, __ldcs(a + i) + __ldca(a + i + 1)); __nanosleep(5);
        asm volatile("prefetch.global.L2 [%0];" :: "l"(a + i));""",
    "local copies": "Large b = ((const Large *)a)[i % 50]; b.v[t % 37]++; o[i] = b.v[i % 37];",
    "dynamic shared memory": """extern __shared__ char d[]; __shared__ double q[3]; unsigned size;
        asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
        d[t] = a[i]; q[t % 3] = 1; __syncthreads(); o[i] = d[127 - t] + size + q[1];""",
    "rounded pointers": "o[i] = *(const int *)(((size_t)(a + i) + 15) & ~(size_t)15);",
    "shared addresses by hand": """__shared__ int s[128]; s[t] = a[i]; __syncthreads();
        unsigned address = __cvta_generic_to_shared(s + (t ^ 5));
        asm volatile("ld.shared.s32 %0, [%1];" : "=r"(o[i]) : "r"(address));""",
}
SPLIT = {
    "parts of vectors": """for (; i < n / 4; i += step) {
        int4 v = ((const int4 *)a)[i]; o[4 * i] = v.y ^ v.w; }""",
    "pointers as counters": """const int *q = a + i;
        for (int *p = o + i; p < o + n; p += step, q += step) *p = *q;""",
    "a bound in floats": "for (int m = ceilf((float)n / 3); i < m; i += step) o[3 * i] = a[n - 1 - i];",
    "downwards": "for (long j = n - 1 - i; j >= 0; j -= step) o[j] = a[j] + (int)sinf(a[j]);",
}
SETTINGS = [[], ["-arch=compute_100"]]


@pytest.fixture(scope="module")
def contexts():
    options = [{"device": "cpu"}, {"device": "cuda"}, {"device": "cuda", "device_memory": "64KiB"}]
    contexts = [outspan.connect(**one) for one in options]
    yield contexts
    for context in contexts:
        context.close()


def result_of(cu, body, options):
    source = f"""{PRELUDE}
        __global__ void __launch_bounds__(128, 2) k(int *o, const int *a, int n, char byte) {{
          int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, step = gridDim.x * blockDim.x;
          {body} }}"""
    out = cu.zeros(N, np.int32)
    cu.buildkernel(source, "k", options=options)(8, 128, 128)(out, cu.array(VALUES), N, -3)
    assert out.numpy().any()
    return out.numpy()


@pytest.mark.parametrize("options", [*SETTINGS, ["-G"]], ids=str)
@pytest.mark.parametrize("name", WHOLE)
def test_whole(contexts, name, options):
    np.testing.assert_array_equal(*(result_of(cu, WHOLE[name], options) for cu in contexts[:2]))


@pytest.mark.parametrize("options", SETTINGS, ids=str)
@pytest.mark.parametrize("name", SPLIT)
def test_split(contexts, name, options):
    np.testing.assert_array_equal(*(result_of(cu, SPLIT[name], options) for cu in contexts[::2]))


def test_random_programs_fault_on_both_devices_or_on_neither(contexts):
    def outcome(cu, program, out_size, in_size):
        out = cu.zeros(out_size, np.uint32)
        kernel = cu.buildkernel(f"__global__ void k({PARAMETERS}) {{ {program.body} }}", "k")
        kernel(3, (8, 3, 2))(out, cu.array(VALUES[:in_size]), 7, 33)
        try:
            return out.numpy().tobytes()
        except outspan.KernelError:
            return "fault"

    faults = 0
    for seed in SEEDS:
        sizes = 4 * 144 - seed % 3, SIZE - [0, 1, 30, 700][seed % 4]
        on_cpu, on_gpu = (outcome(cu, Program(seed), *sizes) for cu in contexts[:2])
        assert on_cpu == on_gpu, seed
        faults += on_cpu == "fault"
    assert len(SEEDS) / 5 < faults < len(SEEDS) * 4 / 5
