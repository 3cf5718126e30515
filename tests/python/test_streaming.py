"""Loading and saving arrays that no process could hold."""

import contextlib
import os
import subprocess
import sys

import numpy as np
import pytest
from kernels import SHIFT, SPIN, blocks, eventually
from test_disk import CAP, connect, each_device, files_limited_to
from test_sweeps import EACH, build, noise

import outspan
from outspan import ArgumentError, CapacityError


@pytest.fixture
def stored(tmp_path):
    model = noise(2 * CAP)
    np.save(tmp_path / "x.npy", model)
    return tmp_path / "x.npy", model


@each_device
def test_a_file_that_is_only_read_never_spills(stored, device_memory):
    path, model = stored
    with connect(device_memory=device_memory, spill_dir="/proc") as cu:
        x = cu.load(path)
        for _ in range(2):
            np.testing.assert_array_equal(x, model)
        x.save(path.with_name("y.npy"))
        assert cu.stats()["bytes_from_files"] > 2 * model.nbytes
    np.testing.assert_array_equal(np.load(path.with_name("y.npy")), model)


@pytest.mark.parametrize("workers", [1, 2])
def test_saving_over_the_file_that_was_loaded(stored, workers):
    path, model = stored
    with connect(workers=workers) as cu:
        x = cu.load(path)
        build(cu, EACH + "out[i] += 1;", CAP)(x, x)
        model[:CAP] += 1
        x.save(path)
        np.testing.assert_array_equal(np.load(path), model)
        np.testing.assert_array_equal(x, model)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("host_memory", [CAP, None])
def test_workers_that_see_the_files_leave_the_controller_out(stored, start_worker, host_memory):
    path, _ = stored
    model = noise(3 << 20)
    np.save(path, np.asfortranarray(model.reshape(-1, 2).astype(">u4")))
    workers = [start_worker().address for _ in range(2)]
    with connect(workers=workers, host_memory=host_memory, device_memory=CAP) as cu:
        x = cu.load(path)
        build(cu, EACH + "out[i] += 1;", len(model))(x, x)
        x.save(path)
        stats = cu.stats()
    assert (stats["bytes_from_controller"], stats["bytes_to_controller"]) == (0, 0)
    assert (stats["bytes_from_files"], stats["bytes_to_files"]) == (model.nbytes, model.nbytes)
    np.testing.assert_array_equal(np.load(path).ravel(), model + 1)


def test_a_worker_that_finds_another_file_at_the_path_gets_the_bytes_from_the_controller(
    stored, start_worker
):
    path, model = stored
    address, folder = start_worker().address, os.open(path.parent, os.O_RDONLY)
    # Through /proc/self, each process has a folder of its own.
    with connect(workers=address) as cu:
        x = cu.load(f"/proc/self/fd/{folder}/{path.name}")
        build(cu, EACH + "out[i] += 1;", len(model))(x, x)
        assert cu.stats()["bytes_from_controller"] == model.nbytes
        np.testing.assert_array_equal(x, model + 1)
    os.close(folder)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("change", ["written", "truncated"])
def test_a_file_that_changes_after_its_bytes_were_dropped_is_an_error(stored, change, workers):
    path, model = stored
    with connect(workers=workers) as cu:
        x, y = cu.load(path), cu.zeros(len(model), np.uint32)
        copy = build(cu, EACH + "out[i] = in[i];", len(model))
        copy(y, x)
        np.testing.assert_array_equal(y, model)
        with path.open("r+b") as file:
            file.write(b"x" * 4096) if change == "written" else file.truncate(4096)
        copy(y, x)
        with pytest.raises(ArgumentError, match="has changed since it was loaded"):
            y.save(path.with_name("y.npy"))
        with pytest.raises(ArgumentError, match="has changed since it was loaded"):
            x.numpy()
        y.fill(1)
        assert y[5] == 1
        cu._handle.abandon()
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("workers", [1, 2])
def test_save_async_takes_the_array_as_it_was(tmp_path, workers):
    model = noise(2 * CAP)
    with connect(workers=workers) as cu:
        x, step = cu.array(model), build(cu, EACH + "out[i] += 1;", len(model))
        requests = []
        for k in range(4):
            requests.append(x.save_async(tmp_path / f"{k}.npy"))
            step(x, x)
        x.free()
        requests[0].wait()
        assert eventually(requests[1].test)
    assert all(request.test() for request in requests)
    for k in range(4):
        np.testing.assert_array_equal(np.load(tmp_path / f"{k}.npy"), model + k)


def test_save_async_does_not_wait_and_an_abandoned_one_leaves_the_old_file(tmp_path):
    path = tmp_path / "x.npy"
    path.write_text("old")
    with contextlib.suppress(KeyError), outspan.connect() as cu:
        flag = cu.zeros(2, np.int32)
        cu.buildkernel(SPIN, "spin")(1, 1)(flag)
        request = flag.save_async(path)
        assert not request.test()
        raise KeyError("This abandons the context.")
    with pytest.raises(ArgumentError, match="ended before the array was saved"):
        request.wait()
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["x.npy"])


def test_saves_to_one_path_take_effect_in_their_order(cu, tmp_path):
    cu.zeros(8 * CAP, np.int32).save_async(tmp_path / "x.npy")
    cu.array([7]).save_async(tmp_path / "x.npy")
    cu.sync()
    assert np.load(tmp_path / "x.npy").tolist() == [7]


def test_a_load_follows_a_save_to_its_path(cu, tmp_path):
    np.save(tmp_path / "x.npy", [1])
    cu.zeros(8 * CAP, np.int32).save_async(tmp_path / "x.npy")
    assert len(cu.load(tmp_path / "x.npy")) == 8 * CAP


def test_a_dropped_request_completes_before_the_process_exits(tmp_path):
    program = "import outspan, sys; outspan.connect().zeros(1 << 23).save_async(sys.argv[1])"
    subprocess.run([sys.executable, "-c", program, tmp_path / "x.npy"], check=True)
    assert np.load(tmp_path / "x.npy").shape == (1 << 23,)


def test_a_failed_save_keeps_the_old_file_and_is_raised_once(cu, tmp_path):
    path, x = tmp_path / "x.npy", cu.zeros(CAP, np.int32)
    path.write_text("old")
    with files_limited_to(1 << 16):
        x.save_async(path)
        with pytest.raises(CapacityError, match="disk space"):
            cu.sync()
    cu.buildkernel(SHIFT, "shift")(blocks(CAP), 256)(x, x, 1, CAP)
    with pytest.raises(outspan.KernelError):
        x.save_async(path).wait()
    cu.sync()
    assert (path.read_text(), os.listdir(tmp_path), cu.stats()["bytes_to_files"]) == ("old", ["x.npy"], 0)
