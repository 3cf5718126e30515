"""Runs jobs on workers that are reached over TCP on loopback. "!" marks a missed target.

The sides of a row take turns, the best run of each counts, and their results must be equal.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

import outspan
from bench.processes import clean_up_when_terminated
from bench.verdicts import at_least, at_most

SOURCE = """
__global__ void stir(unsigned *out, const unsigned *in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned x = in[i];
  for (int k = 0; k < 200; ++k) x = (x ^ x >> 13) * 2654435761u + k;
  out[i] = x;
}
__global__ void smooth(unsigned *out, const unsigned *in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[max(i - 1, 0)] + in[i] + in[min(i + 1, n - 1)];
}"""
N = 1 << 23
MOVED = ["bytes_between_workers", "bytes_from_controller", "bytes_to_controller"]
Job = Callable[[], tuple[float, int, int]]
"""Gives its seconds, the bytes that it has moved between processes, and a checksum."""


@contextmanager
def workers(count: int) -> Iterator[list[str]]:
    """Each has one core; they share them if there are too few."""
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        addresses = []
        for i in range(count):
            command = [
                "taskset",
                "-c",
                str(cores[i % len(cores)]),
                "outspan",
                "worker",
                "0",
            ]
            worker = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(worker.kill)
            assert worker.stdout
            addresses.append(worker.stdout.readline().split()[-1])
        yield addresses


def iterated(name: str, steps: int, n: int = N, **options: Any) -> Job:
    """From making the input until the result has been read."""

    def run() -> tuple[float, int, int]:
        values = np.arange(n, dtype=np.uint32)
        with outspan.connect(**options) as cu:
            kernel = cu.buildkernel(SOURCE, name)(n // 256, 256)
            start = time.perf_counter()
            now, following = cu.array(values), cu.zeros(n, np.uint32)
            for _ in range(steps):
                kernel(following, now, n)
                now, following = following, now
            result = now.numpy()
            seconds, stats = time.perf_counter() - start, cu.stats()
        return seconds, sum(stats[key] for key in MOVED), int(np.bitwise_xor.reduce(result * values))

    return run


def race(jobs: list[Job], runs: int) -> list[tuple[float, int, int]]:
    rounds = [[job() for job in jobs] for _ in range(runs)]
    if len({checksum for outcomes in rounds for *_, checksum in outcomes}) != 1:
        raise SystemExit("the sides' results differ")
    return [min(side) for side in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench cluster", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, choices=range(1, 100), metavar="N")
    runs = parser.parse_args().runs
    clean_up_when_terminated()
    os.environ.update(UCX_TLS="tcp", OUTSPAN_DEVICE="cpu")
    with workers(4) as addresses:
        one, two, four = (",".join(addresses[:count]) for count in (1, 2, 4))
        alone, both = race([iterated("stir", 40, workers=some) for some in (one, two)], runs)
        print(f"compute-bound: {alone[0]:.2f} s on one worker, {both[0]:.2f} s on two")
        print(f"  speed, target 1.8{at_least(alone[0] / both[0], 1.8)}")

        for title, steps, n, options in [
            ("a stencil on two workers", 600, N, {"workers": two}),
            (
                "the same with a checkpoint as often as is thrifty",
                1500,
                N,
                {"workers": two, "checkpoint_interval": 0},
            ),
            ("a stencil on the local worker", 600, N, {}),
            ("tiny launches on the local worker", 200_000, 256, {}),
        ]:
            sides = [iterated("smooth", steps, n, recovery=mode, **options) for mode in ("off", "auto")]
            off, on = race(sides, runs)
            print(f"{title}: {off[0]:.2f} s without recovery, {on[0]:.2f} s with it")
            print(f"  time, target 1.1{at_most(on[0] / off[0], 1.1)}")

        auto, turns = race(
            [iterated("smooth", 40, workers=four, policy=p) for p in ("auto", "round-robin")], 1
        )
        print(
            f"40 stencil steps on four workers: auto moves {auto[1] >> 20} MiB, round-robin {turns[1] >> 20}"
        )
        print(f"  fewer bytes, target 10{at_least(turns[1] / auto[1], 10)}")


if __name__ == "__main__":
    main()
