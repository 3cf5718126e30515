"""Workers that are killed or frozen, on this machine."""

import contextlib
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from kernels import ON_GPU, SMOOTH, SPIN, blocks, eventually, smoothed

import outspan
from outspan import ArgumentError, KernelError, WorkerError

SEEDS = range(int(os.environ.get("OUTSPAN_TEST_SEEDS", "24")) // 6)
N = 1 << 16
SMALL_DEVICE = "128KiB"
EACH = "int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n)"


def build(cu, body):
    kernel = cu.buildkernel(f"__global__ void k(int *out, const int *in, int n) {{ {EACH} {body} }}", "k")
    return lambda out, source: kernel(blocks(len(source)), 256)(out, source, len(source))


def noise(seed=0, n=N):
    return np.random.default_rng(seed).integers(0, 1 << 20, n, np.int32)


def pids(cu):
    return [worker["pid"] for worker in cu.stats()["workers"] if worker["alive"]]


def lose(cu, index=-1):
    """Returns when the context has dealt with it."""
    pid = pids(cu)[index]
    os.kill(pid, signal.SIGKILL)
    assert eventually(lambda: pid not in pids(cu))


@pytest.fixture(params=[1, 3], ids=["restarted", "survivors"])
def cu(request):
    with outspan.connect(workers=request.param, device_memory=SMALL_DEVICE) as context:
        yield context


def test_what_a_worker_held_is_computed_again(cu, capfd):
    model = noise()
    smooth = cu.buildkernel(SMOOTH, "smooth")(blocks(N), 256)
    now, following = cu.array(model), cu.zeros(N, np.int32)
    for step in range(12):
        if step in (4, 9):
            lose(cu)
        smooth(following, now, N)
        now, following, model = following, now, smoothed(model)
    np.testing.assert_array_equal(now, model)
    stats = cu.stats()
    assert stats["launches"] == 12
    assert stats["pieces_rerun"] > 0
    assert "signal 9 (Killed) ended it. No data is lost." in capfd.readouterr().err


def test_updates_and_atomics_are_not_applied_twice(cu):
    x, counts = cu.array(noise()), cu.array(np.arange(64, dtype=np.int32))
    update, count = build(cu, "out[i] = 3 * in[i] + 1;"), build(cu, "atomicAdd(&out[in[i] & 63], 1);")
    model, expected, pid = noise(), np.arange(64), pids(cu)[-1]
    for step in range(10):
        update(x, x)
        count(counts, x)
        model = 3 * model + 1
        expected += np.bincount(model & 63, minlength=64)
        if step == 5:
            os.kill(pid, signal.SIGKILL)
    np.testing.assert_array_equal(counts, expected)
    np.testing.assert_array_equal(x, model)


def test_a_chain_of_small_launches_keeps_its_scalars(cu):
    mix = cu.buildkernel("__global__ void k(int *out, int *in, int t) { *out = 3 * *in + t; }", "k")(1, 1)
    ring, model, pid = [cu.zeros(1, np.int32) for _ in range(3)], 0, pids(cu)[0]
    for t in range(50_000):
        mix(ring[(t + 1) % 3], ring[t % 3], t)
        model = (3 * model + t) % 2**32
        if t == 40_000:
            os.kill(pid, signal.SIGKILL)
    assert ring[50_000 % 3].numpy().view(np.uint32) == model
    assert 0 < cu.stats()["pieces_rerun"] < 40_000


def test_inputs_and_kernels_that_have_gone_are_brought_back(cu, tmp_path):
    np.save(tmp_path / "in.npy", noise(1))
    total, batch = cu.zeros(N, np.int32), cu.array(noise())
    add = build(cu, "out[i] += in[i];")
    add(total, batch)
    batch[:] = noise(2)
    add(total, batch)
    add(total, cu.load(tmp_path / "in.npy"))
    batch.free()
    del add
    lose(cu)
    np.testing.assert_array_equal(total, noise() + noise(1) + noise(2))


def test_a_module_s_variables_are_restored(cu):
    module = cu.buildmodule(
        "__device__ int calls = 5; __global__ void k() { ++calls; }"
        "__global__ void get(int *x) { *x = calls; }"
    )
    for _ in range(3):
        module.kernel("k")(1, 1)()
    for index in range(min(len(pids(cu)), 2)):
        lose(cu, -index)
    out = cu.zeros(1, np.int32)
    module.kernel("get")(1, 1)(out)
    assert out[0] == 8


@pytest.mark.parametrize("step", [1, 2])
def test_gets_and_puts_under_way_keep_their_places(cu, step):
    x, update, pid = cu.array(noise()), build(cu, "out[i] = in[i] + 1;"), pids(cu)[-1]
    update(x, x)
    cu.sync()
    os.kill(pid, signal.SIGSTOP)
    update(x, x)
    before = x.get_async()
    put = x.put_async(np.s_[: N // 2 : step], noise(1, N // 2 // step))
    update(x, x)
    after = x.get_async()
    update(x, x)
    os.kill(pid, signal.SIGKILL)
    model = noise() + 2
    np.testing.assert_array_equal(before.wait(), model)
    model[: N // 2 : step] = noise(1, N // 2 // step)
    np.testing.assert_array_equal(after.wait(), model + 1)
    put.wait()
    np.testing.assert_array_equal(x, model + 2)


def test_what_was_written_through_a_mapping_is_kept(cu):
    x, y, update = cu.zeros(N, np.int32), cu.zeros(N, np.int32), build(cu, "out[i] = in[i] + 1;")
    with x.mapped(writable=True) as view:
        view[:] = noise()
    update(y, x)
    with x.mapped(writable=True) as view:
        view[:] = noise(1)
    update(x, x)
    lose(cu)
    np.testing.assert_array_equal(y, noise() + 1)
    np.testing.assert_array_equal(x, noise(1) + 1)


def test_a_loss_leaves_an_open_mapping_alone():
    with outspan.connect(device_memory="1MiB") as cu:
        x, other, lost = cu.array(noise()), cu.array(noise(1)), cu.zeros(N, np.int32)
        update = build(cu, "out[i] = in[i] + 1;")
        update(lost, x)
        update(other, other)
        with x.mapped(writable=True) as view:
            view[:] = 7
            lose(cu)
            np.testing.assert_array_equal(other, noise(1) + 1)
            with pytest.raises(WorkerError, match="array 3"):
                lost.numpy()
            assert set(view) == {7}
        update(lost, x)
        assert set(lost.numpy()) == {8}


def test_a_save_under_way_has_the_array_as_it_was(cu, tmp_path):
    x, update, pid = cu.array(noise()), build(cu, "out[i] = in[i] + 1;"), pids(cu)[-1]
    os.kill(pid, signal.SIGSTOP)
    update(x, x)
    request = x.save_async(tmp_path / "x.npy")
    update(x, x)
    os.kill(pid, signal.SIGKILL)
    request.wait()
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), noise() + 1)
    np.testing.assert_array_equal(x, noise() + 2)
    assert [file.name for file in tmp_path.iterdir()] == ["x.npy"]


def test_text_is_printed_once(cu, capfd):
    x = cu.zeros(N, np.int32)
    tell = build(cu, '{ out[i] = in[i] + 1; if (i == n - 1) printf("%d\\n", out[i]); }')
    tell(x, x)
    pid = pids(cu)[-1]
    os.kill(pid, signal.SIGSTOP)
    tell(x, x)
    os.kill(pid, signal.SIGKILL)
    cu.sync()
    assert capfd.readouterr().out == "1\n2\n"


def test_a_failure_behind_a_loss_keeps_its_number(cu):
    x, update, overrun = cu.zeros(N, np.int32), build(cu, "out[i] += 1;"), build(cu, "out[i + 1] = 1;")
    update(x, x)
    pid = pids(cu)[-1]
    os.kill(pid, signal.SIGSTOP)
    update(x, x)
    overrun(x, x)
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(KernelError, match="Launch 3 failed"):
        cu.sync()
    cu.sync()


def test_an_order_left_to_chance_is_never_changed_once_seen():
    for is_seen in (False, True):
        with outspan.connect(device_memory="1MiB") as cu:
            packed, source = cu.zeros(1025, np.int32), cu.array(np.arange(1024, dtype=np.int32))
            build(cu, "out[1 + atomicAdd(out, 1)] = in[i];")(packed, source)
            assert not is_seen or packed[0] == 1024
            build(cu, "out[i] += 1;")(packed, packed)
            lose(cu)
            with pytest.raises(WorkerError, match="array 1") if is_seen else contextlib.nullcontext():
                assert sorted(packed.numpy()) == list(range(1, 1026))


def test_what_cannot_be_computed_again_is_named_and_the_rest_recovers(cu, tmp_path):
    np.save(tmp_path / "in.npy", noise())
    kept, sound, doomed = cu.array(noise(1)), cu.zeros(N, np.int32), cu.zeros((2, N // 2), np.int32)
    copy = build(cu, "out[i] = in[i];")
    copy(sound, kept)
    copy(doomed, cu.load(tmp_path / "in.npy"))
    cu.sync()
    np.save(tmp_path / "in.npy", noise(2, 10))
    lose(cu)
    with pytest.raises(
        WorkerError, match=r"local:\d was lost.*gone: array 3 \(int32 of shape \(2, 32768\)\)\."
    ):
        doomed.numpy()
    np.testing.assert_array_equal(sound, noise(1))
    copy(doomed, sound)
    np.testing.assert_array_equal(doomed.numpy().ravel(), noise(1))


@pytest.mark.skipif(ON_GPU, reason="a GPU's time does not count")
def test_a_launch_that_keeps_killing_its_worker_is_given_up():
    """The worker inherits a limit on its processor time."""
    script = f"""import resource, outspan
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
cu = outspan.connect()
flag, kept = cu.zeros(2, "int32"), cu.array([1, 2])
cu.buildkernel({SPIN!r}, "spin")(1, 1)(flag)
try:
    flag[0]
except outspan.WorkerError as error:
    print(error)
print(kept.copy().numpy())"""
    told = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=True
    )
    assert re.search(r"kept failing.*gone: array 1.*\n\[1 2\]", told.stdout)


def test_a_frozen_worker_is_lost_and_a_long_kernel_is_not(capfd):
    source = "__global__ void wait(long long ns) { long long t, end = 0; do { asm volatile("
    source += '"mov.u64 %0, %%globaltimer;" : "=l"(t)); if (!end) end = t + ns; } while (t < end); }'
    with outspan.connect(worker_timeout=1, threads=1) as cu:
        [pid] = pids(cu)
        cu.buildkernel(source, "wait")(1, 1)(1_500_000_000)
        assert pids(cu) == [pid]
        x = cu.array(noise())
        os.kill(pid, signal.SIGSTOP)
        build(cu, "out[i] += 1;")(x, x)
        np.testing.assert_array_equal(x, noise() + 1)
        assert pids(cu) not in ([pid], [])
    assert "no sign of life within 1 s" in capfd.readouterr().err


def test_a_suspended_program_loses_no_worker(start_worker):
    script = """import os, signal, outspan
cu = outspan.connect(worker_timeout=1)
os.kill(os.getpid(), signal.SIGSTOP)
print(cu.array([7]).copy()[0], cu.stats()["workers"][0]["alive"])"""
    settings = os.environ | {"OUTSPAN_WORKERS": start_worker().address}
    with subprocess.Popen([sys.executable, "-c", script], env=settings, stdout=subprocess.PIPE) as program:
        os.waitpid(program.pid, os.WUNTRACED)
        time.sleep(1.5)
        program.send_signal(signal.SIGCONT)
        assert program.communicate(timeout=60)[0] == b"7 True\n"


def test_a_program_outlives_a_worker_that_dies_waiting_for_its_bytes(start_worker, monkeypatch):
    """The program is suspended, so it answers the worker's requests only when that has gone."""
    script = """import os, signal, time, numpy as np, outspan
cu, n = outspan.connect(), 1 << 24
add = cu.buildkernel("__global__ void k(int *x) { ++x[blockIdx.x * 256 + threadIdx.x]; }", "k")(n // 256, 256)
first, x = (cu.array(np.arange(n, dtype=np.int32)) for _ in range(2))
add(first)
cu.sync()
add(x)
time.sleep(0.002)
os.kill(os.getpid(), signal.SIGSTOP)
print(np.array_equal(x, np.arange(n) + 1))"""
    monkeypatch.setenv("UCX_TLS", "tcp")
    workers = start_worker(), start_worker()
    monkeypatch.setenv("OUTSPAN_WORKERS", ",".join(worker.address for worker in workers))
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as program:
        os.waitpid(program.pid, os.WUNTRACED)
        time.sleep(0.2)
        workers[0].kill()
        workers[0].wait()
        program.send_signal(signal.SIGCONT)
        assert program.communicate(timeout=120)[0] == b"True\n"


@pytest.mark.parametrize("options", [{}, {"host_memory": "1MiB", "recovery": "on"}], ids=["memory", "disk"])
def test_a_checkpoint_bounds_what_is_run_again(options):
    with outspan.connect(device_memory=SMALL_DEVICE, checkpoint_interval=0, **options) as cu:
        x, update = cu.array(noise()), build(cu, "out[i] += 1;")
        for _ in range(40):
            update(x, x)
            cu.sync()
        pieces = cu.stats()["pieces"]
        lose(cu)
        np.testing.assert_array_equal(x, noise() + 40)
        assert 0 < cu.stats()["pieces_rerun"] <= pieces * 4 / 40


def test_a_disk_without_room_for_copies_costs_only_the_recovery(tmp_path):
    folder = tmp_path / "spill"
    folder.mkdir()
    with outspan.connect(device_memory="1MiB", host_memory="1MiB", recovery="on", spill_dir=folder) as cu:
        folder.rmdir()
        x = cu.array(noise())
        build(cu, "out[i] += 1;")(x, x)
        assert x[0] == noise()[0] + 1
        lose(cu)
        with pytest.raises(WorkerError, match="gone: array 1"):
            x.numpy()


def test_bad_options():
    for name, value in [("recovery", "maybe"), ("worker_timeout", 0), ("checkpoint_interval", "nan")]:
        with pytest.raises(ArgumentError, match=f"{name} cannot be"):
            outspan.connect(**{name: value})


def random_step(draw, cu, kernels, arrays, gets, folder):
    """Does the same to some arrays and to their models."""
    (x, model), (y, other) = draw.sample(arrays, 2)
    start = draw.randrange(N - 1)
    part = slice(start, draw.choice([start + 1, min(start + 3000, N), N]))
    match draw.choice(
        [
            "smooth",
            "smooth",
            "mix",
            "mix",
            "element",
            "write",
            "fill",
            "copy",
            "new",
            "read",
            "save",
            "get",
            "put",
        ]
    ):
        case "smooth":
            kernels["smooth"](x, y)
            model[:] = smoothed(other)
        case "mix":
            kernels["mix"](x[part], y[part])
            model[part] = 3 * model[part] + other[part]
        case "element":
            x[start] = model[start] = start
        case "write":
            part = slice(part.start, part.stop, draw.choice([1, 1, 7]))
            x[part] = model[part] = noise(start, len(model[part]))
        case "put":
            part = slice(part.start, part.stop, draw.choice([1, 1, 7]))
            model[part] = noise(start, len(model[part]))
            x.put_async(part, model[part])
        case "get":
            gets.append((x.get_async(part), model[part].copy()))
        case "fill":
            x[part] = model[part] = start
        case "copy":
            x[part], model[part] = y[part], other[part]
        case "new":
            arrays[draw.randrange(len(arrays))] = (y.copy(), other.copy())
        case "read":
            assert x[start] == model[start]
            np.testing.assert_array_equal(x[part], model[part])
        case "save":
            path = folder / f"{draw.random()}.npy"
            x.save(path)
            arrays[draw.randrange(len(arrays))] = (cu.load(path), model.copy())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"device_memory": SMALL_DEVICE, "checkpoint_interval": 0.01},
        {"workers": 4, "device_memory": SMALL_DEVICE},
        {"workers": 4, "device_memory": SMALL_DEVICE, "host_memory": "1MiB", "recovery": "on"}
        | {"checkpoint_interval": 0.01},
    ],
    ids=["in-place", "checkpoints", "survivors", "on-disk"],
)
def test_random_programs_survive_kills_at_random_moments(options, seed, tmp_path):
    draw = random.Random(seed)
    with outspan.connect(**options) as cu:
        kernels = {
            "smooth": build(cu, "out[i] = in[max(i - 1, 0)] ^ in[i] + in[min(i + 1, n - 1)];"),
            "mix": build(cu, "out[i] = 3 * out[i] + in[i];"),
        }
        arrays = [(cu.array(noise(i)), noise(i)) for i in range(3)] + [(cu.zeros(N, np.int32), 0 * noise())]
        gets = []
        for _ in range(3):
            if "workers" in options and len(pids(cu)) == 1:
                break
            victim = draw.choice(pids(cu))
            killer = threading.Timer(draw.uniform(0, 0.02), os.kill, (victim, signal.SIGKILL))
            moment = draw.randrange(30)
            for step in range(40):
                if step == moment:
                    killer.start()
                random_step(draw, cu, kernels, arrays, gets, tmp_path)
            killer.join()
            assert eventually(lambda victim=victim: victim not in pids(cu))
        for array, model in [*arrays, *((request.wait(), model) for request, model in gets)]:
            np.testing.assert_array_equal(array, model)
