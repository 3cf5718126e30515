"""Indices that are loaded, functions that are not inlined, and pointers that are chosen split."""

import numpy as np
import pytest
from kernels import blocks
from patterns import INDEX, STRIDE, Case, N, Patterns, numbers, pair

import outspan

pattern = Patterns()
ROWS = 30_000
GATHER = f"""__global__ void k(float *out, const float *in, const int *index, int n) {{
    {INDEX} if (i < n) out[i] = in[index[i]]; }}"""


def nearby(places, count, reach=300, seed=0):
    return np.clip(places + np.random.default_rng(seed).integers(-reach, reach, len(places)), 0, count - 1)


def sparse_case(body, threads, columns_of, longest=24):
    lengths = np.random.default_rng(0).integers(0, longest, ROWS)
    rows = np.repeat(np.arange(ROWS), lengths)
    starts, columns = np.append(0, np.cumsum(lengths)).astype(np.int32), columns_of(rows).astype(np.int32)
    values, x = numbers(len(rows)), numbers(ROWS, seed=1)
    source = f"""__global__ void k(float *y, const int *starts, const int *columns, const float *values,
                                  const float *x, int n) {{ {INDEX} {body} }}"""
    expected = np.bincount(rows, values * x[columns], ROWS)
    return Case(
        source, blocks(threads, 128), 128, (numbers(ROWS), starts, columns, values, x, ROWS), expected
    )


ROW_FOR_EACH_THREAD = """if (i >= n) return;
    float s = 0;
    for (int j = starts[i]; j < starts[i + 1]; ++j) s += values[j] * x[columns[j]];
    y[i] = s;"""


@pattern
def banded_sparse_rows():
    return sparse_case(ROW_FOR_EACH_THREAD, ROWS, lambda rows: nearby(rows, ROWS), longest=8)


@pattern
def sparse_rows_with_columns_anywhere():
    return sparse_case(ROW_FOR_EACH_THREAD, ROWS, lambda rows: nearby(rows, ROWS, ROWS))


@pattern
def sparse_row_for_each_warp():
    body = """int row = i / 32; if (row >= n) return;
        float s = 0;
        for (int j = starts[row] + i % 32; j < starts[row + 1]; j += 32) s += values[j] * x[columns[j]];
        for (int d = 16; d > 0; d /= 2) s += __shfl_down_sync(~0u, s, d);
        if (i % 32 == 0) y[row] = s;"""
    return sparse_case(body, 32 * ROWS, lambda rows: nearby(rows, ROWS))


@pattern
def sparse_rows_in_a_grid_stride_loop():
    body = """for (; i < n; i += blockDim.x * gridDim.x) {
        y[i] = 0;
        for (int j = starts[i]; j < starts[i + 1]; ++j) y[i] += values[j] * x[columns[j]]; }"""
    return sparse_case(body, 256, lambda rows: nearby(rows, ROWS))


@pattern
def gather():
    out, x = pair()
    index = nearby(np.arange(N)[::-1], N).astype(np.int32)
    return Case(GATHER, blocks(N), 256, (out, x, index, N), x[index])


@pattern
def gather_of_rows_by_narrow_indices():
    table, index = numbers((60_000, 4)), nearby(np.arange(60_000), 60_000).astype(np.uint16)
    source = f"""__global__ void k(float *out, const float *table, const unsigned short *index,
                                  int n, int d) {{
        {STRIDE} for (int j = 0; j < d; ++j) out[i * d + j] = table[index[i] * d + j]; }}"""
    return Case(source, 2, 128, (numbers(table.shape), table, index, 60_000, 4), table[index])


@pattern
def gather_by_the_fields_of_structs():
    out, x = pair()
    edges = np.stack([nearby(np.arange(N), N), nearby(np.arange(N)[::-1], N)], 1).astype(np.int64)
    source = f"""struct Edge {{ long long from, to; }};
        __global__ void k(float *out, const float *x, const Edge *edges, int n) {{
          {INDEX} if (i < n) out[i] = x[edges[i].from] - x[edges[i].to]; }}"""
    return Case(source, blocks(N), 256, (out, x, edges, N), x[edges[:, 0]] - x[edges[:, 1]])


@pattern
def width_read_from_an_array():
    out, a = pair((800, 300))
    source = f"""__global__ void k(float *out, const float *in, const int *sizes) {{
        {INDEX} for (int j = 0; j < sizes[1]; ++j) out[i * sizes[1] + j] = in[i * sizes[1] + j] + j; }}"""
    return Case(source, 100, 8, (out, a, np.array(a.shape, np.int32)), a + np.arange(300))


def two_input_case(body, expected, functions=""):
    a, b = pair()
    source = f"""{functions}
        __global__ void k(float *out, const float *a, const float *b, int n, int flag) {{ {body} }}"""
    return Case(source, blocks(N) if INDEX in body else 4, 256, (numbers(N), a, b, N, 1), expected(a, b))


@pattern
def functions_that_are_not_inlined():
    functions = """__device__ __noinline__ float at(const float *p, int i, int n) { return p[min(i, n - 1)]; }
        __device__ __noinline__ void put(float *p, float2 v) { *p = v.x - v.y; }"""
    body = INDEX + "if (i < n) put(out + i, {at(a, i + 1, n), at(b, i, n)});"
    return two_input_case(body, lambda a, b: np.append(a[1:], a[-1]) - b, functions)


@pattern
def pointer_chosen_by_an_argument():
    return two_input_case(INDEX + "const float *p = flag ? b : a; if (i < n) out[i] = p[i];", lambda _, b: b)


@pattern
def pointer_chosen_by_data():
    body = STRIDE + "{ const float *p = a[i] > 0 ? a : b + n - 1 - 2 * i; out[i] = p[i]; }"
    return two_input_case(body, lambda a, b: np.where(a > 0, a, b[::-1]))


@pattern
def output_chosen_by_the_index():
    even, odd = pair()
    source = f"""__global__ void k(float *even, float *odd, int n) {{
        {STRIDE} (i % 2 ? odd : even)[i] += i; }}"""
    return Case(source, 4, 256, (even, odd, N), even + np.arange(N) * (1 - np.arange(N) % 2))


test_pattern_matches_numpy = pattern.as_test()


def test_summaries_are_kept_until_the_indices_are_written():
    x, index = numbers(N), np.arange(N, dtype=np.int32)
    reverse = "__global__ void k(int *a, int n) { " + STRIDE + " a[i] = n - 1 - a[i]; }"
    with outspan.connect(device_memory="256KiB", workers=2) as cu:
        out, source, places = cu.zeros(N, np.float32), cu.array(x), cu.array(index)
        launcher = cu.buildkernel(GATHER, "k")(blocks(N), 256)

        def scans_after_a_launch():
            launcher(out, source, places, N)
            np.testing.assert_array_equal(out.numpy(), x[index])
            return cu.stats()["bytes_summarised"] / index.nbytes

        assert [scans_after_a_launch(), scans_after_a_launch()] == [1, 1]
        places[1000] = index[1000] = 9000
        assert scans_after_a_launch() == 2
        places[1001] = index[1001] = 12_000
        assert scans_after_a_launch() == 3
        cu.buildkernel(reverse, "k")(4, 256)(places, N)
        index = N - 1 - index
        assert [scans_after_a_launch(), scans_after_a_launch()] == [4, 4]


def test_a_table_that_every_piece_reads_all_over_is_staged_once():
    table, index = numbers(60_000), np.random.default_rng(0).integers(0, 60_000, N, np.int32)
    with outspan.connect(device_memory="400KiB") as cu:
        out = cu.zeros(N, np.float32)
        cu.buildkernel(GATHER, "k")(blocks(N), 256)(out, cu.array(table), cu.array(index), N)
        np.testing.assert_array_equal(out.numpy(), table[index])
        stats = cu.stats()
    assert stats["bytes_to_device"] <= len(stats["workers"][0]["devices"]) * table.nbytes + index.nbytes


def test_a_launch_that_fits_scans_nothing(cu):
    out, x, index = (cu.zeros(N, kind) for kind in (np.float32, np.float32, np.int32))
    cu.buildkernel(GATHER, "k")(blocks(N), 256)(out, x, index, N)
    assert cu.stats()["bytes_summarised"] == 0


def test_an_index_out_of_range_is_a_kernel_error():
    index = np.arange(N, dtype=np.int32)
    index[-5] = N + 3
    with outspan.connect(device_memory="256KiB") as cu:
        out, x = cu.zeros(N, np.float32), cu.zeros(N, np.float32)
        cu.buildkernel(GATHER, "k")(blocks(N), 256)(out, x, cu.array(index), N)
        with pytest.raises(outspan.KernelError, match=f"offset {4 * (N + 3)} of 'in'"):
            cu.sync()


def test_indices_that_a_failed_launch_has_spoilt_raise_its_error():
    with outspan.connect(device_memory="256KiB") as cu:
        out, x, index = (cu.zeros(N, kind) for kind in (np.float32, np.float32, np.int32))
        cu.buildkernel("__global__ void bad(int *a, int n) { a[n] = 1; a[0] = 1; }", "bad")(1, 1)(index, N)
        with pytest.raises(outspan.KernelError, match="'bad' wrote"):
            cu.buildkernel(GATHER, "k")(blocks(N), 256)(out, x, index, N)
