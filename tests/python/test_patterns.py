"""Maps and stencils split."""

import numpy as np
from kernels import SMOOTH, blocks, smoothed
from patterns import INDEX, XY, Case, N, Patterns, numbers, pair

import outspan

pattern = Patterns()


def map_case(body, out, source, expected, grid=None, block=256, n=N):
    text = f"__global__ void k(float *out, const float *in, int n) {{ {body} }}"
    return Case(text, grid or blocks(n, block), block, (out, source, n), expected)


@pattern
def saxpy():
    y, x = pair()
    return map_case(INDEX + "if (i < n) out[i] += 3 * in[i];", y, x, y + 3 * x)


@pattern
def early_return():
    y, x = pair()
    expected = np.concatenate([y[:7], x[7:] * 2])
    return map_case(
        INDEX + "if (i >= n) return; if (i < 7) return; out[i] = 2 * in[i];", y, x, expected, block=100
    )


@pattern
def grid_far_too_large():
    y, x = pair()
    return map_case(INDEX + "if (i < n) out[i] = in[i];", y, x, x, grid=10 * blocks(N))


@pattern
def unclamped_halo():
    y, x = pair()
    expected = np.concatenate([y[:2], x[:-4] - x[4:], y[-2:]])
    return map_case(INDEX + "if (i >= 2 && i < n - 2) out[i] = in[i - 2] - in[i + 2];", y, x, expected)


@pattern
def clamped_halo():
    y, x = pair(dtype=np.int32)
    return Case(SMOOTH.replace("smooth", "k"), blocks(N), 256, (y, x, N), smoothed(x))


@pattern
def halo_clamped_by_conditions():
    y, x = pair()
    body = INDEX + "if (i < n) out[i] = in[i == 0 ? 0 : i - 1] + (i + 1 < n ? in[i + 1] : 0.f);"
    return map_case(body, y, x, np.append(x[0], x[:-1]) + np.append(x[1:], 0))


@pattern
def halo_in_a_loop():
    y, x = pair()
    body = """float sum = 0;
        for (int d = -5; d <= 5; ++d) {
          int j = i + d; if (j < 0) j = 0; if (j >= n) j = n - 1; sum += in[j]; }
        out[i] = sum;"""
    expected = np.convolve(np.pad(x, 5, "edge"), np.ones(11), "valid")
    return map_case(INDEX + "if (i >= n) return;" + body, y, x, expected)


@pattern
def halo_through_shared_memory():
    y, x = pair()
    body = """__shared__ float tile[258];
        int t = threadIdx.x + 1;
        tile[t] = i < n ? in[i] : 0;
        if (threadIdx.x == 0) tile[0] = i > 0 ? in[i - 1] : 0;
        if (threadIdx.x == blockDim.x - 1) tile[257] = i + 1 < n ? in[i + 1] : 0;
        __syncthreads();
        if (i < n) out[i] = tile[t - 1] + tile[t] + tile[t + 1];"""
    return map_case(INDEX + body, y, x, np.convolve(x, np.ones(3), "same"))


@pattern
def reversed_read():
    y, x = pair()
    return map_case(INDEX + "if (i < n) out[i] = in[n - 1 - i];", y, x, x[::-1])


@pattern
def reversed_in_place():
    y, _x = pair()
    body = "if (i < n / 2) { float t = out[i]; out[i] = out[n - 1 - i]; out[n - 1 - i] = t; }"
    return Case(f"__global__ void k(float *out, int n) {{ {INDEX} {body} }}", blocks(N), 256, (y, N), y[::-1])


@pattern
def interleaved():
    y, x = pair((N, 2))
    body = "if (i < n) { out[2 * i] = in[2 * i + 1]; out[2 * i + 1] = in[2 * i]; }"
    return map_case(INDEX + body, y, x, x[:, ::-1])


@pattern
def every_third_written():
    y, x = numbers((N, 3)), numbers(N)
    expected = y.copy()
    expected[:, 1] = x
    return map_case(INDEX + "if (i < n) out[3 * i + 1] = in[i];", y, x, expected)


@pattern
def store_that_depends_on_data():
    y, x = pair()
    return map_case(INDEX + "if (i < n && in[i] > 0) out[i] = in[i];", y, x, np.where(x > 0, x, y))


@pattern
def grid_stride():
    y, x = pair()
    body = INDEX + "for (; i < n; i += blockDim.x * gridDim.x) out[i] -= in[i];"
    return map_case(body, y, x, y - x, grid=6, block=128)


@pattern
def grid_stride_with_an_unrolling_hint():
    y, x = pair()
    body = INDEX + "\n#pragma unroll 4\n for (; i < n; i += blockDim.x * gridDim.x) out[i] = in[i];"
    return map_case(body, y, x, x, grid=6)


@pattern
def grid_stride_in_two_dimensions():
    y, x = pair((500, 301))
    body = """for (; y < n; y += blockDim.y * gridDim.y)
          for (int c = x; c < 301; c += blockDim.x * gridDim.x) out[y * 301 + c] += in[y * 301 + c];"""
    return map_case(XY + body, y, x, y + x, grid=(2, 2), block=(8, 4), n=500)


@pattern
def grid_stride_in_one_block():
    y, x = pair()
    return map_case(
        "for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = in[i] * in[i];", y, x, x * x, grid=1
    )


@pattern
def grid_stride_with_while_and_halo():
    y, x = pair()
    body = """size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x, step = (size_t)gridDim.x * blockDim.x;
        while (i < n) { out[i] = in[i] + (i > 0 ? in[i - 1] : 0); i += step; }"""
    return map_case(body, y, x, x + np.append(0, x[:-1]), grid=32, block=64)


@pattern
def chunk_for_each_thread():
    y, x = pair()
    body = "int end = min(n, (i + 1) * 37); for (int j = i * 37; j < end; ++j) out[j] = in[j] + 1;"
    return map_case(INDEX + body, y, x, x + 1, grid=blocks(N // 37 + 1, 32), block=32)


@pattern
def one_array_twice():
    y, _ = pair()
    return map_case(INDEX + "if (i < n) out[i] = 2 * in[i];", y, y, 2 * y)


@pattern
def small_table():
    table, keys = numbers(256), numbers(N, np.uint8)
    source = f"""__global__ void k(float *out, const int *keys, const float *table, int n) {{
        {INDEX} if (i < n) out[i] = table[keys[i]]; }}"""
    return Case(source, blocks(N), 256, (numbers(N), keys.astype(np.int32), table, N), table[keys])


@pattern
def row_for_each_thread():
    rows, columns = 4001, 93
    a, x = numbers((rows, columns), np.float64), numbers(columns, np.float64, 1)
    source = f"""__global__ void k(double *y, const double *a, const double *x, int rows, int columns) {{
        {INDEX} if (i >= rows) return;
        double sum = 0;
        for (int j = 0; j < columns; j++) sum += a[i * columns + j] * x[j];
        y[i] = sum; }}"""
    return Case(source, blocks(rows, 64), 64, (np.zeros(rows), a, x, rows, columns), a @ x)


@pattern
def sum_for_each_block():
    x = numbers(N)
    body = """extern __shared__ float part[];
        part[threadIdx.x] = i < n ? in[i] : 0;
        __syncthreads();
        for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
          if (threadIdx.x < s) part[threadIdx.x] += part[threadIdx.x + s];
          __syncthreads();
        }
        if (threadIdx.x == 0) out[blockIdx.x] = part[0];"""
    case = map_case(INDEX + body, numbers(blocks(N)), x, np.add.reduceat(x, range(0, N, 256)))
    case.shared = 1024
    return case


@pattern
def sum_by_atomics():
    x = numbers(N)
    return map_case(INDEX + "if (i < n) atomicAdd(out, in[i]);", np.ones(1, np.float32), x, [1 + x.sum()])


@pattern
def vectors_and_structs():
    y, x = pair((N, 4))
    source = f"""struct P {{ float a, b, c, d; }};
        __global__ void k(float4 *out, const P *in, int n) {{
          {INDEX} if (i < n) {{ P p = in[i]; out[i] = make_float4(p.d, p.c, p.b, p.a); }} }}"""
    return Case(source, blocks(N), 256, (y, x, N), x[:, ::-1])


@pattern
def stencil_in_two_dimensions():
    height, width = 517, 403
    y, x = pair((height, width))
    source = f"""__global__ void k(float *out, const float *in, int w, int h) {{
        {XY} if (x >= w || y >= h) return;
        out[y * w + x] = in[max(y - 1, 0) * w + x] + in[min(y + 1, h - 1) * w + x]
                       - in[y * w + max(x - 1, 0)] - in[y * w + min(x + 1, w - 1)]; }}"""
    p = np.pad(x, 1, "edge")
    expected = p[:-2, 1:-1] + p[2:, 1:-1] - p[1:-1, :-2] - p[1:-1, 2:]
    return Case(source, (blocks(width, 16), blocks(height, 16)), (16, 16), (y, x, width, height), expected)


@pattern
def rows_along_x():
    height, width = 1517, 103
    y, x = pair((height, width))
    source = f"""__global__ void k(float *out, const float *in, int w, int h) {{
        {XY} if (x > 0 && x < h - 1 && y < w)
          out[x * w + y] = in[(x - 1) * w + y] + in[(x + 1) * w + y]; }}"""
    expected = np.concatenate([y[:1], x[:-2] + x[2:], y[-1:]])
    return Case(source, (blocks(height, 8), blocks(width, 8)), (8, 8), (y, x, width, height), expected)


@pattern
def convolution_with_a_small_filter():
    height, width = 600, 300
    (y, x), weights = pair((height, width)), numbers((5, 5))
    source = f"""__global__ void k(float *out, const float *in, const float *f, int w, int h, int r) {{
        {XY} if (x >= w || y >= h) return;
        float sum = 0;
        for (int dy = -r; dy <= r; ++dy)
          for (int dx = -r; dx <= r; ++dx)
            if (y + dy >= 0 && y + dy < h && x + dx >= 0 && x + dx < w)
              sum += f[(dy + r) * (2 * r + 1) + dx + r] * in[(y + dy) * w + x + dx];
        out[y * w + x] = sum; }}"""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 2), (5, 5))
    expected = (windows * weights).sum((2, 3))
    return Case(
        source, (blocks(width, 12), blocks(height, 7)), (12, 7), (y, x, weights, width, height, 2), expected
    )


@pattern
def three_dimensions():
    y, x = pair((131, 37, 41))
    source = f"""__global__ void k(float *out, const float *in, int w, int h, int d) {{
        {XY} int z = blockIdx.z * blockDim.z + threadIdx.z;
        if (x < w && y < h && z < d) out[(z * h + y) * w + x] = in[((d - 1 - z) * h + y) * w + x] + z; }}"""
    return Case(source, (6, 10, 66), (8, 4, 2), (y, x, 41, 37, 131), x[::-1] + np.arange(131)[:, None, None])


@pattern
def blocks_numbered_in_two_dimensions():
    y, x = pair()
    body = """int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
        if (i < n) out[i] = -in[i];"""
    return map_case(body, y, x, -x, grid=(300, 3))


test_pattern_matches_numpy = pattern.as_test()


def test_grid_stride_over_five_gibibytes():
    n = 5 << 30
    source = """__global__ void k(char *x, size_t n) {
        for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < n;
             i += (size_t)gridDim.x * blockDim.x)
          x[i] += (char)(i >> 26) + (char)i; }"""
    with outspan.connect(device_memory="256MiB", poison=False) as cu:
        x = cu.zeros(n, np.int8)
        x[n - 1] = 3
        cu.buildkernel(source, "k")(64, 256)(x, n)
        ramp = np.arange(1 << 26).astype(np.int8)
        for part in range(n >> 26):
            expected = ramp + np.int8(part)
            expected[-1:] += 3 * ((part + 1) << 26 == n)
            assert np.array_equal(x[part << 26 : (part + 1) << 26].numpy(), expected)
        assert cu.stats()["workers"][0]["devices"][0]["peak_bytes"] <= 256 << 20
