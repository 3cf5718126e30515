"""Loads, stores, atomics, copies and special registers."""

import numpy as np
import pytest
from assembly import build
from reals import BF16, F16

import outspan


def run(cu, parameters, body, *arrays, grid=1, block=32, shared=0, architecture=None, prelude=""):
    """Returns the first array."""
    source = f"""{prelude}
        __global__ void k({parameters}) {{ int t = threadIdx.x, i = blockIdx.x * blockDim.x + t; {body} }}"""
    arguments = [cu.array(array) for array in arrays]
    build(cu, source, architecture)(grid, block, shared)(*arguments)
    return arguments[0].numpy()


def test_cache_hints_change_nothing(cu):
    a = np.arange(32, dtype=np.int32)
    body = """unsigned long long policy; int v;
        asm("createpolicy.fractional.L2::evict_last.b64 %0, 0.5;" : "=l"(policy));
        asm volatile("prefetch.global.L2 [%0]; applypriority.global.L2::evict_normal [%0], 128;" :: "l"(a));
        asm("ld.global.nc.L1::no_allocate.L2::cache_hint.L2::128B.s32 %0, [%1], %2;"
            : "=r"(v) : "l"(a + i), "l"(policy));
        v += __ldg(a + i) + __ldca(a + i) + __ldcg(a + i) + __ldcs(a + i) + __ldlu(a + i) + __ldcv(a + i);
        __stwb(out + i, v), __stcg(out + 32 + i, v), __stcs(out + 64 + i, v), __stwt(out + 96 + i, v);
        asm volatile("st.global.L2::cache_hint.s32 [%0], %1, %2;"
            :: "l"(out + 128 + i), "r"(v), "l"(policy));"""
    out = run(cu, "int *out, const int *a", body, np.zeros((5, 32), np.int32), a, architecture=80)
    np.testing.assert_array_equal(out, [7 * a] * 5)


def test_asynchronous_copies(cu):
    a = np.arange(1, 1 + 64 * 16, dtype=np.uint32).astype(np.uint8).reshape(64, 16) | 1
    body = """__shared__ uint4 s[5][64];
        for (int row = 0; row < 5; ++row) s[row][t] = make_uint4(~0u, ~0u, ~0u, ~0u);
        __pipeline_memcpy_async(&s[0][t], a + t, 16);
        __pipeline_memcpy_async(&s[1][t], a + t, 8, 3);
        __pipeline_commit();
        auto to = [&](int row) { return (unsigned)__cvta_generic_to_shared(&s[row][t]); };
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(to(2)), "l"(a + t), "r"(t % 17));
        asm volatile("{ .reg .pred p; setp.ge.s32 p, %2, 40; cp.async.ca.shared.global [%0], [%1], 4, p;"
                     "@p cp.async.cg.shared.global.L2::128B [%3], [%4], 16; }"
                     :: "r"(to(3)), "l"(a + (t < 40 ? t : 9999)), "r"(t), "r"(to(4)), "l"(a + t));
        __pipeline_wait_prior(0);
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
        for (int row = 0; row < 5; ++row) out[row * 64 + 63 - t] = s[row][63 - t];"""
    expected = np.full((5, 64, 16), 255, np.uint8)
    for t in range(64):
        for row, (size, read) in enumerate(
            [(16, 16), (8, 5), (16, t % 17), (4, 4 * (t < 40)), (16 * (t >= 40),) * 2]
        ):
            expected[row, t, :size] = [*a[t, :read], *[0] * (size - read)]
    out = run(
        cu,
        "uint4 *out, const uint4 *a",
        body,
        0 * expected,
        a,
        block=64,
        architecture=80,
        prelude="#include <cuda_pipeline.h>",
    )
    np.testing.assert_array_equal(out, expected)


def test_float_atomics_flush_subnormals_except_in_shared_memory(cu):
    body = """__shared__ float s[2];
        s[0] = s[1] = out[0];
        atomicAdd(out + 1, out[0]); atomicAdd(s, out[0]);
        for (int side = 0; side < out[5]; ++side) atomicAdd(side ? s + 1 : out + 2, out[0]);
        out[3] = s[0], out[4] = s[1];"""
    tiny = 2.0**-140
    out = run(cu, "float *out", body, np.float32([tiny, tiny, tiny, 0, 0, 2]), block=1)
    assert list(out[1:5]) == [0, 0, 2 * tiny, 2 * tiny]


@pytest.mark.parametrize(("name", "real"), [("f16", F16), ("bf16", BF16)])
def test_narrow_atomics_on_edge_values(cu, name, real):
    rules = {
        "add": real.add,
        "min": lambda a, b: real.extreme(min, a, b),
        "max": lambda a, b: real.extreme(max, a, b),
    }
    old, operands = np.array(np.meshgrid(real.edges(), real.edges()), np.uint16).reshape(2, -1)
    n = len(old) // 4
    body = "".join(
        f"""asm volatile("atom.global.{operation}.noftz.v2.{name}x2 {{%0, %1}}, [%2], {{%3, %4}};"
              : "=r"(out[{2 * row + 1} * {n} + i].x), "=r"(out[{2 * row + 1} * {n} + i].y)
              : "l"(out + {2 * row} * {n} + i), "r"(a[i].x), "r"(a[i].y));"""
        for row, operation in enumerate(rules)
    )
    start = np.array([[old, 0 * old]] * 3)
    out = run(
        cu,
        "uint2 *out, const uint2 *a",
        body,
        start.view(np.uint32),
        operands.view(np.uint32),
        block=n,
        architecture=90,
    )
    for (updated, returned), rule in zip(out.view(np.uint16).tolist(), rules.values(), strict=True):
        assert updated == list(map(rule, old.tolist(), operands.tolist()))
        assert returned == old.tolist()


def test_contended_atomics_of_16_bits(cu):
    body = """atomicAdd(out + i % 3, __half(1));
        atomicAdd((__half2 *)out + 2, __floats2half2_rn(0.5f, -1));
        unsigned short *count = (unsigned short *)out + 3, old = 0, seen;
        do seen = old, old = atomicCAS(count, seen, seen + 1); while (old != seen);"""
    out = run(
        cu, "__half *out", body, np.zeros(6, np.float16), grid=24, block=64, prelude="#include <cuda_fp16.h>"
    )
    assert [*out[:3], out.view(np.uint16)[3], *out[4:]] == [512, 512, 512, 1536, 768, -1536]


def test_atomics_with_scopes_orders_and_vectors(cu):
    body = """asm volatile("red.release.gpu.global.add.u64 [%0], %1;" :: "l"(out), "l"(1ULL << 32));
        long long v = (i - 70LL) << 33;
        atomicMin_system(out + 1, v); atomicMax_block(out + 2, v);
        asm volatile("atom.acq_rel.sys.xor.b64 %0, [%1], %0;" : "+l"(v) : "l"(out + 3));
        atomicAdd((float4 *)(out + 4), make_float4(1, 2, 3, i));
        atomicDec((unsigned *)(out + 6), 9);"""
    out = run(cu, "long long *out", body, np.zeros(7, np.int64), block=99, architecture=90)
    assert list(out[:4]) == [99 << 32, -70 << 33, 28 << 33, np.bitwise_xor.reduce(np.arange(-70, 29) << 33)]
    assert [*out[4:6].view(np.float32), out[6]] == [99, 198, 297, 4851, 1]


def test_spaces_of_generic_addresses(cu):
    body = """__shared__ int s[4]; int own[4];
        int *p = t == 0 ? out : t == 1 ? s : own;
        out[t] = __isGlobal(p) + 2 * __isShared(p) + 4 * __isLocal(p);"""
    assert list(run(cu, "int *out", body, np.zeros(3, np.int32), block=3)) == [1, 2, 4]


READ = r"""
    #define READ(name) [] { unsigned v; asm volatile("mov.u32 %0, %%" name ";" : "=r"(v)); return v; }()
    #define READ64(name) [] { long long v; asm volatile("mov.u64 %0, %%" name ";" : "=l"(v)); return v; }()"""


def test_clocks_advance(cu):
    clocks = ["clock64()", "(unsigned)clock()", 'READ64("globaltimer")', 'READ("globaltimer_lo")']
    body = "".join(
        f"{{ auto start = {clock}, now = start; while (now - start < 20000) now = {clock}; "
        f"out[{row} * 64 + i] = now - start; }}"
        for row, clock in enumerate(clocks)
    )
    assert run(cu, "long long *out", body, np.zeros((4, 64), np.int64), block=64, prelude=READ).min() >= 20000


def test_registers_of_the_machine(cu):
    body = """__shared__ int s[64]; s[t] = t; __syncthreads();
        out[0 * 64 + t] = READ("smid") < READ("nsmid") && READ("warpid") < READ("nwarpid");
        out[1 * 64 + t] = READ("total_smem_size") + s[63 - t] + t - 63;
        out[2 * 64 + t] = READ("dynamic_smem_size");
        out[3 * 64 + t] = READ64("gridid");"""
    out = run(cu, "int *out", body, np.zeros((4, 64), np.int32), block=64, shared=128, prelude=READ)
    assert [set(row) for row in out] == [{1}, {384}, {128}, {1}]


def test_the_analysis_does_not_presume_where_a_thread_runs():
    with outspan.connect(device_memory="64KiB") as cu:
        kernel = build(cu, READ + '\n__global__ void k(int *out) { out[blockIdx.x + READ("smid")] = 1; }')
        assert "where a thread runs" in kernel(2**16, 1).explain(cu.zeros(2**17, np.int32)).reason


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("*x = tex2D<float>(handle, 0, 0);", "textures"),
        ("surf1Dwrite(*x, handle, 0);", "surfaces"),
        (
            'asm volatile("{ .reg .b32 r; ldmatrix.sync.aligned.m8n8.x1.b16 {r}, [%0]; }" :: "l"(x));',
            "tensor-core",
        ),
        ('unsigned r; asm("mov.u32 %0, %%envreg2;" : "=r"(r)); *x = r;', "grid-wide synchronisation"),
        ('asm volatile("barrier.cluster.arrive;");', "clusters"),
        ("if (*x) k<<<1, 1>>>(x, 0);", "dynamic parallelism"),
        ('asm volatile("mbarrier.init.b64 [%0], 1;" :: "l"(x));', "asynchronous barriers"),
        ('asm volatile("{ .reg .b128 r; atom.exch.b128 r, [%0], r; }" :: "l"(x));', "128 bits"),
        ('asm("add.rs.f32 %0, %0, %0;" : "+f"(*x));', "add.rs.f32"),
        ('asm("{ .reg .b16 h; add.f32.f16 %0, h, %0; }" : "+f"(*x));', "add.f32.f16"),
        ('asm("{ .reg .v2 .f32 v; ld.v2.f32 v, [%0]; }" :: "l"(x));', "ld.v2.f32"),
    ],
)
def test_what_is_missing_is_named_with_its_line(cu, statement, words):
    with pytest.raises(outspan.CompileError, match=f"^Line 3 uses [^\n]*{words}"):
        build(cu, f"__global__ void k(float *x, unsigned long long handle) {{\n  x[1] = 0;\n  {statement} }}")
