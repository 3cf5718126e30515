"""`mapped`, `share`, `attach` and DLPack."""

import contextlib
import multiprocessing
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from kernels import SHIFT, eventually, frozen, stepper

import outspan
from outspan import ArgumentError, CapacityError, KernelError

N = 1 << 16

GUEST = """
import sys, outspan
view = outspan.attach(sys.argv[1])
for line in sys.stdin:
    exec(line)
    print(view.sum(), flush=True)
"""


@contextlib.contextmanager
def guest(handle):
    """Another process. The result runs a line there, and returns the sum of its view."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", GUEST, handle], **pipes) as process:

        def run(line):
            print(line, file=process.stdin, flush=True)
            return int(process.stdout.readline())

        run.process = process
        yield run


def resident_bytes(view):
    """Of the mapping in which it starts."""
    lines = Path("/proc/self/smaps").read_text().splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith(f"{view.ctypes.data:x}-"))
    return next(int(line.split()[1]) << 10 for line in lines[start:] if line.startswith("Rss:"))


def test_a_view_follows_earlier_launches_and_later_ones_follow_it(any_cu):
    step, x, y = stepper(any_cu), any_cu.array(np.arange(N, dtype=np.int32)), any_cu.zeros(N, np.int32)
    step(x, x)
    step(y, x)
    with x.mapped(writable=True) as view:
        np.testing.assert_array_equal(view, 3 * np.arange(N) + 1)
        view[:] = 2
    np.testing.assert_array_equal(y, 9 * np.arange(N) + 4)
    step(y, x)
    with y.mapped() as view, y.mapped() as again:
        assert set(view) == set(again) == {7}
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 1


@pytest.mark.parametrize("index", [..., np.s_[1], np.s_[::-1, 1::2], np.s_[2, 3], np.s_[1:1], np.s_[:, None]])
def test_a_view_is_laid_out_as_in_numpy(cu, index):
    model = np.zeros((3, 4), np.dtype([("a", "i1"), ("b", "f8", 2)], align=True))
    model["a"] = np.arange(12).reshape(3, 4)
    x = cu.array(model)
    with x.mapped(index, writable=True) as view:
        np.testing.assert_array_equal(view, np.asarray(model[index]), strict=True)
        view["b"] = model[index]["b"] = 0.5
    np.testing.assert_array_equal(x, model)


def test_only_a_launch_that_conflicts_is_refused(any_cu):
    step, x, y = stepper(any_cu), any_cu.zeros(N, np.int32), any_cu.zeros(N, np.int32)
    half = N // 2 + 3
    with x.mapped():
        step(y, x)
        with pytest.raises(ArgumentError, match=r"would write array 1 \(int32.*bytes 0 to 262144 are mapped"):
            step(x, y)
    with x.mapped(np.s_[:half], writable=True) as view:
        with pytest.raises(ArgumentError, match=r"would read array 1.*mapped for writing"):
            step(y, x)
        for value in range(3):
            step(x[half:], x[half:])
            view[:] = value
            any_cu.sync()
    assert any_cu.stats()["launches"] == 4
    step(y, x)
    np.testing.assert_array_equal(y, [7] * half + [40] * (N - half))


def test_a_repeated_launch_is_refused_too(cu):
    step, x = stepper(cu), cu.zeros(32, np.int32)
    with x.mapped(np.s_[:1]):
        for _ in range(50):
            step(x[1:], x[1:])
        with pytest.raises(ArgumentError, match="mapped"):
            step(x, x)


def test_the_programs_other_calls_agree_with_an_open_view(any_cu, tmp_path):
    step, x, other = stepper(any_cu), any_cu.zeros(N, np.int32), any_cu.zeros(N, np.int32)
    step(other, other)
    with x.mapped(writable=True) as view:
        view[:] = 5
        get, copy, save = x.get_async(), x.copy(), x.save_async(tmp_path / "x.npy")
        view[:] = 6
        assert x[9] == 6
        x[9] = 4
        assert view[9] == 4
        x.fill(8)
        assert set(view) == {8}
        x[...] = other
        assert set(view) == {1}
        x.put_async(..., np.full(N, 2))
        assert set(view) == {2}
        view += 1
    save.wait()
    assert set(get.wait()) == set(copy.numpy()) == set(np.load(tmp_path / "x.npy")) == {5}
    step(x, x)
    assert set(x.numpy()) == {10}


def test_a_write_shows_in_a_view_although_a_launch_has_yet_to_read_the_bytes(cu):
    step, x, y = stepper(cu), cu.zeros(N, np.int32), cu.zeros(N, np.int32)
    with x.mapped() as view:
        step(y, x)
        x[3] = 1
        assert view[3] == 1
    assert set(y.numpy()) == {1}


def test_a_view_does_not_wait_for_launches_on_other_bytes(cu):
    step, x = stepper(cu), cu.zeros(N, np.int32)
    step(x[100:], x[100:])
    with frozen(cu):
        step(x[100:], x[100:])
        with x.mapped(np.s_[:100], writable=True) as view:
            view[:] = 9
    assert x[99:101].numpy().tolist() == [9, 4]


def test_a_view_counts_against_host_memory_and_is_never_spilled():
    with outspan.connect(host_memory="2MiB") as cu:
        step, x, y = stepper(cu), cu.zeros((8, 1 << 17), np.int32), cu.zeros(1 << 21, np.int32)
        with pytest.raises(CapacityError, match="4 MiB, but host_memory is 2 MiB"), x.mapped():
            pass
        for row in range(8):
            with x.mapped(row, writable=True) as view:
                with (
                    x.mapped(row),
                    pytest.raises(CapacityError),
                    x.mapped(np.s_[:4] if row > 3 else np.s_[4:]),
                ):
                    pass
                view[::2] = row
                step(y, y)
                cu.sync()
                view[1::2] = row
        assert cu.stats()["workers"][0]["peak_host_bytes"] <= 2 << 20
        np.testing.assert_array_equal(x, np.arange(8).repeat(1 << 17).reshape(8, -1))


def test_a_huge_view_takes_memory_only_where_it_is_touched():
    with outspan.connect(host_memory="64GiB") as cu:
        x = cu.zeros(32 << 30, np.uint8)
        with x.mapped(writable=True) as view:
            outspan.attach(x.share())[-1] = view[0] = 1
            assert view[-1] == 1
            assert resident_bytes(view) <= 4 << 20
        assert (x[0], x[1 << 32], x[-1]) == (1, 0, 1)


def test_filling_a_view_touches_little_more_and_loses_nothing(cu):
    x, values = cu.zeros(1 << 28, np.int32), np.arange(1 << 22, dtype=np.int32)
    with x.mapped(writable=True) as view:
        for start in range(0, len(values), 1 << 16):
            view[start : start + (1 << 16)] = values[start : start + (1 << 16)]
            time.sleep(0.001)
        view[len(values) :: 1 << 22] = 1
        assert resident_bytes(view) <= 2 * values.nbytes + (64 << 21)
    np.testing.assert_array_equal(x[: len(values) + 2], np.append(values, [1, 0]))


def test_a_loaded_file_is_mapped_and_left_alone(cu, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(N))
    x = cu.load(tmp_path / "x.npy")
    with x.mapped(np.s_[10:20], writable=True) as view:
        view *= -1
        assert x.numpy()[9:12].tolist() == [9, -10, -11]
    assert np.load(tmp_path / "x.npy")[10] == 10


def test_spoilt_bytes_are_not_mapped_and_spoil_no_others(cu):
    x = cu.array(np.arange(128, dtype=np.int32))
    cu.buildkernel(SHIFT, "shift")(1, 64)(x[:64], cu.zeros(64, np.int32), 1, 64)
    with pytest.raises(KernelError), x.mapped(writable=True):
        pass
    stepper(cu)(x[64:], x[64:])
    assert x[64] == 193


def test_a_view_that_outlives_its_block_cannot_change_the_array():
    with outspan.connect() as cu:
        x = cu.array(np.arange(N))
        with x.mapped(writable=True) as view:
            part = view[1:]
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 1
        part[:] = -1
        np.testing.assert_array_equal(x, np.arange(N))
        with x.mapped() as kept:
            assert kept[5] == 5
        x.free()
        cu.sync()
        assert not kept.any()
    part += 1
    assert set(part) == {1}


def test_an_open_view_outlives_its_array_and_its_context():
    cu = outspan.connect()
    x, y = cu.array(np.arange(N)), cu.array(np.arange(N))
    with x.mapped() as one, y.mapped(writable=True) as other:
        x.free()
        with pytest.raises(ArgumentError, match="freed"):
            x[0]
        cu.sync()
        cu.close()
        other += 1
        np.testing.assert_array_equal(one + 1, other)
    assert not one.any()


def fill_part(handle, row):
    outspan.attach(handle)[row] = row


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_fill_their_parts(cu, method):
    x = cu.zeros((4, N), np.int32)
    with x.mapped(writable=True), multiprocessing.get_context(method).Pool(2) as pool:
        pool.starmap_async(fill_part, [(x.share(), row) for row in range(4)]).get(60)
    stepper(cu)(x, x)
    np.testing.assert_array_equal(x, np.repeat([1, 4, 7, 10], N).reshape(4, N))


def test_a_guest_loses_the_array_when_the_block_ends(cu):
    x = cu.zeros((10, 10), np.int64)
    with contextlib.ExitStack() as later:
        with x.mapped(np.s_[::-2, 3], writable=True) as view:
            handle = pickle.loads(pickle.dumps(x.share()))
            run = later.enter_context(guest(handle))
            view[0] = 4
            assert run("view[1] = 2") == 6
        assert run("view[:] = 1") == 5
    assert (x[9, 3], x[7, 3], x.numpy().sum()) == (4, 2, 6)
    with pytest.raises(ArgumentError, match="Attach while it is open"):
        outspan.attach(handle)


def test_a_guest_that_is_killed_harms_nobody(cu, capfd):
    x = cu.zeros(4, np.int64)
    with x.mapped(writable=True), guest(x.share()) as run:
        assert run("view[0] = 3") == 3
        run.process.kill()
    assert x[0] == 3
    assert capfd.readouterr().err == ""


def test_share_means_the_innermost_block_and_keeps_its_rights(cu):
    x = cu.array(np.arange(10))
    tail = x[5:]
    with pytest.raises(ArgumentError, match="not mapped"):
        x.share()
    with x.mapped(np.s_[:2]), tail.mapped(writable=True):
        assert outspan.attach(x[:].share()).tolist() == [5, 6, 7, 8, 9]
        assert outspan.attach(x.share()).tolist() == [0, 1]
        assert not outspan.attach(x.share()).flags.writeable
    for handle in ["", "outspan", None]:
        with pytest.raises(ArgumentError, match="handle"):
            outspan.attach(handle)


def test_another_user_cannot_attach(cu):
    x = cu.zeros(4)
    program = "import os, sys, outspan; os.setuid(65534); outspan.attach(sys.argv[1])"
    with x.mapped():
        result = subprocess.run([sys.executable, "-c", program, x.share()], capture_output=True, check=False)
    if b"OSError" in result.stderr or b"PermissionError" in result.stderr:
        pytest.skip("becoming another user needs root, outside a user namespace")
    assert b"another user's" in result.stderr


def test_blocks_leave_nothing_open(cu):
    def held():
        return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

    x = cu.array(np.arange(N))
    x.numpy()
    before, views = held(), []
    for _ in range(50):
        with x.mapped() as view:
            views.append(view)
            assert outspan.attach(x.share())[7] == 7
    assert eventually(lambda: all(now <= old for now, old in zip(held(), before, strict=True)))


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_dlpack_and_buffers_go_both_ways(cu):
    x = cu.array(OnlyDlpack(np.arange(12, dtype=np.float32).reshape(3, 4).T))
    assert (x.shape, x.dtype, x[1, 2]) == ((4, 3), np.float32, 9)
    with x.mapped(writable=True) as view:
        assert np.from_dlpack(view).ctypes.data == view.ctypes.data
        memoryview(view)[1, 2] = -1.0
    assert x[1, 2] == -1
    with pytest.raises(ArgumentError, match="DLPack cannot bring"):
        cu.array(OnlyDlpack(np.zeros(2, "i4,i4")))
