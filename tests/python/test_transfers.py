"""`get_async` and `put_async`."""

import contextlib
import os
import random
import subprocess
import sys
import weakref

import numpy as np
import pytest
from kernels import SHIFT, SPIN, frozen, random_index, stepper

import outspan
from outspan import ArgumentError, KernelError

SEEDS = range(int(os.environ.get("OUTSPAN_TEST_SEEDS", "24")) // 12)
N = 1 << 17


def buffer_with_any_strides(rng, shape):
    steps = [rng.choice([1, 2, -1]) for _ in shape]
    whole = np.zeros([extent * abs(step) for extent, step in zip(shape, steps, strict=True)], np.int32)
    return whole.copy(rng.choice("CF"))[(*(slice(None, None, step) for step in steps), ...)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "options",
    [{}, {"host_memory": "512KiB", "device_memory": "128KiB"}, {"workers": 2, "device_memory": "128KiB"}],
    ids=["whole", "on-disk", "two-workers"],
)
def test_random_programs_match_numpy(options, seed):
    rng, values = random.Random(seed), np.random.default_rng(seed)
    with outspan.connect(**options) as cu:
        step, shape = stepper(cu), (6, 50, 700)
        models = [values.integers(0, 99, shape, np.int32) for _ in range(2)]
        arrays, gets = [cu.array(model) for model in models], []
        for _ in range(120):
            one, index, action = rng.randrange(2), random_index(rng, shape), rng.random()
            array, model = arrays[one], models[one]
            part = model[index]
            if action < 0.2:
                row = rng.choice([..., rng.randrange(6)])
                step(array[row], arrays[1 - one][row])
                model[row] = 3 * models[1 - one][row] + 1
            elif action < 0.5:
                out = rng.choice([None, buffer_with_any_strides(rng, part.shape)])
                gets.append((array.get_async(index, out), part.copy()))
            elif action < 0.75:
                fresh = values.integers(0, 99, rng.choice([part.shape, part.shape, ()]), np.int32)
                array.put_async(index, fresh)
                model[index] = fresh
                fresh[...] = -1
            elif action < 0.8:
                array.put_async(index, arrays[1 - one][index])
                model[index] = models[1 - one][index]
            elif part.nbytes < 100_000 and np.size(model[index[:1]]) < 50_000:
                with array.mapped(index, writable=action < 0.9) as view:
                    np.testing.assert_array_equal(view, part)
                    if view.flags.writeable:
                        view += 5
                        model[index] += 5
        for request, expected in [*gets, *zip((array.get_async() for array in arrays), models, strict=True)]:
            np.testing.assert_array_equal(request.wait(), expected, strict=True)


@pytest.mark.parametrize("index", [np.s_[:], np.s_[::2], np.s_[5]])
def test_neither_waits_for_a_launch(cu, index):
    step, x, model = stepper(cu), cu.zeros(N, np.int32), np.full(N, 4, np.int32)
    step(x, x)
    with frozen(cu):
        step(x, x)
        requests = [x.get_async(index), x.put_async(index, np.full_like(model[index], 9)), x.get_async()]
        assert not any(request.test() for request in requests)
    np.testing.assert_array_equal(requests[0].wait(), model[index])
    assert requests[1].wait() is None
    model[index] = 9
    np.testing.assert_array_equal(requests[2].wait(), model)
    assert all(request.test() for request in requests)


def test_results_are_those_of_indexing(cu):
    x, out = cu.array([[1.5, 2.5], [3.5, 4.5]]), np.zeros(2)
    assert type(x.get_async((1, 0)).wait()) is np.float64
    assert x.get_async((1, 0, ...)).wait().shape == ()
    assert x.get_async(np.s_[1:1]).wait().shape == (0, 2)
    assert x.get_async(np.s_[:, 1], out).wait() is out
    assert out.tolist() == [2.5, 4.5]


def test_a_dropped_get_keeps_its_buffer_just_until_it_is_done(cu):
    step, x, kept = stepper(cu), cu.zeros(N, np.int32), np.zeros(N, np.int32)
    step(x, x)
    with frozen(cu):
        step(x, x)
        dropped = np.zeros(1000, np.int32)
        x.get_async(..., kept), x.get_async(np.s_[:1000], dropped), x.free()
        dropped = weakref.ref(dropped)
        assert dropped() is not None
    cu.sync()
    assert set(kept) == {4}
    assert dropped() is None


def test_a_program_may_end_with_gets_under_way():
    program = "import outspan; x = outspan.connect().zeros(1 << 22); [x.get_async() for _ in range(4)]"
    assert subprocess.run([sys.executable, "-c", program], timeout=60, check=False).returncode == 0


def test_a_get_raises_the_failure_of_its_launch_and_a_put_heals(cu):
    x, out = cu.zeros(64, np.int32), np.full(64, 7, np.int32)
    cu.buildkernel(SHIFT, "shift")(1, 64)(x, cu.zeros(64, np.int32), 1, 64)
    get, put = x.get_async(..., out), x.put_async(..., np.arange(64))
    put.wait()
    for call in (get.wait, get.test):
        with pytest.raises(KernelError, match="Launch 1 failed"):
            call()
    assert set(out) == {7}
    assert x.get_async(63).wait() == 63


def test_a_get_that_its_context_does_not_live_to_do_says_so():
    with contextlib.suppress(KeyError), outspan.connect() as cu:
        flag, done = cu.zeros(2, np.int32), cu.array([3]).get_async()
        done.wait()
        cu.buildkernel(SPIN, "spin")(1, 1)(flag)
        request = flag.get_async()
        raise KeyError("This abandons the context.")
    with pytest.raises(ArgumentError, match="ended before the transfer was done"):
        request.wait()
    assert done.wait().tolist() == [3]


def test_mistakes_are_named_and_change_nothing(cu):
    x = cu.array(np.arange(4.0))
    for call, message in [
        (lambda: x.get_async(..., np.zeros(3)), r"float64 of shape \(3,\)"),
        (lambda: x.get_async(..., np.zeros(4, np.int64)), "int64"),
        (lambda: x.get_async(..., [0.0] * 4), "type list"),
        (lambda: x.get_async(..., np.broadcast_to(0.0, 4)), "read-only"),
        (lambda: x.get_async([0, 1]), "cannot be indexed"),
        (lambda: x.put_async(..., [1, 2]), "cannot be assigned"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            call()
    with pytest.raises(IndexError):
        x.put_async(4, 0)
    assert x.numpy().tolist() == [0, 1, 2, 3]
    x.free()
    with pytest.raises(ArgumentError, match="freed"):
        x.get_async()
