"""What repeated launches on data larger than the device load, with a wait after each and without."""

import contextlib
import os
import random
import signal
import time

import numpy as np
import pytest
from kernels import SHIFT, SMOOTH, blocks, eventually, smoothed

import outspan

CAP, SWEEPS = 1 << 20, 8
FOREVER = 3_600_000
"""As `linger_ms`: only the program's own calls end a queue, however slowly it runs."""

INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
EACH = INDEX + "if (i < n)"
STRIDE = INDEX + "for (; i < n; i += blockDim.x * gridDim.x)"
SMALL_GRID = 4


def build(cu, body, n):
    kernel = cu.buildkernel(f"__global__ void k(unsigned *out, const unsigned *in, int n) {{ {body} }}", "k")
    launch = kernel(SMALL_GRID if STRIDE in body else blocks(n), 256)
    return lambda out, source: launch(out, source, n)


def noise(n, seed=0, dtype=np.uint32):
    return np.random.default_rng(seed).integers(0, 1000, n, dtype)


def devices_of(cu):
    return sum(len(worker["devices"]) for worker in cu.stats()["workers"])


def loaded(cu):
    return cu.stats()["bytes_to_device"]


@pytest.mark.parametrize("ratio", [1.2, 1.5, 2.05, 3.3, 8])
@pytest.mark.parametrize("head", [EACH, STRIDE], ids=["thread-each", "grid-stride"])
def test_sweeps_with_waits_load_little_more_than_they_must(head, ratio):
    with outspan.connect(device_memory=CAP) as cu:
        room = CAP * devices_of(cu)
        model = noise(int(ratio * room / 4))
        x, sweep = cu.array(model), build(cu, head + "out[i] = 3 * out[i] + 1;", len(model))
        for _ in range(SWEEPS):
            sweep(x, x)
            cu.sync()
            model = 3 * model + 1
        assert loaded(cu) <= 1.15 * (model.nbytes + (SWEEPS - 1) * (model.nbytes - room))
        np.testing.assert_array_equal(x, model)


def test_a_sweep_that_cannot_turn_round_keeps_its_start():
    with outspan.connect(device_memory=CAP) as cu:
        if devices_of(cu) > 1:
            pytest.skip("several devices hand the state on in groups, which are not fitted")
        model = noise(2 * CAP // 4)
        x, total = cu.array(model), cu.zeros(1, np.uint32)
        add_up = build(cu, "unsigned s = 0;" + STRIDE + "s += in[i]; atomicAdd(out, s);", len(model))
        for _ in range(SWEEPS):
            add_up(total, x)
            cu.sync()
        assert loaded(cu) <= 1.15 * (2 * CAP + (SWEEPS - 1) * CAP)
        assert total[0] == SWEEPS * int(model.sum()) % 2**32


def test_pieces_that_depend_on_one_another_never_turn_round():
    model = noise(CAP)
    with outspan.connect(device_memory=CAP) as cu:
        x, last = cu.array(model), cu.zeros(256 * SMALL_GRID, np.uint32)
        keep_last = build(cu, STRIDE + "out[blockIdx.x * 256 + threadIdx.x] = in[i];", len(model))
        for _ in range(3):
            keep_last(last, x)
            np.testing.assert_array_equal(last, model[-len(last) :])


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("body", "step", "arrays"),
    [
        (EACH + "out[i] = 3 * in[i] + 1;", lambda x: 3 * x + 1, 1),
        (STRIDE + "out[i] = 3 * in[i] + 1;", lambda x: 3 * x + 1, 2),
        (EACH + "out[i] = 3 * in[i] + 1;", lambda x: 3 * x + 1, 4),
        (EACH + "out[i] = in[max(i - 1, 0)] ^ in[i] + in[min(i + 1, n - 1)];", smoothed, 2),
        (
            EACH + "out[i] = in[(i + 512) % n] + in[(i + n - 512) % n];",
            lambda x: np.roll(x, 512) + np.roll(x, -512),
            2,
        ),
    ],
    ids=["in-place", "grid-stride", "four-arrays", "stencil", "periodic-rows"],
)
def test_queued_sweeps_load_their_data_about_once(body, step, arrays, workers):
    with outspan.connect(workers=workers, device_memory=CAP, linger_ms=FOREVER) as cu:
        model = noise(8 * CAP * devices_of(cu) // 4)
        ring, sweep = [cu.array(model) for _ in range(arrays)], build(cu, body, len(model))
        for k in range(SWEEPS):
            sweep(ring[(k + 1) % arrays], ring[k % arrays])
            model = step(model)
        assert model.nbytes <= loaded(cu) <= 1.5 * model.nbytes
        np.testing.assert_array_equal(ring[SWEEPS % arrays], model)


def test_a_queued_launch_starts_although_nothing_waits_for_it():
    model = noise(2 * CAP)

    def loads_twice(linger_ms):
        with outspan.connect(device_memory=CAP, linger_ms=linger_ms) as cu:
            x, sweep = cu.array(model), build(cu, EACH + "out[i] += 1;", len(model))
            sweep(x, x)
            time.sleep(0.5)
            sweep(x, x)
            return loaded(cu) > 1.5 * model.nbytes

    assert eventually(lambda: loads_twice(1))
    assert not loads_twice(FOREVER)


def test_a_failure_in_a_queue_spoils_only_what_follows_from_it():
    n = 100_000
    with outspan.connect(device_memory="64KiB", linger_ms=FOREVER) as cu:
        shift = cu.buildkernel(SHIFT, "shift")(blocks(n), 256)
        source, before, spoilt, derived = (cu.array(np.arange(n, dtype=np.int32)) for _ in range(4))
        healed = source.copy()
        shift(before, source, 0, n)
        shift(healed, before, 1, n)
        shift(spoilt, before, 1, n)
        shift(derived, spoilt, 0, n)
        shift(healed, before, 0, n)
        for array in before, healed:
            np.testing.assert_array_equal(array, np.arange(n))
        for array in spoilt, derived:
            with pytest.raises(outspan.KernelError, match="Launch 3 "):
                array[0]
        with pytest.raises(outspan.KernelError, match="Launch 2 "):
            cu.sync()


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_worker_lost_under_a_queue_leaves_no_wrong_element(has_begun):
    model = noise(1 << 18, dtype=np.int32)
    n = len(model)
    with outspan.connect(workers=2, device_memory="128KiB", linger_ms=FOREVER, recovery="off") as cu:
        smooth, pid = cu.buildkernel(SMOOTH, "smooth")(blocks(n), 256), cu.stats()["workers"][1]["pid"]
        now, following, other = cu.array(model), cu.zeros(n, np.int32), cu.zeros(1, np.int32)
        for _ in range(SWEEPS):
            smooth(following, now, n)
            now, following, model = following, now, smoothed(model)
        if has_begun:
            other.fill(1)
        os.kill(pid, signal.SIGKILL)
        assert eventually(lambda: not cu.stats()["workers"][1]["alive"])
        for start in range(0, n, 4096):
            try:
                is_right = np.array_equal(now[start : start + 4096].numpy(), model[start : start + 4096])
            except outspan.WorkerError as error:
                is_right = "local:1" in str(error)
            assert is_right
        with contextlib.suppress(outspan.WorkerError):
            cu.close()


def by_thread(values):
    """A row for each trip of the small grid."""
    return values.reshape(-1, 256 * SMALL_GRID)


def with_totals(out, source):
    return np.concatenate([out[:8] + source.reshape(-1, 8).sum(0, np.uint32), out[8:]])


IN_PLACE = {
    EACH + "out[i] = 5 * in[i] + 3;": lambda _, x: 5 * x + 3,
    STRIDE + "out[i] += in[i] >> 1;": lambda out, x: out + (x >> 1),
    EACH + "if (in[i] & 1) out[i] = in[i] / 2;": lambda out, x: np.where(x & 1, x // 2, out),
    "unsigned s = 0;" + STRIDE + "out[i] = s += in[i];": lambda _, x: (
        by_thread(x).cumsum(0, np.uint32).ravel()
    ),
}
BETWEEN_ARRAYS = {
    EACH + "out[i] = in[max(i - 1, 0)] ^ in[i] + in[min(i + 1, n - 1)];": lambda _, x: smoothed(x),
    EACH + "out[i] += in[(i + 700) % n] - in[(i + n - 90) % n];": (
        lambda out, x: out + np.roll(x, -700) - np.roll(x, 90)
    ),
    EACH + "out[i] = in[n - 1 - i];": lambda _, x: x[::-1],
    EACH + "out[i] = in[i] + in[i % 16];": lambda _, x: x + np.resize(x[:16], len(x)),
    EACH + "out[i] = in[i % 256 * (n / 256) + i / 256];": lambda _, x: x.reshape(256, -1).T.ravel(),
    EACH + "atomicAdd(out + i % 8, in[i]);": with_totals,
}


@pytest.mark.parametrize("spills", [False, True], ids=["in-memory", "on-disk"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("OUTSPAN_TEST_SEEDS", "30"))))
def test_random_queues_give_what_their_launches_would_one_by_one(seed, spills):
    rng, n = random.Random(seed), 1 << 16
    steps = IN_PLACE | BETWEEN_ARRAYS
    options = {"workers": rng.choice([1, 1, 2, 3]), "device_memory": rng.randrange(72 << 10, 300 << 10)}
    if spills:
        options["host_memory"] = rng.randrange(300 << 10, 500 << 10)
        options["device_memory"] = rng.choice([None, options["device_memory"]])
    with outspan.connect(**options, linger_ms=rng.choice([1, FOREVER, FOREVER])) as cu:
        kernels = {body: build(cu, body, n) for body in rng.sample(list(steps), 3)}
        models = [noise(n + 2048, seed + k) for k in range(rng.randint(2, 4))]
        arrays = [cu.array(model) for model in models]
        for _ in range(40):
            body, chance = rng.choice(list(kernels)), rng.random()
            to, source = rng.sample(range(len(models)), 2)
            if body in IN_PLACE and rng.random() < 0.5:
                source = to
            starts = [rng.choice([0, 0, 0, 1, 2048]) for _ in models]
            written, read = (slice(starts[k], starts[k] + n) for k in (to, source))
            kernels[body](arrays[to][written], arrays[source][read])
            models[to][written] = steps[body](models[to][written], models[source][read])
            place = rng.randrange(n)
            if chance < 0.04:
                assert arrays[to][place] == models[to][place]
            elif chance < 0.08:
                arrays[source][place] = models[source][place] = seed
            elif chance < 0.1:
                arrays[source] = arrays[source].copy()
        for array, model in zip(arrays, models, strict=True):
            np.testing.assert_array_equal(array, model)
