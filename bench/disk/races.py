"""Outspan beside a mapped file and beside Dask, with the same limit on memory."""

import math

from bench.disk.job import SWEEPS, Case
from bench.disk.track import Peer, Track
from bench.verdicts import at_least

# With the least speed, as a multiple of the peer's.
PAGING = {
    "sum": (Case("sum"), 0.9),
    "update": (Case("update"), 0.9),
    f"{SWEEPS} updates, waited": (Case("update", SWEEPS, waits=True), 0.9),
    f"{SWEEPS} updates, queued": (Case("update", SWEEPS), 2),
    "column sums": (Case("columns"), 0),
    f"{SWEEPS} stencils, queued": (Case("stencil", SWEEPS), 2),
    "transposition": (Case("transpose"), 0),
}
DASK = {
    "sum": (Case("sum"), 3),
    f"{SWEEPS} updates, saved": (Case("update", SWEEPS, saves=True), 3),
    f"{SWEEPS} stencils, saved": (Case("stencil", SWEEPS, saves=True), 3),
}


def print_heading(peer: str, settings: str) -> None:
    print(f"{'seconds':<20}{'Outspan':>9}{peer:>9}{'speed':>9}{'target':>8}  {settings} (- if given up)")


def print_row(name: str, own: float, peer: Peer, target: float) -> None:
    if math.isinf(peer.seconds):
        figures = f"{'-':>9}{'-':>9} {target or '':>7}  no setting finished in {peer.patience:.0f} s"
    else:
        figures = f"{peer.seconds:>9.2f}{at_least(peer.seconds / own, target)}{target or '':>7}  {peer}"
    print(f"{name:<20}{own:>9.2f}{figures}", flush=True)


def paging(track: Track, ratio: float) -> None:
    print_heading("mapped", "by madvise")
    peers: dict[Case, Peer] = {}
    for name, (case, target) in PAGING.items():
        job, loops = track.job(case, ratio), Case(case.kernel, case.sweeps)  # Loops always wait.
        own = track.outspan_seconds(job)
        if loops not in peers:
            peers[loops] = track.mapped(job)
        print_row(name, own, peers[loops], target)


def dask(track: Track, ratio: float) -> None:
    print_heading("Dask", "by chunk")
    for name, (case, target) in DASK.items():
        job = track.job(case, ratio)
        print_row(name, track.outspan_seconds(job), track.dask(job), target)
