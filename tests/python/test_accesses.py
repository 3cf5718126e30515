"""Every form of address reads and writes the right bytes, and stops at the first byte outside its array."""

import numpy as np
import pytest

import outspan

TYPES = {np.uint8: "unsigned char", np.int16: "short", np.float32: "float", np.int64: "long long"}


@pytest.fixture(scope="module")
def cu():
    with outspan.connect() as context:
        yield context


def numbers(count, dtype):
    return np.random.default_rng(count).integers(1, 100, count).astype(dtype)


def build(cu, dtype, body):
    return cu.buildkernel(
        f"""typedef {TYPES[dtype]} T;
        __global__ void k(T *out, const T *in, int n, int p) {{
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) {{ {body} }} }}""",
        "k",
    )


@pytest.mark.parametrize("dtype", TYPES)
def test_strides_and_permutations(cu, dtype):
    n, i = 1000, np.arange(1000)
    indices = {
        "n - 1 - i": n - 1 - i,
        "i * p % n": i * 7 % n,
        "(size_t)i * p": i * 7,
        "(unsigned)i * p": i * 7,
    }
    indices |= {f"{step} * i + {step - 1}": step * i + step - 1 for step in (2, 3, 4, 5)}
    body = "".join(
        f"out[{row} * 8 * n + i] = in[{text}]; if (i != 500) out[{row} * 8 * n + n + ({text})] = in[i];"
        for row, text in enumerate(indices)
    )
    values, out = numbers(7 * n - 6, dtype), cu.zeros((len(indices), 8 * n), dtype)
    build(cu, dtype, body)(11, 100)(out, cu.array(values), n, 7)
    for (text, index), got in zip(indices.items(), out.numpy(), strict=True):
        expected = np.concatenate([values[index], np.zeros(7 * n, dtype)])
        expected[n + index] = values[i] * (i != 500)
        np.testing.assert_array_equal(got, expected, text)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(("index", "step"), [("int", 1), ("size_t", 1), ("unsigned", 3)])
def test_each_thread_walks_its_own_row(cu, dtype, index, step):
    n, p = 150, 53
    body = f"""T sum = 0;
        for (int j = i % 5; j < p - i % 7; j += {step}) if ((i + j) % 11) sum += j * in[({index})i * p + j];
        out[i] = sum;"""
    values, out = numbers(n * p, dtype).reshape(n, p), cu.zeros(n, dtype)
    build(cu, dtype, body)(3, 64)(out, cu.array(values), n, p)
    rows = [[j for j in range(i % 5, p - i % 7, step) if (i + j) % 11] for i in range(n)]
    np.testing.assert_array_equal(out, [values[i, row] @ row for i, row in enumerate(rows)])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("fields", [2, 3, 6, 8])
def test_fields_of_structs_keep_their_order(cu, dtype, fields):
    """Random statements on the fields of three structs, of which the two arguments' may be the same."""
    rng, n = np.random.default_rng(fields), 333
    places = [(side, int(field)) for side in "aab" for field in range(fields)]
    steps = [(("b", field), ("a", field), ("a", fields - 1 - field)) for field in range(fields)]
    steps += [[places[at] for at in rng.integers(len(places), size=3)] for _ in range(12)]
    names = [[f"{side}.f[{field}]" for side, field in step] for step in steps]
    statements = [f"{to} = max({x}, {y}) - min({x}, {y}) + 1;" for to, x, y in names]
    statements.insert(fields + 6, "if (i % 200 == p) return;")
    kernel = build(
        cu,
        dtype,
        f"""struct S {{ T f[{fields}]; }}; S &a = ((S *)in)[i], &b = ((S *)out)[i], c;
        for (int j = 0; j < {fields}; ++j) c.f[j] = a.f[{fields - 1} - j];
        a = c; {"".join(statements)}""",
    )(4, 96)
    for is_same in (False, True):
        a = numbers(n * fields, dtype).reshape(n, fields)
        b = a if is_same else a[::-1].copy()
        on_device = cu.array(a)
        out = on_device if is_same else cu.array(b)
        kernel(out, on_device, n, 70)
        a[:] = a[:, ::-1].copy()
        for number, step in enumerate(steps):
            to, x, y = ({"a": a, "b": b}[side][:, field] for side, field in step)
            goes_on = (np.arange(n) % 200 != 70) | (number < fields + 6)
            to[goes_on] = (np.maximum(x, y) - np.minimum(x, y) + 1)[goes_on]
        np.testing.assert_array_equal(on_device, a)
        np.testing.assert_array_equal(out, b)


@pytest.mark.parametrize(("short", "verb"), [(0, "wrote"), (1, "read")])
def test_last_field_of_last_struct_is_checked(cu, short, verb):
    arrays = [cu.zeros(4 * 128 - (side == short), np.float32) for side in range(2)]
    build(cu, np.float32, "((float4 *)out)[i] = ((const float4 *)in)[i];")(2, 64)(*arrays, 128, 0)
    with pytest.raises(outspan.KernelError, match=verb):
        cu.sync()


def test_row_is_not_read_ahead_of_a_write_through_another_pointer(cu):
    values = numbers(64 * 40, np.float32).reshape(64, 40)
    both = cu.array(values)
    build(cu, np.float32, "for (int j = 0; j + 1 < p; ++j) out[i * p + j + 1] += in[i * p + j];")(1, 64)(
        both, both, 64, 40
    )
    np.testing.assert_array_equal(both, values.cumsum(1))


@pytest.mark.parametrize(
    ("body", "elements", "event"),
    [
        ("out[i] = in[i + 1];", 600, r"read 4 bytes at offset 2400 .* block \(5, 0, 0\)"),
        ("out[i] = in[i - 1];", 600, r"read 4 bytes at offset -4 .* block \(0, 0, 0\)"),
        ("out[i] = in[i == 333 ? n : i * p % n];", 600, r"offset 2400 .* block \(3, 0, 0\)"),
        ("out[i == 499 ? -2L : i] = 1;", 1, r"wrote 4 bytes at offset -8 .* block \(4, 0, 0\)"),
        ("if (i == 201) out[i] = in[p];", 20, r"offset 80 .* block \(2, 0, 0\)"),
        (
            "for (int j = 0; j < p; ++j) out[i] += in[i * p + j];",
            11_999,
            r"offset 47996 .* block \(5, 0, 0\)",
        ),
        ("atomicAdd(out + (i == 150 ? n : i), 1);", 1, r"offset 2400 .* block \(1, 0, 0\)"),
        ("atomicAdd((T *)((char *)out + i / 599), 1);", 1, r"misaligned address, .* block \(5, 0, 0\)"),
    ],
)
def test_fault_names_its_offset_and_block(cu, body, elements, event):
    out = cu.zeros(600, np.float32)
    build(cu, np.float32, body)(6, 100)(out, cu.zeros(elements, np.float32), 600, 20)
    with pytest.raises(outspan.KernelError, match=event):
        out.numpy()


@pytest.mark.parametrize("block", [1, 7, 100, (10, 3), (16, 16)])
@pytest.mark.parametrize("extra", ["0", "threadIdx.x", "blockIdx.x"])
def test_threads_know_their_block_whatever_its_shape(cu, block, extra):
    width, height = block if isinstance(block, tuple) else (block, 1)
    source = f"""__global__ void k(int *out, size_t w) {{
        size_t x = (size_t)blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        out[y * w + x] += x + 1000 * y + 1000000 * {extra}; }}"""
    y, x = np.indices((2 * height, 37 * width))
    out = cu.zeros(x.shape, np.int32)
    cu.buildkernel(source, "k")((37, 2), block)(out, 37 * width)
    own = {"0": 0, "threadIdx.x": x % width, "blockIdx.x": x // width}[extra]
    np.testing.assert_array_equal(out, x + 1000 * y + 1000000 * own)


@pytest.mark.parametrize("aliased", [False, True])
def test_atomics_keep_earlier_contents_and_are_seen_through_other_pointers(cu, aliased):
    source = """__global__ void k(int *sums, int *least, float *real, const int *seen, int *out) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        atomicAdd(sums + i % 1000 + 1000, i); atomicMin(least + i % 3, 50 - i % 77); atomicAdd(real, 0.5f);
        if (i < 1000) { atomicAdd(sums + i, i); __threadfence(); out[i] = ((volatile int *)seen)[i]; } }"""
    i = np.arange(64_000)
    sums, least = cu.array(np.full(2000, 5, np.int32)), cu.array(np.array([-100, 0, 100, 7], np.int32))
    real, out = cu.array(np.array([3, -0.0], np.float32)), cu.zeros(1000, np.int32)
    cu.buildkernel(source, "k")(500, 128)(sums, least, real, sums if aliased else sums.copy(), out)
    np.testing.assert_array_equal(sums, 5 + np.concatenate([i[:1000], np.bincount(i % 1000, i)]))
    np.testing.assert_array_equal(out, 5 + i[:1000] * aliased)
    assert list(least) == [-100, -26, -26, 7]
    assert real.numpy().tobytes() == np.array([32_003, -0.0], np.float32).tobytes()
