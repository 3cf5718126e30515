"""Strided footprints, flat indices that are taken apart, and periodic borders split."""

import numpy as np
from kernels import blocks
from patterns import INDEX, XY, Case, N, Patterns, numbers, pair

import outspan

pattern = Patterns()
H, W = 531, 709
XYZ = XY + "int z = blockIdx.z * blockDim.z + threadIdx.z;"


def matrix_case(body, out, source, expected, grid, block, **limits):
    text = f"__global__ void k(float *out, const float *in, int w, int h) {{ {body} }}"
    return Case(text, grid, block, (out, source, W, H), expected, **limits)


def tile_case(body, out, source, expected, **limits):
    return matrix_case(XY + body, out, source, expected, (blocks(W, 16), blocks(H, 16)), (16, 16), **limits)


def product_case(body, side=416):
    a, b = pair((side, side))
    source = f"__global__ void k(float *c, const float *a, const float *b, int n) {{ {XY} {body} }}"
    return Case(
        source, (blocks(side, 16),) * 2, (16, 16), (numbers(a.shape), a, b, side), a @ b, most_staged=3
    )


@pattern
def column_sums():
    a = numbers((H, W))
    body = INDEX + "if (i < w) { float s = 0; for (int r = 0; r < h; ++r) s += in[r * w + i]; out[i] = s; }"
    return matrix_case(body, numbers(W), a, a.sum(0), blocks(W, 64), 64)


@pattern
def columns_normalised_in_two_loops():
    a = numbers((H, W))
    body = """if (i >= w) return;
        float s = 0;
        for (int r = 0; r < h; ++r) s += in[r * w + i];
        for (int r = 0; r < h; ++r) out[r * w + i] = in[r * w + i] - s;"""
    return matrix_case(INDEX + body, numbers((H, W), seed=3), a, a - a.sum(0), blocks(W, 32), 32)


@pattern
def transposed_matrix_times_vector():
    a, x = numbers((H, W), np.float64), numbers(H, np.float64, 1)
    source = f"""__global__ void k(double *y, const double *a, const double *x, int w, int h) {{
        {INDEX} if (i >= w) return;
        double s = 0;
        for (int r = 0; r < h; ++r) s += a[(size_t)r * w + i] * x[r];
        y[i] = s; }}"""
    return Case(source, blocks(W), 256, (np.zeros(W), a, x, W, H), a.T @ x)


@pattern
def transposition():
    a = numbers((H, W))
    return tile_case("if (x < w && y < h) out[x * h + y] = in[y * w + x];", numbers((W, H)), a, a.T)


@pattern
def transposition_through_shared_memory():
    a = numbers((H, W))
    body = """__shared__ float tile[16][17];
        if (x < w && y < h) tile[threadIdx.y][threadIdx.x] = in[y * w + x];
        __syncthreads();
        x = blockIdx.y * 16 + threadIdx.x, y = blockIdx.x * 16 + threadIdx.y;
        if (x < h && y < w) out[y * h + x] = tile[threadIdx.x][threadIdx.y];"""
    return tile_case(body, numbers((W, H)), a, a.T)


@pattern
def transposition_of_vectors():
    a = numbers((200, 330, 4))
    source = f"""__global__ void k(float4 *out, const float4 *in, int w, int h) {{
        {XY} if (x < w && y < h) out[x * h + y] = in[y * w + x]; }}"""
    return Case(source, (42, 25), (8, 8), (numbers((330, 200, 4)), a, 330, 200), a.transpose(1, 0, 2))


@pattern
def matrix_plus_its_transpose():
    out, a = pair((640, 640))
    source = f"""__global__ void k(float *out, const float *a, int n) {{
        {XY} out[y * n + x] = a[y * n + x] + a[x * n + y]; }}"""
    return Case(source, (40, 40), (16, 16), (out, a, 640), a + a.T)


@pattern
def plain_product():
    return product_case(
        "float s = 0; for (int j = 0; j < n; ++j) s += a[y * n + j] * b[j * n + x]; c[y * n + x] = s;"
    )


@pattern
def tiled_product():
    return product_case("""__shared__ float left[16][16], right[16][16];
        int u = threadIdx.x, v = threadIdx.y;
        float s = 0;
        for (int t = 0; t < n; t += 16) {
          left[v][u] = a[y * n + t + u];
          right[v][u] = b[(t + v) * n + x];
          __syncthreads();
          for (int j = 0; j < 16; ++j) s += left[v][j] * right[j][u];
          __syncthreads();
        }
        c[y * n + x] = s;""")


def laplacian(a):
    inner = a[1:-1, 1:-1, 1:-1]
    return (
        sum(np.roll(a, shift, axis)[1:-1, 1:-1, 1:-1] for axis in range(3) for shift in (-1, 1)) - 6 * inner
    )


def stencil_case(shape, loop, grid, block):
    out, a = pair(shape)
    source = f"""__global__ void k(float *out, const float *in, int w, int h, int d) {{
        {XYZ} if (x < 1 || y < 1 || x >= w - 1 || y >= h - 1) return;
        {loop} {{
          int i = (z * h + y) * w + x;
          out[i] = in[i - 1] + in[i + 1] + in[i - w] + in[i + w] + in[i - w * h] + in[i + w * h]
                 - 6 * in[i]; }} }}"""
    expected = out.copy()
    expected[1:-1, 1:-1, 1:-1] = laplacian(a)
    return Case(source, grid, block, (out, a, *shape[::-1]), expected, most_staged=1.4)


@pattern
def stencil_in_three_dimensions():
    return stencil_case((64, 64, 96), "if (z >= 1 && z < d - 1)", (6, 16, 16), (16, 4, 4))


@pattern
def stencil_on_few_planes():
    return stencil_case((6, 256, 256), "for (z = 1; z < d - 1; ++z)", (8, 64), (32, 4))


@pattern
def planes_in_one_buffer():
    out, a = pair((3, N))
    body = "if (i < n) { out[i] = in[n + i]; out[n + i] = in[2 * n + i]; out[2 * n + i] = in[i]; }"
    source = f"__global__ void k(float *out, const float *in, int n) {{ {INDEX} {body} }}"
    return Case(source, blocks(N), 256, (out, a, N), np.roll(a, -1, 0))


@pattern
def planes_in_a_loop():
    a = numbers((7, 60_001))
    source = f"""__global__ void k(float *a, int n, int planes) {{
        {INDEX} if (i < n) for (int c = 1; c < planes; ++c) a[c * n + i] += a[(c - 1) * n + i]; }}"""
    return Case(source, blocks(60_001), 256, (a, 60_001, 7), np.cumsum(a, 0))


@pattern
def flat_index_taken_apart():
    out, a = pair((H, W))
    body = "int y = i / w, x = i % w; if (y < h) out[i] = in[(h - 1 - y) * w + w - 1 - x] + y;"
    return matrix_case(INDEX + body, out, a, a[::-1, ::-1] + np.arange(H)[:, None], blocks(H * W), 256)


@pattern
def transposition_by_a_flat_index():
    a = numbers((H, W))
    body = "if (i < w * h) out[i] = in[i % h * w + i / h];"
    return matrix_case(INDEX + body, numbers((W, H)), a, a.T, blocks(H * W), 256)


@pattern
def ring():
    out, a = pair()
    body = "if (i < n) out[i] = in[(i + n - 1) % n] - in[i] + 2 * in[i == n - 1 ? 0 : i + 1];"
    source = f"__global__ void k(float *out, const float *in, int n) {{ {INDEX} {body} }}"
    return Case(source, blocks(N), 256, (out, a, N), np.roll(a, 1) - a + 2 * np.roll(a, -1))


@pattern
def rotation():
    out, a = pair()
    source = f"""__global__ void k(float *out, const float *in, int n, int by) {{
        {INDEX} if (i < n) out[(i + by) % n] = in[i]; }}"""
    return Case(source, blocks(N), 256, (out, a, N, 77_777), np.roll(a, 77_777))


@pattern
def torus():
    out, a = pair((H, W))
    body = """if (x >= w || y >= h) return;
        float s = 0;
        for (int dy = -1; dy <= 1; ++dy)
          for (int dx = -1; dx <= 1; ++dx) s += in[(y + dy + h) % h * w + (x + dx + w) % w];
        out[y * w + x] = s;"""
    return tile_case(
        body, out, a, sum(np.roll(a, (dy, dx), (0, 1)) for dy in (-1, 0, 1) for dx in (-1, 0, 1))
    )


@pattern
def periodic_box_by_a_flat_index():
    out, a = pair((96, 50, 64))
    source = f"""__global__ void k(float *out, const float *in, int w, int h, int d) {{
        {INDEX} int x = i % w, y = i / w % h, z = i / (w * h);
        out[i] = in[((z + 1) % d * h + y) * w + x] + in[((z + d - 1) % d * h + (y + 1) % h) * w + x]
               + in[(z * h + y) * w + ((x - 1) & (w - 1))]; }}"""
    expected = np.roll(a, -1, 0) + np.roll(a, (1, -1), (0, 1)) + np.roll(a, 1, 2)
    return Case(source, a.size // 256, 256, (out, a, 64, 50, 96), expected)


@pattern
def lattice_with_a_table_of_offsets():
    out, f = pair((5, 400, 128))
    source = f"""__constant__ int across[] = {{0, 1, 0, -1, 0}}, down[] = {{0, 0, 1, 0, -1}};
        __global__ void k(float *out, const float *f, int w, int h, int planes) {{
          {XY} for (int q = 0; q < planes; ++q)
            out[(q * h + y) * w + x] = f[(q * h + (y - down[q] + h) % h) * w + (x - across[q] + w) % w]; }}"""
    shifts = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]
    expected = [np.roll(plane, shift, (0, 1)) for plane, shift in zip(f, shifts, strict=True)]
    return Case(source, (4, 100), (32, 4), (out, f, 128, 400, 5), expected)


@pattern
def axes_reversed_by_a_flat_index():
    a = numbers((256, 24, 40))
    source = f"""__global__ void k(float *out, const float *in, int w, int h, int d) {{
        {INDEX} int x = i % w, y = i / w % h, z = i / (w * h);
        out[(x * h + y) * d + z] = in[i]; }}"""
    return Case(source, a.size // 256, 256, (numbers(a.T.shape), a, 40, 24, 256), a.T)


@pattern
def product_in_two_grid_stride_loops():
    made = product_case(
        """for (; y < n; y += blockDim.y * gridDim.y)
          for (int i = x; i < n; i += blockDim.x * gridDim.x) {
            float s = 0;
            for (int j = 0; j < n; ++j) s += a[y * n + j] * b[j * n + i];
            c[y * n + i] = s; }""",
        512,
    )
    made.grid, made.block, made.most_staged = (8, 8), (8, 8), 4
    return made


test_pattern_matches_numpy = pattern.as_test()


def test_a_strip_takes_only_its_own_bytes():
    source = f"__global__ void k(float *a, int w) {{ {XY} a[y * w + 1000 + x] += 1; }}"
    with outspan.connect(device_memory="1MiB") as cu:
        a = cu.array(np.ones((1024, 4096), np.float32))
        cu.buildkernel(source, "k")((2, 128), (32, 8))(a, 4096)
        stats = cu.stats()
        assert (stats["pieces"], stats["bytes_to_device"]) == (1, 1024 * 64 * 4)
        assert stats["workers"][0]["devices"][0]["peak_bytes"] <= 1024 * 64 * 4 + 256
        assert a.numpy().sum(0).tolist() == [1024] * 1000 + [2048] * 64 + [1024] * 3032


def test_strips_rows_fills_and_files_see_one_another(tmp_path):
    made = transposition()
    np.save(tmp_path / "a.npy", made.arguments[1])
    with outspan.connect(workers=2, device_memory="400KiB") as cu:
        kernel = cu.buildkernel(made.source, "k")
        a, b = cu.load(tmp_path / "a.npy"), cu.zeros((W, H), np.float32)
        kernel(made.grid, made.block)(b, a, W, H)
        b[100:300].fill(7)
        c = b.copy()
        kernel(made.grid[::-1], made.block)(a, c, H, W)
        expected = made.arguments[1].copy()
        expected[:, 100:300] = 7
        np.testing.assert_array_equal(a.numpy(), expected)
