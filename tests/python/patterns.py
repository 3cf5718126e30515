"""Checks a pattern against NumPy: whole, under a cap of an eighth, on three workers, and on disk."""

from dataclasses import dataclass

import numpy as np
import pytest
from kernels import ON_GPU

import outspan

N = 200_003
INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
XY = "int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;"
STRIDE = "for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)"


@dataclass
class Case:
    source: str
    grid: object
    block: object
    arguments: tuple
    expected: np.ndarray
    """What the first argument holds afterwards."""
    shared: int = 0
    most_staged: float = 1.25
    """In multiples of its data."""


class Patterns(dict):
    def __call__(self, make):
        """Registers a function that makes a Case."""
        self[make.__name__] = make
        return make

    def as_test(self):
        @pytest.mark.parametrize("setting", ["whole", "capped", "three-workers", "on-disk"])
        @pytest.mark.parametrize("name", self)
        def test(name, setting):
            check(self[name](), setting)

        return test


def numbers(shape, dtype=np.float32, seed=0):
    """Small whole numbers, so that float arithmetic on them is exact."""
    return np.random.default_rng(seed).integers(-50, 50, shape).astype(dtype)


def pair(shape=N, dtype=np.float32):
    return numbers(shape, dtype, 1), numbers(shape, dtype, 2)


def check(case, setting):
    inputs = {id(value): value for value in case.arguments if isinstance(value, np.ndarray)}
    data = sum(value.nbytes for value in inputs.values())
    cap = None if setting == "whole" else data // 8
    workers = 3 if setting == "three-workers" else 1
    options = {"device_memory": cap, "workers": workers}
    if setting == "on-disk":
        options = {"device_memory": cap if ON_GPU else None, "host_memory": data // 2}
    with outspan.connect(**options) as cu:
        arrays = {key: cu.array(value) for key, value in inputs.items()}
        arguments = [arrays.get(id(value), value) for value in case.arguments]
        launcher = cu.buildkernel(case.source, "k")(case.grid, case.block, case.shared)
        plan = launcher.explain(*arguments)
        launcher(*arguments)
        np.testing.assert_array_equal(arguments[0].numpy(), case.expected)
        stats = cu.stats()

    assert plan.reason == ""
    assert stats["pieces"] == plan.pieces
    if setting == "on-disk":
        assert stats["bytes_from_disk"] > 0
        assert stats["workers"][0]["peak_host_bytes"] <= data // 2
        return
    if cap is None:
        assert plan.pieces == 1
        assert stats["bytes_to_device"] <= (data if ON_GPU else 0)
        return
    assert 7 <= plan.pieces <= 64 * case.most_staged
    assert stats["bytes_to_device"] <= case.most_staged * data
    for worker in stats["workers"]:
        assert worker["pieces"] > 0
        assert all(device["peak_bytes"] <= cap for device in worker["devices"])
