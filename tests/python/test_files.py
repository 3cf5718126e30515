"""Data as people save it reads as it does in NumPy."""

import gzip
import io
import itertools
import os
import pickle

import numpy as np
import pytest
from kernels import SHIFT, blocks
from numpy.lib import format as npy

from outspan import ArgumentError

INNER = np.dtype([("z", ">c8"), ("little", "<i2"), ("v", ">u2", (3,))])
STRUCTS = [
    np.dtype([("a", "u1"), ("b", ">f8"), ("inner", INNER, (2,)), ("s", "S3")]),
    np.dtype([("a", "u1"), ("b", ">i4"), (("title", "'>f4\", é"), ">f2")], align=True),
    np.dtype([("only", ">f4", (2, 2))]),
]
DTYPES = [*map(np.dtype, ["?", "i1", ">i2", "<u4", ">f2", ">f4", ">u8", "<f8", ">c8", ">c16"]), *STRUCTS]


def random_array(shape, dtype, order="C"):
    dtype = np.dtype(dtype)
    # Bytes below 0x70 make no NaN, wherever they are.
    data = np.random.default_rng(1).integers(
        0, 2 if dtype.kind == "b" else 0x70, dtype.itemsize * int(np.prod(shape)), np.uint8
    )
    return np.ndarray(shape, dtype, data, order=order)


def native(array):
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual.numpy(), native(expected), strict=True)


def aged(path):
    """Loading a file that was written just now waits for the clock to tick."""
    os.utime(path, (0, 0))
    return path


def save(path, array, version=None):
    with open(path, "wb") as file:
        npy.write_array(file, array, version)
    return aged(path)


def test_every_order_version_and_type(cu, tmp_path):
    shapes = [(), (0,), (3, 0, 2), (5,), (1, 7), (4, 3), (2, 1, 3, 5)]
    for index, (dtype, shape, order, version) in enumerate(
        itertools.product(DTYPES, shapes, "CF", [1, 2, 3])
    ):
        expected = random_array(shape, dtype, order)
        assert_same(cu.load(save(tmp_path / f"{index}.npy", expected, (version, 0))), expected)


@pytest.mark.parametrize(
    ("shape", "dtype", "order"),
    [
        ((2500, 2100), ">f4", "F"),
        ((3, 200_001), "<f8", "F"),
        ((200_001, 3), ">i2", "F"),
        ((37, 1, 90, 11, 23), "u1", "F"),
        ((301, 203), STRUCTS[0], "F"),
        ((60_000,), STRUCTS[0], "C"),
        ((2, 3), [("odd", "u1"), ("huge", ">f8", (100_000,))], "F"),
    ],
)
def test_large_file_reads_right_in_parts_that_cut_its_elements(cu, tmp_path, shape, dtype, order):
    expected = random_array(shape, dtype, order)
    path = save(tmp_path / "x.npy", expected)
    assert_same(cu.load(path), expected)

    array = cu.load(path)
    actual, wanted = array.reshape(-1).view(np.uint8), native(expected).reshape(-1).view(np.uint8)
    random = np.random.default_rng(2)
    for begin, bits in zip(random.integers(0, len(wanted), 40), random.integers(0, 19, 40), strict=True):
        part = slice(begin, begin + int(random.integers(1 << bits, 2 << bits)))
        np.testing.assert_array_equal(actual[part], wanted[part])
    assert_same(array, expected)


def test_fortran_file_is_read_lazily_and_feeds_kernels(any_cu, tmp_path):
    expected = random_array((300, 500), ">i4", "F")
    source = any_cu.load(save(tmp_path / "x.npy", expected))
    assert source[7, 9] == expected[7, 9]
    assert any_cu.stats()["bytes_from_files"] == 4
    out = any_cu.zeros(expected.shape, np.int32)
    any_cu.buildkernel(SHIFT, "shift")(blocks(out.size), 256)(out, source, 0, out.size)
    assert_same(out, expected)
    source.save(tmp_path / "x.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), native(expected), strict=True)


def test_raw_files(cu, tmp_path):
    for dtype in DTYPES:
        expected = random_array((6, 5), dtype)
        (path := tmp_path / "x.bin").unlink(missing_ok=True)
        path.write_bytes(b"PK!" + expected.tobytes())
        assert_same(cu.load(aged(path), dtype=dtype, offset=3), expected.reshape(-1))
        assert_same(cu.load(path, dtype=dtype, shape=(2, 5), offset=3), expected[:2])
    assert cu.load(path, dtype="u1")[0] == ord("P")


def test_numpy_inputs_of_any_layout(cu):
    for dtype in DTYPES:
        whole = random_array((6, 8), dtype)
        views = [whole, whole.T, whole[::-2, 1::3], np.asfortranarray(whole), whole[:0], whole[2, 3, ...]]
        for values in [*views, np.broadcast_to(whole[0], (3, 8))]:
            assert_same(cu.array(values), values)
            assert_same(cu.array(values, dtype), values)
            target = cu.zeros((2, *values.shape), dtype.newbyteorder("="))
            target[::-1] = values
            assert_same(target, np.broadcast_to(values, target.shape))
    records = random_array((4,), STRUCTS[0])
    assert cu.array(records[["b", "s"]]).numpy().tolist() == records[["b", "s"]].tolist()
    with pytest.raises(ArgumentError, match="out of order"):
        cu.array(records[["s", "b"]])
    with pytest.raises(ArgumentError, match=r"big-endian.*float32"):
        cu.zeros(3, ">f4")


def written(write, *arguments):
    write(file := io.BytesIO(), *arguments)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\x02\x00" + len(text).to_bytes(4, "little") + text.encode() + bytes(64)


def described(descr="'<f4'", shape="()"):
    return with_header(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}")


def test_mistakes_are_named(cu, tmp_path):
    good = written(np.save, np.zeros(9))
    mistakes = [
        *((good[:length], "truncated") for length in [1, 6, 7, 9, 10, 127, 128, len(good) - 1]),
        (b"", "empty"),
        (written(np.savez, np.zeros(9)), r"\.npz"),
        (written(np.savez_compressed, np.zeros(9)), r"\.npz"),
        *((pickle.dumps(np.zeros(9), protocol), "pickle") for protocol in [0, 2, 5]),
        (written(np.save, np.array([{}])), "Python objects.*pickle"),
        (written(np.save, np.zeros(2, [("a", "f4"), ("b", "O")])), "Python objects"),
        (written(np.save, np.array(["text"])), "Unicode"),
        (written(np.save, np.zeros(2, "M8[s]")), "dates"),
        (written(np.save, np.zeros(2, np.longdouble)), "long doubles"),
        (written(np.savetxt, np.zeros(9)), "is text"),
        (np.arange(9.0).tobytes(), "give its dtype"),
        (gzip.compress(good), "gzip"),
        (good.decode(errors="replace").encode(), "converted as text"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (good[:6] + b"\x04" + good[7:], "version 4"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "limit is 1 MiB"),
        (described(shape="(" + "1," * 33 + ")"), "33 dimensions"),
        (described(shape="(4294967296, 4294967296)"), "exceeds the limit"),
        (described(shape="(-1,)"), "not a shape"),
        (described("[('a', " * 33 + "'<f4'" + ")]" * 33), "more than 32 deep"),
    ]
    path = tmp_path / "x.npy"
    for contents, message in mistakes:
        path.write_bytes(contents)
        with pytest.raises(ArgumentError, match=rf"x\.npy.*{message}"):
            cu.load(aged(path))
    path.write_bytes(described("[('a', " * 32 + "'<f4'" + ")]" * 32, "(" + "1," * 32 + ")"))
    assert cu.load(path).nbytes == 4
    np.savez(tmp_path / "x.npz", np.zeros(9))
    with pytest.raises(ArgumentError, match="zip archive"):
        cu.load(tmp_path / "x.npz", dtype="u1")
