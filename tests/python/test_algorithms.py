"""Whole programs, written as for one GPU, run under a cap and across workers."""

import runpy
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import outspan

STEPS = 3


def example(name):
    return SimpleNamespace(
        **runpy.run_path(str(Path(__file__).parents[2] / "examples/algorithms" / f"{name}.py"))
    )


# Each gives its example, its arguments, what NumPy makes of them, and the bytes of its small arrays.


def conjugate_gradient(is_large):
    program = example("conjugate_gradient")
    a, b = program.problem(2100 if is_large else 600)
    x, residual, direction = np.zeros_like(b), b, b
    for _ in range(STEPS):
        step = residual @ residual / (direction @ a @ direction)
        x, last, residual = x + step * direction, residual, residual - step * a @ direction
        direction = residual + residual @ residual / (last @ last) * direction
    return program, (a, b), x, 4 * b.nbytes


def k_means(is_large):
    program = example("k_means")
    data = program.problem(1_000_000 if is_large else 60_000, 8, 5)
    centres = data[:5]
    for _ in range(STEPS):
        labels = ((centres**2).sum(1) - 2 * data @ centres.T).argmin(1)
        centres = np.array([data[labels == c].mean(0, dtype=float) for c in range(5)])
    return program, (data, 5), centres, 8 << 10


def page_rank(is_large):
    program = example("page_rank")
    n = 300_000 if is_large else 20_000
    starts, sources = program.problem(n, 28)
    degrees, ranks = np.bincount(sources, minlength=n), np.full(n, 1 / n)
    for _ in range(STEPS):
        sums = (
            np.add.reduceat((ranks / np.maximum(degrees, 1))[sources], starts[:-1])
            + ranks[degrees == 0].sum() / n
        )
        ranks = (1 - program.DAMPING) / n + program.DAMPING * sums
    return program, (starts, sources), ranks, 2 * 4 * n


each_algorithm = pytest.mark.parametrize("algorithm", [conjugate_gradient, k_means, page_rank])


@each_algorithm
@pytest.mark.parametrize("workers", [1, 3])
def test_runs_under_a_cap_of_an_eighth(algorithm, workers):
    program, arguments, expected, _ = algorithm(is_large=False)
    cap = sum(getattr(value, "nbytes", 0) for value in arguments) // 8
    with outspan.connect(workers=workers, device_memory=cap) as cu:
        *_, result = islice(program.iterate(cu, *arguments), STEPS)
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-4)
        assert cu.stats()["pieces"] >= 8 * STEPS


@each_algorithm
def test_only_small_arrays_cross_between_workers_after_the_first_step(algorithm):
    program, arguments, expected, small_bytes = algorithm(is_large=True)
    with outspan.connect(workers=2) as cu:
        steps = program.iterate(cu, *arguments)
        next(steps)
        before = cu.stats()
        *_, result = islice(steps, STEPS - 1)
        after = cu.stats()
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-4)
    crossed = sum(after[name] - before[name] for name in ("bytes_between_workers", "bytes_from_controller"))
    assert crossed <= (STEPS - 1) * small_bytes
    assert all(
        now["pieces"] > then["pieces"] for now, then in zip(after["workers"], before["workers"], strict=True)
    )
