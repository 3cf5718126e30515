"""Loops that carry state, and atomic reductions, split."""

import numpy as np
import pytest
from kernels import blocks
from patterns import INDEX, STRIDE, Case, N, Patterns, numbers, pair

import outspan

pattern = Patterns()
SHUFFLES = "for (int d = 16; d > 0; d /= 2) s += __shfl_down_sync(~0u, s, d);"
TREE = """__syncthreads();
    for (int d = blockDim.x / 2; d > 0; d /= 2) {
      if (threadIdx.x < d) part[threadIdx.x] += part[threadIdx.x + d];
      __syncthreads();
    }
    if (threadIdx.x == 0) out[blockIdx.x] = part[0];"""


def by_thread(values, threads):
    """A row for each trip of a grid-stride loop, padded with zeroes."""
    return np.pad(values, (0, -len(values) % threads)).reshape(-1, threads)


def case(body, out, values, expected, grid=4, block=64, shared=0, kind="float"):
    source = f"__global__ void k({kind} *out, const {kind} *in, int n) {{ {body} }}"
    return Case(source, grid, block, (out, values, len(values)), expected, shared)


@pattern
def dot_product_by_shuffles_and_an_atomic():
    x, y = pair()
    source = f"""__global__ void k(double *out, const float *x, const float *y, int n) {{
        double s = 0; {STRIDE} s += x[i] * y[i];
        {SHUFFLES} if (threadIdx.x % 32 == 0) atomicAdd(out, s); }}"""
    return Case(source, 8, 128, (np.ones(1), x, y, N), [1 + x.astype(float) @ y])


@pattern
def sum_by_a_tree_and_a_store_for_each_block():
    x = numbers(N)
    body = f"extern __shared__ float part[]; float s = 0; {STRIDE} s += in[i]; part[threadIdx.x] = s; {TREE}"
    return case(body, numbers(4), x, by_thread(x, 256).sum(0).reshape(4, 64).sum(1), shared=256)


@pattern
def sum_kept_in_shared_memory():
    x = numbers(N)
    body = f"__shared__ float part[64]; part[threadIdx.x] = 0; {STRIDE} part[threadIdx.x] += in[i]; {TREE}"
    return case(body, numbers(2), x, by_thread(x, 128).sum(0).reshape(2, 64).sum(1), grid=2)


@pattern
def sum_in_one_block():
    x = numbers(N)
    body = f"""__shared__ float part[256]; float s = 0;
        for (int i = threadIdx.x; i < n; i += blockDim.x) s += in[i];
        part[threadIdx.x] = s; {TREE}"""
    return case(body, numbers(1), x, [x.sum()], grid=1, block=256)


@pattern
def sums_on_a_grid_of_three_dimensions():
    x = numbers((700, 2, 4, 2, 2, 3, 4))
    body = """__shared__ float all[24];
        int t = (threadIdx.z * 3 + threadIdx.y) * 4 + threadIdx.x;
        int own = ((blockIdx.z * 4 + blockIdx.y) * 2 + blockIdx.x) * 24 + t;
        double s = 0; float q = 0; all[t] = 0;
        for (int i = own; i < n; i += 384) s += in[i], q -= in[i] * in[i], all[t] += in[i];
        __syncthreads();
        out[own] = s + q + all[23 - t];"""
    sums = x.sum(0).reshape(16, 24)
    expected = (sums + sums[:, ::-1]).ravel() - (x * x).sum(0).ravel()
    return case(body, numbers(384), x.ravel(), expected, grid=(2, 4, 2), block=(4, 3, 2))


@pattern
def rounding_is_that_of_the_whole_launch():
    x = np.random.default_rng(0).random(N, np.float32)
    body = f"float s = 0; {STRIDE} s += in[i]; {INDEX} out[i] = s;"
    return case(body, numbers(256), x, np.cumsum(by_thread(x, 256), 0, np.float32)[-1])


@pattern
def running_value_stored_in_each_trip():
    y, x = pair(dtype=np.int32)
    expected = np.cumsum(by_thread(x, 256), 0).ravel()[:N]
    return case(f"int s = 0; {STRIDE} out[i] = s += in[i];", y, x, expected, kind="int")


@pattern
def running_value_kept_in_an_array():
    x, start = numbers(N), numbers(256)
    source = f"""__global__ void k(float *__restrict__ out, const float *__restrict__ in, int n) {{
        int t = blockIdx.x * blockDim.x + threadIdx.x;
        {STRIDE} out[t] += in[i]; }}"""
    return Case(source, 4, 64, (start, x, N), start + by_thread(x, 256).sum(0))


@pattern
def store_ahead_of_the_loop():
    x = numbers(N)
    body = f"int t = blockIdx.x * blockDim.x + threadIdx.x; out[t] = 3; {STRIDE} out[t] += in[i];"
    return case(body, numbers(256), x, 3 + by_thread(x, 256).sum(0))


@pattern
def maximum_by_compare_and_swap():
    x = np.random.default_rng(0).random(N, np.float32)
    body = f"""float s = 0; {STRIDE} s = fmaxf(s, in[i]);
        int *place = (int *)out, old = *place, seen;
        do {{
          seen = old;
          old = atomicCAS(place, seen, __float_as_int(fmaxf(s, __int_as_float(seen))));
        }} while (old != seen);"""
    return case(body, np.zeros(1, np.float32), x, [x.max()])


@pattern
def place_of_the_minimum():
    x = np.random.default_rng(0).permutation(N).astype(np.int32)
    body = f"""int best = 1 << 30, place = -1; bool is_odd = false;
        {STRIDE} {{ if (in[i] < best) best = in[i], place = i; is_odd ^= in[i] & 1; }}
        {INDEX} out[i] = is_odd ? -place : place;"""
    places = (by_thread(x - N, 256).argmin(0) * 256 + np.arange(256)) * (1 - by_thread(x, 256).sum(0) % 2 * 2)
    return case(body, numbers(256, np.int32), x, places, kind="int")


@pattern
def counts_in_a_local_array():
    x = numbers(N, np.int32)
    body = f"""int own[8] = {{}}; {STRIDE} ++own[in[i] & 7];
        for (int b = 0; b < 8; ++b) atomicAdd(out + b, own[b]);"""
    return case(body, np.ones(8, np.int32), x, 1 + np.bincount(x & 7), kind="int")


@pattern
def histogram():
    x = numbers(N, np.int32) + 50
    body = INDEX + "if (i < n) atomicAdd(&out[in[i]], 1);"
    start = numbers(100, np.int32)
    return case(body, start, x, start + np.bincount(x), blocks(N), 256, kind="int")


@pattern
def histogram_in_shared_memory():
    x = numbers(N, np.int32) + 50
    body = f"""__shared__ int bins[100];
        for (int b = threadIdx.x; b < 100; b += blockDim.x) bins[b] = 0;
        __syncthreads();
        {STRIDE} atomicAdd(&bins[in[i]], 1);
        __syncthreads();
        for (int b = threadIdx.x; b < 100; b += blockDim.x) atomicAdd(&out[b], bins[b]);"""
    return case(body, np.ones(100, np.int32), x, 1 + np.bincount(x), grid=2, kind="int")


@pattern
def every_kind_of_update():
    x = np.random.default_rng(0).integers(-(1 << 30), 1 << 30, N, np.int32) & ~0x300 | 0x50
    body = f"""{STRIDE} {{
        atomicAdd(out, in[i]); atomicMin(out + 1, in[i]); atomicMax(out + 2, in[i]);
        atomicAnd(out + 3, in[i]); atomicOr(out + 4, in[i]); atomicXor(out + 5, in[i]);
        atomicMin((unsigned *)out + 6, in[i]); atomicMax((unsigned *)out + 7, in[i]); }}"""
    start = np.array([5, 0, 1 << 30, 0x1F, 0x100, 7, -1, 0], np.int32)
    updates = [np.add, np.minimum, np.maximum, np.bitwise_and, np.bitwise_or, np.bitwise_xor]
    expected = [f.reduce(x, initial=first, dtype=np.int32) for f, first in zip(updates, start, strict=False)]
    unsigned = np.array([x.view(np.uint32).min(), x.view(np.uint32).max()]).view(np.int32)
    return case(body, start, x, [*expected, *unsigned], kind="int")


@pattern
def sums_in_a_table_indexed_by_data():
    points, labels, start = numbers((50_000, 4)), numbers(50_000, np.int32) % 10, numbers((10, 4))
    source = f"""__global__ void k(float *sums, const float *points, const int *labels, int n, int d) {{
        {INDEX} if (i >= n) return;
        for (int j = 0; j < d; ++j) atomicAdd(&sums[labels[i] * d + j], points[i * d + j]); }}"""
    expected = start.copy()
    np.add.at(expected, labels, points)
    return Case(source, blocks(50_000), 256, (start, points, labels, 50_000, 4), expected)


test_pattern_matches_numpy = pattern.as_test()


def test_workers_update_private_copies_and_only_the_table_travels():
    made = histogram()
    with outspan.connect(workers=3, device_memory="128KiB") as cu:
        bins, values = cu.array(made.arguments[0]), cu.array(made.arguments[1])
        launcher = cu.buildkernel(made.source, "k")(made.grid, made.block)
        for _ in range(3):
            launcher(bins, values, N)
        np.testing.assert_array_equal(bins.numpy(), 3 * made.expected - 2 * made.arguments[0])
        assert 0 < cu.stats()["bytes_between_workers"] <= 3 * 3 * 400


def test_code_around_a_carrying_loop_prints_once(capfd):
    body = f"""if (threadIdx.x == 0) printf("before\\n");
        float s = 0; {STRIDE} s += in[i];
        if (threadIdx.x == 0) printf("after %.0f\\n", s);"""
    with outspan.connect(device_memory="64KiB") as cu:
        source = f"__global__ void k(const float *in, int n) {{ {body} }}"
        cu.buildkernel(source, "k")(1, 64)(cu.array(np.ones(64_000, np.float32)), 64_000)
        assert cu.stats()["pieces"] > 4
    assert capfd.readouterr().out == "before\nafter 1000\n"


def test_a_loop_that_overwrites_what_was_read_ahead_of_it_is_not_cut():
    source = f"""__global__ void k(float *x, int n) {{
        float first = x[threadIdx.x], s = 0;
        {STRIDE} x[i] = s += first; }}"""
    with outspan.connect(device_memory="64KiB") as cu:
        launcher = cu.buildkernel(source, "k")(1, 64)
        with pytest.raises(outspan.CapacityError, match="may overwrite what line 2 reads from 'x'"):
            launcher(cu.zeros(N, np.float32), N)
