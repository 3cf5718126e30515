"""Measures one-sided transfers and shared allocation beside Open MPI. "!" marks a missed target.

The sides take turns, and the median of the rounds counts. Over TCP, both use loopback.
"""

import argparse
import math
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from bench.processes import clean_up_when_terminated
from bench.verdicts import at_least, at_most
from bench.window.sides import OpenMpi, run_outspan

PARTS = ["allocate", "tcp", "local"]
WAYS = ["get", "put"]
Figures = dict[str, float]


def measure(sides: list[Callable[[str], Figures]], part: str, rounds: int) -> list[Figures]:
    """A figure that a side does not give is NaN."""
    runs = zip(*([side(part) for side in sides] for _ in range(rounds)), strict=True)
    return [
        defaultdict(lambda: math.nan, {name: statistics.median(run[name] for run in own) for name in own[0]})
        for own in runs
    ]


def row(label: str, own: float, peer: float, verdict: str = "", target: str = "") -> None:
    print(f"{label:<38}{own:>9.2f}{peer:>10.2f}{verdict} {target}".replace("nan", "  -").rstrip())


def beside(label: str, own: float, peer: float, target: float) -> None:
    row(label, own, peer, at_least(own / peer, target), f"÷ Open MPI ≥ {target}")


def show_allocations(own: Figures, peer: Figures) -> None:
    small, large = (1e6 * own[f"{size}_allocation"] for size in ("small", "large"))
    peer_small, peer_large = (1e6 * peer[f"{size}_allocation"] for size in ("small", "large"))
    row("allocate 8 MiB in 4 processes, µs", small, peer_small)
    row("allocate 32 GiB, µs", large, peer_large, at_most(large / peer_large, 1), "÷ Open MPI ≤ 1")
    row("32 GiB ÷ 8 MiB", large / small, peer_large / peer_small, at_most(large / small, 1.5), "≤ 1.5")
    if (gibibytes := round(peer.get("large_bytes", 32 << 30) / 2**30, 2)) < 32:
        print(f"  Open MPI allocated only {gibibytes:g} GiB, as /dev/shm has no room for more.")


def show_misalignment(where: str, own: Figures, peer: Figures) -> None:
    for way in WAYS:
        ratio, peer_ratio = (side[f"misaligned_{way}"] / side[f"aligned_{way}"] for side in (own, peer))
        row(f"misaligned ÷ aligned {way} {where}", ratio, peer_ratio, at_least(ratio, 0.9), "≥ 0.9")


def best_small_puts(side: Figures) -> float:
    """Each side flushes as often as suits it."""
    return max((side[name] for name in side if name.startswith("small_put")), default=math.nan)


def show_tcp(own: Figures, peer: Figures) -> None:
    for way in WAYS:
        beside(f"{way} over TCP, GB/s", own[f"aligned_{way}"] / 1e9, peer[f"aligned_{way}"] / 1e9, 0.9)
    show_misalignment("over TCP", own, peer)
    beside("8-byte puts over TCP, M/s", best_small_puts(own) / 1e6, best_small_puts(peer) / 1e6, 2)
    for way in WAYS:
        name = f"strided_{way}"
        beside(f"strided {way} over TCP, M elements/s", own[name] / 1e6, peer[name] / 1e6, 1.5)


def show_local(own: Figures, peer: Figures) -> None:
    row("memcpy, GB/s", own["memcpy"] / 1e9, peer["memcpy"] / 1e9)
    for way in WAYS:
        name = f"aligned_{way}"
        verdict = at_least(own[name] / own["memcpy"], 0.85)
        row(f"{way} on one machine, GB/s", own[name] / 1e9, peer[name] / 1e9, verdict, "÷ memcpy ≥ 0.85")
    show_misalignment("on one machine", own, peer)


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench window", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    clean_up_when_terminated()
    with tempfile.TemporaryDirectory() as folder:
        sides: list[Callable[[str], Figures]] = [run_outspan]
        try:
            sides.append(OpenMpi(Path(folder)).run)
        except (OSError, subprocess.CalledProcessError):
            sides.append(lambda _: {})
            print("Open MPI is skipped: it needs packaging/apt-openmpi-packages.txt.")
        print(f"{'':<38}{'Outspan':>9}{'Open MPI':>10}{'ratio':>9}  target")
        shows = {"allocate": show_allocations, "tcp": show_tcp, "local": show_local}
        for part in arguments.parts:
            shows[part](*measure(sides, part, arguments.rounds))


if __name__ == "__main__":
    main()
