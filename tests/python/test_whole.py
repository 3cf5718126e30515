"""What cannot be proven to split runs whole, says why, and is refused only when it does not fit."""

import numpy as np
import pytest
from kernels import blocks

import outspan

N = 1 << 16
RNG = np.random.default_rng(0)
ORDER = RNG.permutation(N).astype(np.int32)
VALUES = RNG.integers(0, 1000, N, np.int32)

# The body is on line 3. Then come what the reason must name, and how to check `out`.
CASES = {
    "scatter": (
        "out[order[i]] = in[i];",
        "'out' is indexed by loaded data",
        lambda out: out[ORDER] == VALUES,
    ),
    "gather": (
        "out[i] = in[in[i] * 40503u % 65536];",
        "'in' is indexed by loaded data",
        lambda out: out == VALUES[VALUES * 40503 % 65536],
    ),
    "tickets": (
        "out[atomicAdd(order + 1, 1) - first] = in[i];",
        "line 3",
        lambda out: np.sort(out) == np.sort(VALUES),
    ),
    "search": (
        "int j = i; while (in[j] > 500 && j > 0) j = (j - 1) / 2; out[i] = in[j];",
        "'in' is indexed by",
        lambda out: (out <= 500) | (out == VALUES[0]),
    ),
    "last block": (
        "out[i] = in[i]; __threadfence(); if (atomicAdd(order + 1, 1) == first + 65535) out[0] = -1;",
        "line 3",
        lambda out: out == np.append(-1, VALUES[1:]),
    ),
    "pointer in memory": (
        "__shared__ const int *p[2]; p[i % 2] = i % 2 ? in : order; __syncthreads();"
        "out[i] = p[first < 0][i];",
        "pointer at line 3",
        lambda out: out == ORDER,
    ),
}


def prepare(cu, body):
    source = f"""__global__ void k(int *out, const int *in, int *order, int first) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        {body} }}"""
    arguments = cu.zeros(N, np.int32), cu.array(VALUES), cu.array(ORDER), ORDER[1]
    return cu.buildkernel(source, "k")(blocks(N), 256), arguments


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("name", CASES)
def test_runs_whole_and_right(name, workers):
    body, reason, is_right = CASES[name]
    with outspan.connect(workers=workers, device_memory="1MiB") as cu:
        launcher, arguments = prepare(cu, body)
        plan = launcher.explain(*arguments)
        launcher(*arguments)
        assert is_right(arguments[0].numpy()).all()
    assert plan.pieces == 1
    assert reason in plan.reason
    assert f"It runs whole: {plan.reason}.\nTo let it split, " in str(plan)


@pytest.mark.parametrize("name", CASES)
def test_too_large_is_a_capacity_error_that_loses_nothing(name):
    body, reason, _ = CASES[name]
    with outspan.connect(device_memory="64KiB") as cu:
        launcher, arguments = prepare(cu, body)
        assert reason in launcher.explain(*arguments).reason
        with pytest.raises(outspan.CapacityError, match=r"'k' needs .* device_memory is 64 KiB") as caught:
            launcher(*arguments)
        assert reason in str(caught.value)
        assert not arguments[0].numpy().any()
        assert cu.stats()["launches"] == 0


def test_an_int_index_that_may_wrap_is_not_split():
    source = """__global__ void k(char *x, size_t n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < (long long)n) x[i] = 1; }"""
    with outspan.connect(device_memory="64MiB") as cu:
        kernel = cu.buildkernel(source, "k")
        small, large = cu.zeros(1 << 30, np.int8), cu.zeros(3 << 30, np.int8)
        assert kernel(1 << 22, 256).explain(small, len(small)).reason == ""
        assert "size_t" in kernel(3 << 22, 256).explain(large, len(large)).reason


def test_a_grid_stride_counter_that_may_wrap_is_not_split():
    source = """__global__ void k(char *x, unsigned n) {
        for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
          x[i] = 1; }"""
    with outspan.connect(device_memory="64MiB") as cu:
        launcher, x = cu.buildkernel(source, "k")(100, 256), cu.zeros(1 << 32, np.int8)
        assert launcher.explain(x, 1 << 31).reason == ""
        assert "wrap" in launcher.explain(x, (1 << 32) - 1).reason
