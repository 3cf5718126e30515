"""Measures what a launch costs. "!" marks a missed target.

chain     dependent launches of one block, each with another scalar, and the final sync. Beside them are
          StarPU's empty tasks, with its best scheduler and number of workers. The least of the runs counts.
memory    resident memory after ten times the count of launches ÷ after the count
planning  stencils for up to 1,024 pretend devices
"""

import argparse
import math
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import outspan
from bench.launches.sides import LOCAL, Chain, StarPu, from_c, from_python, tcp_worker
from bench.processes import clean_up_when_terminated, held_bytes
from bench.verdicts import at_most

PARTS = ["chain", "memory", "planning"]
SIDES = {"C": (from_c, 1), "Python": (from_python, 1.5)}
SCHEDULERS = ["lws", "ws", "eager"]
TCP_TARGET, MEMORY_TARGET = 50, 1.05


def chain(links: int, runs: int, folder: Path) -> None:
    try:
        starpu = StarPu(folder)
    except (OSError, subprocess.CalledProcessError):
        starpu = None
        print("StarPU is skipped: it needs gcc, pkg-config and version 1.3, as in Debian 12's libstarpu-dev.")
    cores = len(os.sched_getaffinity(0))
    settings = [(name, workers) for name in SCHEDULERS for workers in {1, max(cores - 1, 1), cores}]
    peer: dict[tuple[str, int], list[float]] = defaultdict(list)
    local: dict[str, list[float]] = defaultdict(list)
    remote: dict[str, list[float]] = defaultdict(list)
    for _ in range(runs):
        if starpu:
            for setting in settings:
                peer[setting].append(starpu.run(links, *setting))
        for name, (side, _) in SIDES.items():
            local[name].append(side(links, LOCAL))
            with tcp_worker(folder) as options:
                remote[name].append(side(links, options))
    best, (scheduler, workers) = min(((min(peer[each]), each) for each in peer), default=(math.nan, ("", 0)))
    print(f"{'µs each':<10}{'local':>9}{'÷ StarPU':>9}{'target':>8}{'TCP':>9}{'target':>8}")
    for name, (_, target) in SIDES.items():
        own = min(local[name])
        ratio = at_most(own / best, target) if starpu else f"{'-':>9} "
        print(
            f"{name:<10}{own:>9.2f}{ratio}{target:>7}{at_most(min(remote[name]), TCP_TARGET)}{TCP_TARGET:>7}"
        )
    if starpu:
        print(f"{'StarPU':<10}{best:>9.2f}  with STARPU_SCHED={scheduler} STARPU_NCPU={workers}")


def memory(links: int) -> None:
    options: dict[str, Any] = LOCAL
    with outspan.connect(**options) as cu:
        launches, pids = Chain(cu), [os.getpid(), cu.stats()["workers"][0]["pid"]]
        launches.extend(links)
        early = list(map(held_bytes, pids))
        launches.extend(9 * links)
        late = list(map(held_bytes, pids))
    print(f"{'MiB after':<10}{links:>11,}{10 * links:>11,}{'ratio':>9}{'target':>8}")
    for name, before, after in zip(["program", "worker"], early, late, strict=True):
        sizes = f"{before / 2**20:>11.1f}{after / 2**20:>11.1f}"
        print(f"{name:<10}{sizes}{at_most(after / before, MEMORY_TARGET)}{MEMORY_TARGET:>7}")


def main() -> None:
    parser = argparse.ArgumentParser(
        "./dev bench launches",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="(default: all)")
    parser.add_argument("--count", type=int, default=100_000, help="of launches (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=5, help="(default: %(default)s)")
    options = parser.parse_args()
    if min(options.count, options.runs) < 1:
        parser.error("the count and the runs must be positive")
    clean_up_when_terminated()
    # Memory comes first, as what an earlier chain has freed in this process could hide growth.
    if "memory" in options.parts:
        from_c(1, LOCAL)  # Likewise, this process then finds the kernel compiled.
        memory(options.count)
        print(flush=True)
    if "chain" in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            chain(options.count, options.runs, Path(folder))
        print(flush=True)
    if "planning" in options.parts:
        raise SystemExit(subprocess.call(["bench_planning"]))


if __name__ == "__main__":
    main()
