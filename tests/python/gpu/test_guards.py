"""What would fault a GPU, or corrupt a neighbour in its pool, is a KernelError."""

import numpy as np
import pytest
from kernels import SHIFT, blocks

import outspan
from outspan import KernelError


@pytest.fixture(scope="module")
def cu():
    """One for all, as no failure may harm it."""
    with outspan.connect() as context:
        yield context


def run(cu, body, block=32, shared=0, size=64):
    source = f"""__constant__ int table[4] = {{1, 2, 3, 4}};
        struct Triple {{ int v[3]; }};
        __global__ void k(int *x, int *y, int one, Triple triple) {{ int t = threadIdx.x; {body} }}"""
    x, y = cu.zeros(size, np.int32), cu.zeros(size, np.int32)
    triple = np.array(([5, 6, 7],), [("v", "i4", 3)])[()]
    cu.buildkernel(source, "k")(1, block, shared)(x, y, 1, triple)
    return x.numpy()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("*(int4 *)(x + one) = int4{1, 2, 3, 4};", "misaligned"),
        ("x[t] = *(int *)((char *)y + one);", "misaligned"),
        (
            "__shared__ int s[9]; s[t % 9] = t; __syncthreads(); x[t] = *(int *)((char *)s + one);",
            "misaligned",
        ),
        ("((int4 *)x)[15 * one] = int4{1, 2, 3, 4};", "offset 248 of 'x', which has 248 bytes"),
        ("x[t] = table[t * one];", "outside a constant"),
        ("x[t] = triple.v[t * one * 99];", "outside"),
        (
            "extern __shared__ int s[]; s[t] = 1; __syncthreads(); x[t] = s[one];",
            "shared memory, which has 0 bytes",
        ),
        ("int *p = t % 2 == one ? x : y; p[t + 31] = 1;", "offset 248 of 'x'"),
        ("if (t == 3) x[99 * one] = 1; __syncthreads(); x[t] = __shfl_sync(~0u, t, 0);", "offset 396"),
        (
            "while (atomicCAS(y, 0, 1) != 0) {} x[99 * one] = 1; __threadfence(); atomicExch(y, 0);",
            "offset 396",
        ),
    ],
)
def test_faults(cu, body, message):
    with pytest.raises(KernelError, match=message):
        run(cu, body, size=62)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x[t] = table[t % 4] + triple.v[t % 3];", lambda t: t % 4 + 6 + t % 3),
        (
            """__shared__ int s[32]; int v[2] = {t, -t}; s[t] = 100 + t; y[t] = 200 + t; __syncthreads();
               const int *ways[4] = {s + t, v + one, y + t, table + 2}; x[t] = *ways[t * one % 4];""",
            lambda t: [100 + t, -t, 200 + t, 3][t % 4],
        ),
        ("x[t] = (x + t < x + 5) + 2 * (x == y) + 4 * ((size_t)y % 256);", lambda t: t < 5),
        ("for (int *p = x + t, *end = x + 32; p < end; p += 32 * one) *p = end - p;", lambda t: 32 - t),
        ("y[t] = ~0; __syncthreads(); x[t] = __shfl_sync(y[31 - t], t, 7);", lambda t: 7),
        ("x[t] = __syncthreads_count(t < 9) + 100 * __isGlobal(y);", lambda t: 109),
        (
            "int a = t, b = -t; for (int i = 0; i < 3 * one; ++i) { int c = a; a = b; b = c; } x[t] = a;",
            lambda t: -t,
        ),
    ],
)
def test_pointers_and_spaces_keep_their_meaning(cu, body, expected):
    assert list(run(cu, body)[:32]) == [expected(t) for t in range(32)]


def test_an_overrun_leaves_its_neighbours_in_the_pool_alone(cu):
    n = 4096
    shift = cu.buildkernel(SHIFT, "shift")
    source = cu.array(np.arange(3 * n, dtype=np.int32))
    before, small, after = (cu.zeros(n, np.int32) for _ in range(3))
    for array in (before, small, after):
        shift(blocks(n), 256)(array, source, 0, n)
    shift(blocks(2 * n), 256)(small, source, 5, 2 * n)
    with pytest.raises(KernelError, match="of 'out'"):
        cu.sync()
    for array in (before, after):
        np.testing.assert_array_equal(array, np.arange(n))


def test_a_fault_in_a_late_piece_names_the_launchs_block():
    n = 100_000
    with outspan.connect(device_memory="64KiB") as cu:
        cu.buildkernel(SHIFT, "shift")(blocks(n), 256)(cu.zeros(n, np.int32), cu.zeros(n, np.int32), 1, n)
        with pytest.raises(KernelError, match=rf"in block \({blocks(n) - 1}, 0, 0\)"):
            cu.sync()


def test_explain_tells_of_guards(cu):
    shift, x = cu.buildkernel(SHIFT, "shift")(1, 32), cu.zeros(32, np.int32)
    assert "check" not in str(shift.explain(x, x, 0, 32))
    assert "GPUs check 1 of its 2 accesses" in str(shift.explain(x, x, 1, 32))
