import random

import numpy as np
import pytest
from kernels import SCALE, blocks

import outspan

POINT = np.dtype([("x", "f4"), ("tag", "i1"), ("pair", "f8", (2,))], align=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8", "c16", POINT])
@pytest.mark.parametrize("shape", [(), (0,), (7,), (3, 0, 2), (2, 3, 4)])
def test_round_trip_through_memory_and_files(cu, tmp_path, dtype, shape):
    values = np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)
    array = cu.array(values)
    assert (array.shape, array.dtype, array.nbytes) == (values.shape, values.dtype, values.nbytes)
    array.save(tmp_path / "ours")
    np.save(tmp_path / "theirs.npy", values)
    for result in [np.asarray(array), np.load(tmp_path / "ours"), cu.load(tmp_path / "theirs.npy").numpy()]:
        np.testing.assert_array_equal(result, values, strict=True)


def test_any_array_like_is_copied(cu):
    values = np.arange(12.0).reshape(3, 4)
    for given in [
        values.T,
        values[::-1, ::2],
        values.astype(">f8"),
        values.tolist(),
        range(4),
        cu.array(values),
    ]:
        np.testing.assert_array_equal(cu.array(given), given)
    assert cu.array(cu.array(values), np.int8).dtype == np.int8
    array = cu.array(values)
    values[:] = -1
    assert array[2, 3] == 11


def test_zeros_take_no_memory(cu):
    array = cu.zeros((1 << 20, 1 << 20), np.float32)
    array[-1, -1] = 5
    assert list(array[-1][-2:]) == [0, 5]
    assert cu.stats()["workers"][0]["peak_host_bytes"] <= 4096


def test_device_array_takes_c_names(cu):
    names = ["char", "short", "int", "long", "float", "double"]
    assert [cu.DeviceArray(name, 1).dtype.str[1:] for name in names] == ["i1", "i2", "i4", "i8", "f4", "f8"]
    assert cu.DeviceArray("float", 2, 3).shape == (2, 3)


def random_index(rng, shape):
    def item(extent):
        if extent and rng.random() < 0.3:
            return rng.randrange(-extent, extent)
        start, stop = (rng.choice([None, rng.randint(-extent - 2, extent + 2)]) for _ in range(2))
        return slice(start, stop, rng.choice([None, 1, 1, 2, -1, -3, 10**30]))

    items = [item(extent) for extent in shape[: rng.randint(0, len(shape))]]
    if rng.random() < 0.2:
        items.insert(rng.randint(0, len(items)), None)
    return (*items, ...)


@pytest.mark.parametrize("seed", range(3))
def test_views_writes_and_launches_keep_program_order(any_cu, seed):
    rng = random.Random(seed)
    model = np.arange(20 * 30 * 50, dtype=np.float32).reshape(20, 30, 50)
    array, scale = any_cu.array(model), any_cu.buildkernel(SCALE, "scale")
    for _ in range(150):
        ours, theirs = array, model
        for _ in range(rng.randint(1, 2)):
            index = random_index(rng, theirs.shape)
            ours, theirs = ours[index], theirs[index]
        assert ours.shape == theirs.shape
        action = rng.randrange(6)
        if action == 0:
            ours[...] = theirs[...] = rng.randrange(100)
        elif action == 1:
            ours[...] = theirs[...] = np.arange(theirs.size).reshape(theirs.shape)
        elif action == 2:
            a, b, count = rng.randrange(10), rng.randrange(10), rng.randrange(10)
            array[a : a + count] = array[b : b + count]
            model[a : a + count] = model[b : b + count]
        elif action == 3 and theirs.flags.c_contiguous:
            scale(blocks(theirs.size + 1), 256)(ours, -1, theirs.size)
            theirs *= -1
        else:
            np.testing.assert_array_equal(ours.copy() if action == 4 else ours, theirs)
    np.testing.assert_array_equal(array, model)


def test_elements_are_numpy_scalars(cu):
    array = cu.array([[1, 2], [3, 4]], np.int16)
    assert type(array[1, 0]) is np.int16
    assert (array[1][0], array[np.int64(-1), -1], len(array)) == (3, 4, 2)
    array[0] = [8, 9]
    array[0, 1] += 1
    array[1:, 1] = 5
    assert [list(row) for row in array] == [[8, 10], [3, 5]]


def test_view_and_reshape_are_live(cu):
    array = cu.zeros(12, np.float32)
    array.reshape(3, -1)[1] = 1
    array[::2].reshape((2, 3))[1, 2] = 2
    assert list(array) == [0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 2, 0]
    assert (array.view(np.uint32)[4], array.view(np.uint8).shape) == (0x3F800000, (48,))


@pytest.mark.parametrize("index", [3, -4, (0, 2), (0, 0, 0), 2**70, (..., ...)])
def test_index_outside_raises_index_error(cu, index):
    array = cu.zeros((3, 2), np.int32)
    with pytest.raises(IndexError):
        array[index]
    with pytest.raises(IndexError):
        array[index] = 1


def test_raw_files(cu, tmp_path):
    path = tmp_path / "données brutes"
    path.write_bytes(b"head" + np.arange(6, dtype=np.int16).tobytes())
    assert list(cu.load(path, dtype=np.int16, offset=4)) == [0, 1, 2, 3, 4, 5]
    assert cu.load(path, dtype=np.int16, shape=(2, 2), offset=6).numpy().tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions(cu, tmp_path, version):
    values = np.ones(3, [("größe", "f4")])
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array(file, values, version)
    cu.load(tmp_path / "a.npy").save(tmp_path / "b.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), values, strict=True)


def test_load_is_lazy_and_never_modifies_the_file(any_cu, tmp_path):
    values, path = np.arange(100_000, dtype=np.float32), tmp_path / "x.npy"
    np.save(path, values)
    x = any_cu.load(path)
    assert (x[77], any_cu.stats()["bytes_from_files"]) == (77, 4)
    any_cu.buildkernel(SCALE, "scale")(blocks(50_000), 256)(x, 2, 50_000)
    any_cu.sync()
    np.testing.assert_array_equal(np.load(path), values)

    x.save(path)
    values[:50_000] *= 2
    np.testing.assert_array_equal(np.load(path), values)
    assert any_cu.stats()["bytes_to_files"] == values.nbytes
    assert list(tmp_path.iterdir()) == [path]


def test_save_keeps_links_and_permissions(cu, tmp_path):
    real, link = tmp_path / "real.npy", tmp_path / "link.npy"
    real.touch(0o640)
    link.symlink_to(real)
    cu.array([[1, 2], [3, 4]])[:, ::-1].save(link)
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert np.load(real).tolist() == [[2, 1], [4, 3]]


def test_memory_of_dropped_arrays_is_reused():
    with outspan.connect(host_memory="3MiB") as cu:
        scale = cu.buildkernel(SCALE, "scale")
        for _ in range(100):
            x = cu.zeros(1 << 18, np.float32)
            scale(1024, 256)(x, 2, len(x))
        assert cu.stats()["workers"][0]["peak_host_bytes"] <= 3 << 20
