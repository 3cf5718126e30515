"""A GPU's memory is finite, and other programs want some."""

import numpy as np
import pytest
from kernels import SCALE, blocks, eventually

import outspan

MIB = 1 << 20
SCATTER = """__global__ void scatter(int *out, const int *order, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[order[i]] += i; }"""


def most_used(machine):
    return max(int(entry["used"]) for entry in machine.did("memory"))


def scaled(cu, size):
    """Returns the number of pieces that it took."""
    n, before = size // 4, cu.stats()["pieces"]
    x = cu.array(np.arange(n) % 1000, np.float32)
    cu.buildkernel(SCALE, "scale")(blocks(n), 256)(x, 2, n)
    np.testing.assert_array_equal(x, np.arange(n) % 1000 * 2)
    return cu.stats()["pieces"] - before


def scatter(cu, size):
    n = size // 8
    out, order = cu.array(np.ones(n + 3, np.int32)), np.random.default_rng(0).permutation(n).astype(np.int32)
    launcher, arguments = cu.buildkernel(SCATTER, "scatter")(blocks(n), 256), (out[3:], cu.array(order), n)
    launcher(*arguments)
    launcher(*arguments)
    np.testing.assert_array_equal(out.numpy()[3:][order], 1 + 2 * np.arange(n))
    return str(launcher.explain(*arguments))


def test_a_small_program_leaves_the_gpu_to_others(machine):
    with outspan.connect() as cu:
        assert scaled(cu, MIB) == 1
    assert most_used(machine) < 100 * MIB


@pytest.mark.parametrize("flaws", ["", "no-virtual-memory", "no-pinning"])
def test_data_beyond_the_gpu_needs_no_cap(machine, flaws):
    machine.has(memory=16 * MIB, flaws=flaws)
    with outspan.connect() as cu:
        assert scaled(cu, 8 * MIB) == 1
        assert scaled(cu, 40 * MIB) > 2


@pytest.mark.parametrize("cap", [None, 200 * MIB])
@pytest.mark.parametrize("flaws", ["", "stale-free-memory"])
def test_another_program_takes_memory_and_the_launch_is_cut_anew(machine, cap, flaws):
    machine.has(memory=256 * MIB, flaws=flaws)
    with outspan.connect(device_memory=cap) as cu:
        resident = cu.array([2], np.float32)
        cu.buildkernel(SCALE, "scale")(1, 1)(resident, 3, 1)
        machine.let_another_program_hold(200 * MIB)
        assert scaled(cu, 80 * MIB) > 1
        assert resident[0] == 6
        assert most_used(machine) <= 56 * MIB
        machine.let_another_program_hold(0)
        assert "host memory" not in scatter(cu, 64 * MIB)


def test_a_gpu_that_is_full_to_the_brim_still_loads_code(machine):
    machine.has(memory=256 * MIB)
    with outspan.connect() as cu:
        machine.let_another_program_hold(256 * MIB - most_used(machine))
        assert scaled(cu, 40 * MIB) > 1


def test_no_room_for_code_is_a_capacity_error_that_passes(machine):
    with outspan.connect() as cu:
        x, scale = cu.array([2], np.float32), cu.buildkernel(SCALE, "scale")(1, 1)
        machine.let_another_program_hold(1 << 40)
        scale(cu.zeros(1, np.float32), 3, 1)
        with pytest.raises(outspan.CapacityError, match="The GPU is full"):
            cu.sync()
        machine.let_another_program_hold(0)
        scale(x, 3, 1)
        assert x[0] == 6


@pytest.mark.parametrize("gpus", [1, 2])
def test_what_neither_fits_nor_splits_runs_on_host_memory_with_one_warning(machine, capfd, gpus):
    machine.has(memory=(7 + gpus) * MIB, gpus=gpus)
    with outspan.connect() as cu:
        assert "runs on host memory" in scatter(cu, (10 + gpus) * MIB)
        assert cu.stats()["bytes_to_device"] == 0
    assert capfd.readouterr().err.count("outspan: 'scatter' needs") == 1
    assert len(machine.did("register")) == 2


def test_locked_pages_are_unlocked_before_they_spill_and_stay_so(machine):
    with outspan.connect(host_memory=12 * MIB, device_memory=2 * MIB) as cu:
        x = cu.array(np.ones(MIB, np.float32))
        scale = cu.buildkernel(SCALE, "scale")(blocks(MIB), 256)
        for _ in range(4):
            scale(x, 2, MIB)
            cu.sync()
        assert eventually(lambda: machine.did("register"))
        other = cu.array(np.ones(4 * MIB, np.float32))
        assert len(machine.did("unregister")) == 1
        for _ in range(4):
            scale(x, 2, MIB)
            cu.sync()
        assert (len(machine.did("register")), set(x.numpy()), other[0]) == (1, {256}, 1)


def test_but_not_under_a_cap(machine):
    with (
        outspan.connect(device_memory=4 * MIB) as cu,
        pytest.raises(outspan.CapacityError, match="device_memory"),
    ):
        scatter(cu, 12 * MIB)


def test_host_memory_that_cannot_be_mapped(machine):
    machine.has(memory=8 * MIB, flaws="no-pinning")
    with outspan.connect() as cu, pytest.raises(outspan.CapacityError, match="map their host memory"):
        scatter(cu, 12 * MIB)
