"""What the driver is asked to do, and that the stand-in notices when an event wait is missing."""

import numpy as np
import pytest
from kernels import SCALE, SMOOTH, SPIN, blocks, eventually, smoothed

import outspan


def sweeps_are_right(steps, n=1 << 20, cap="1MiB", together=False):
    """Apart, they move their data again and again, so it is locked in place and copied directly."""
    model = np.random.default_rng(0).integers(0, 1000, n, np.int32)
    with outspan.connect(device_memory=cap) as cu:
        smooth = cu.buildkernel(SMOOTH, "smooth")(blocks(n), 256)
        now, following, other = cu.array(model), cu.zeros(n, np.int32), cu.zeros(1, np.int32)
        for _ in range(steps):
            smooth(following, now, n)
            now, following = following, now
            if not together:
                other.fill(0)  # Ends the queue without waiting for it.
        for _ in range(steps):
            model = smoothed(model)
        return np.array_equal(now.numpy(), model)


def test_each_engine_has_its_own_streams_and_events_tie_them(machine):
    assert sweeps_are_right(8)
    streams = [{entry["stream"] for entry in machine.did(kind)} for kind in ("upload", "kernel", "download")]
    assert all(streams)
    assert len(set().union(*streams)) == sum(map(len, streams))
    assert {"upload>kernel", "kernel>download"} <= {edge for entry in machine.did("wait") for edge in entry}


@pytest.mark.parametrize(
    ("edge", "gpus", "cap"),
    [
        ("upload>kernel", 1, "1MiB"),
        ("kernel>download", 1, "1MiB"),
        ("download>clear", 1, "1MiB"),
        ("kernel>peer", 2, "7MiB"),
        ("peer>kernel", 2, "7MiB"),
    ],
)
def test_without_an_event_wait_the_result_is_wrong(machine, edge, gpus, cap):
    machine.has(gpus=gpus)
    assert sweeps_are_right(12, cap=cap)
    machine.has(drops=edge)
    assert not all(sweeps_are_right(12, cap=cap) for _ in range(5))


@pytest.mark.parametrize("edge", ["upload>kernel", "kernel>move", "move>kernel"])
def test_without_an_event_wait_a_wavefront_is_wrong(machine, edge):
    assert sweeps_are_right(8, together=True)
    machine.has(drops=edge)
    assert not all(sweeps_are_right(8, together=True) for _ in range(5))


def test_new_pieces_sizes_and_arrays_compile_nothing(machine):
    with outspan.connect(device_memory="64KiB") as cu:
        scale = cu.buildkernel(SCALE, "scale")
        for n in [1, 1000, 100_000, 333_333]:
            scale(blocks(n), 256)(cu.zeros(n, np.float32), n, n)
        assert cu.stats()["pieces"] > 50
    assert len(machine.did("load")) == 1
    assert {one["architecture"] for one in machine.did("assemble")} == {"75", "90"}


def test_code_is_unloaded_when_its_kernel_is_gone(machine):
    with outspan.connect() as cu:
        for _ in range(5):
            cu.buildkernel(SCALE, "scale")(1, 1)(cu.zeros(1, np.float32), 1, 1)
            cu.sync()
    assert len(machine.did("unload")) >= 3


def test_a_kernel_that_never_ends_holds_up_no_other_launch_or_copy(machine):
    cu = outspan.connect()
    scale, x = cu.buildkernel(SCALE, "scale")(1, 1), cu.array([1], np.float32)
    scale(x, 1, 1)
    cu.sync()
    spin, flag = cu.buildkernel(SPIN, "spin")(1, 1), cu.zeros(2, np.int32)
    spin(flag)
    assert eventually(lambda: len(machine.did("kernel")) == 2)
    for _ in range(20):
        flag.copy()  # Each waits for a download that never starts.
        scale(flag.view(np.float32), 1, 1)
    for value in range(20):
        x[0] = value
        scale(x, 2, 1)
        assert x[0] == 2 * value
    cu.close()
    assert len({entry["stream"] for entry in machine.did("kernel")}) > 1


def test_memory_that_moves_again_is_locked_in_place_until_it_is_freed(machine):
    n = 1 << 20
    with outspan.connect(device_memory="1MiB") as cu:
        x, scale = cu.array(np.ones(n, np.float32)), cu.buildkernel(SCALE, "scale")(blocks(n), 256)

        def sweep_copies_directly():
            scale(x, 1, n)
            cu.sync()
            return machine.did("upload")[-1]["host"] == "registered"

        assert not sweep_copies_directly()
        assert eventually(sweep_copies_directly)
        x.free()
        cu.sync()
        assert machine.did("unregister") == machine.did("register") == [{"bytes": str(4 * n)}]


@pytest.mark.parametrize("flaws", ["", "no-virtual-memory", "no-peers"])
def test_gpus_copy_halos_directly_where_the_driver_allows(machine, flaws):
    machine.has(gpus=2, flaws=flaws)
    assert sweeps_are_right(6, cap="7MiB")
    assert [entry["bytes"] for entry in machine.did("peer")] == ([] if flaws == "no-peers" else ["4"] * 10)
    assert {entry["gpu"] for entry in machine.did("kernel")} == {"0", "1"}
