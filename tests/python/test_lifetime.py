"""Ctrl-C, kernels that never end, forks, and what a killed process leaves behind."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from kernels import SMOOTH, SPIN, blocks, eventually, is_running, smoothed

import outspan

PROGRAM = """
import os, sys, threading, time, numpy as np, outspan
from kernels import *
cu = outspan.connect(workers=2, device_memory="64KiB")
smooth = cu.buildkernel(SMOOTH, "smooth")(400, 250)
x, y = cu.array(np.arange(100_000, dtype=np.int32)), cu.zeros(100_000, np.int32)
smooth(y, x, len(x)); smooth(x, y, len(x))
x.numpy()  # A CPU copies with the threads that are about to spin.
pids = [worker["pid"] for worker in cu.stats()["workers"]]
flag = cu.zeros(2, np.int32)
cu.buildkernel(SPIN, "spin")(1, 1)(flag)
def ready(): print(*pids, flush=True)
"""


def prepare_child():
    """Its kernel must not spin on if the tests are killed, even while it is still starting."""
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def start(tmp_path):
    """Runs PROGRAM and then `ending`. Returns the process and its workers' ids once it is ready."""
    processes = []

    def start(ending):
        process = subprocess.Popen(
            [sys.executable, "-c", PROGRAM + ending],
            cwd=Path(__file__).parent,
            env={**os.environ, "TMPDIR": str(tmp_path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=prepare_child,
        )
        processes.append(process)
        pids = [int(word) for word in process.stdout.readline().split()]
        assert len(pids) == 2
        return process, pids

    yield start
    for process in processes:
        process.kill()
        process.stdin.close()
        process.stdout.close()
        process.wait()


def all_end(pids):
    return eventually(lambda: not any(map(is_running, pids)))


def shared_segments():
    return {
        *os.listdir("/dev/shm"),
        *(line.split()[1] for line in Path("/proc/sysvipc/shm").read_text().splitlines()),
    }


@pytest.mark.parametrize(
    "wait", ["flag[0]", "cu.sync()", "flag.save(os.environ['TMPDIR'] + '/x.npy')", "cu.stats()"]
)
def test_ctrl_c_ends_a_wait_and_leaves_the_context_usable(start, tmp_path, wait):
    process, pids = start(
        f"try:\n threading.Timer(0.2, ready).start(); {wait}\n"
        "except KeyboardInterrupt:\n print(cu.array([7])[0]); cu.close()"
    )
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline() == "7\n"
    assert process.wait(20) == 0
    assert all_end(pids)
    assert not list(tmp_path.iterdir())


def test_an_interrupted_write_still_happens_in_order():
    slow = "__global__ void k(int *x, int n) { unsigned v = 0; while (--n) v = v * v + n; x[0] = v; }"

    def interrupt(*_):
        raise KeyboardInterrupt

    with outspan.connect() as cu:
        x, values = cu.zeros(1 << 18, np.int32), np.ones(1 << 18, np.int32)
        cu.buildkernel(slow, "k")(1, 1)(x, 2**30)
        previous = signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        with pytest.raises(KeyboardInterrupt):
            x[:] = values
        signal.signal(signal.SIGALRM, previous)
        values[:] = 2
        assert set(x.numpy()) == {1}


def test_close_ends_a_kernel_that_never_does_and_wakes_other_threads():
    cu = outspan.connect()
    pid, flag, errors = cu.stats()["workers"][0]["pid"], cu.zeros(2, np.int32), []
    cu.buildkernel(SPIN, "spin")(1, 1)(flag)

    def wait():
        try:
            flag.numpy()
        except outspan.ArgumentError as error:
            errors.append(str(error))

    waiter = threading.Thread(target=wait)
    waiter.start()
    cu.close()
    waiter.join()
    assert not is_running(pid)
    assert "closed" in errors[0]


@pytest.mark.parametrize(
    "before", ["", "if os.fork() == 0: sys.stdin.read(); os._exit(0)\n"], ids=["alone", "forked"]
)
def test_killed_controller_leaves_nothing(start, tmp_path, before):
    segments = shared_segments()
    process, pids = start(before + "ready(); flag[0]")
    process.kill()
    assert all_end(pids)
    assert eventually(lambda: shared_segments() <= segments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("before", ["", "threading.Thread(target=cu.sync, daemon=True).start();"])
def test_exit_without_close(start, before):
    process, pids = start(before + "ready()")
    assert process.wait(20) == 0
    assert all_end(pids)


def test_a_fork_can_neither_use_nor_harm_the_context(start):
    process, _ = start(
        """ready()
if os.fork() == 0:
    try: x[0]
    except outspan.ArgumentError as error: print(error, flush=True)
    cu.close(); sys.exit()
os.wait(); print(x[0] == smoothed(smoothed(np.arange(9)))[0])"""
    )
    assert "fork" in process.stdout.readline()
    assert process.stdout.readline() == "True\n"


def test_contexts_leave_no_descriptors_or_threads():
    def use():
        with outspan.connect(workers=2) as cu:
            assert cu.array([3])[0] == 3

    def counts():
        return np.array([len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))])

    use()
    first = counts()
    for _ in range(3):
        use()
    # A thread is still listed for a moment after it has been joined.
    assert eventually(lambda: all(counts() <= first)), (first, counts())


@pytest.mark.parametrize("launches_first", [0, 3, 30])
def test_a_worker_killed_at_any_moment_gives_an_error_or_the_right_answer(launches_first):
    n = 1 << 18
    model = np.arange(n, dtype=np.int32)
    with outspan.connect(workers=2, device_memory="256KiB", recovery="off") as cu:
        smooth, pid = cu.buildkernel(SMOOTH, "smooth")(blocks(n), 256), cu.stats()["workers"][0]["pid"]
        now, following = cu.array(model), cu.zeros(n, np.int32)
        for launch in range(40):
            if launch == launches_first:
                os.kill(pid, signal.SIGKILL)
            smooth(following, now, n)
            now, following, model = following, now, smoothed(model)
        try:
            outcome = np.array_equal(now.numpy(), model)
        except outspan.WorkerError as error:
            outcome = "local:0" in str(error)
        assert outcome
        with contextlib.suppress(outspan.WorkerError):
            cu.close()


def test_an_array_may_be_freed_while_workers_still_pass_it_around():
    n = 1 << 18
    values = np.arange(n, dtype=np.int32)
    with outspan.connect(workers=2, device_memory="256KiB") as cu:
        smooth = cu.buildkernel(SMOOTH, "smooth")(blocks(n), 256)
        result = cu.array(values)
        for _ in range(6):
            source, result = result, cu.zeros(n, np.int32)
            smooth(result, source, n)
            source.free()
            values = smoothed(values)
        np.testing.assert_array_equal(result.numpy(), values)
