"""Times data beyond host_memory. "!" marks a missed target.

  paging  beside OpenMP loops on a mapped file, with the best madvise setting
  dask    beside Dask Array, with the best size of chunks
  memory  each process's peak memory
  curve   the time for each byte against data ÷ cap

Each run is a fresh process that starts with a cold page cache. Its time leaves out starting and building the
kernel, and the least of the runs counts. A result must equal that of the loops without a limit.

Beside a peer, both sides run in a cgroup of cap + allowance, which counts their page cache too. Outspan's
host_memory is the cap, which leaves the allowance for Python and the worker. A peer may use all for data.

Unless a case is "saved", both sides stop when the last sweep is computed and flush nothing: the result is on
disk, but for what fits in memory. A saved case ends when the result is in a file that has been synced.
"""

import argparse
import math
import tempfile
from pathlib import Path

from bench.disk import cgroup, races
from bench.disk.curve import curve
from bench.disk.memory import memory
from bench.disk.track import OutOfMemoryError, Track
from bench.processes import clean_up_when_terminated

PARTS = ["paging", "dask", "memory", "curve"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./dev bench disk",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add, default = parser.add_argument, " (default: %(default)s)"
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="(default: all)")
    add("--cap", type=int, default=256, help="in MiB" + default)
    add("--allowance", type=int, default=128, help="in MiB" + default)
    add("--ratio", type=float, help="data ÷ cap (default: 8, and 16 for memory)")
    add("--ratios", type=float, nargs="+", default=[0.5, 1, 1.5, 2, 4, 8, 16], help="of the curve" + default)
    add("--runs", type=int, default=3, help=default)
    add("--folder", type=Path, default="build", help="on a disk with room for thrice the data" + default)
    add("--plot", type=Path, metavar="FILE", help="write the curve as SVG")
    options = parser.parse_args()
    numbers = [options.cap, options.allowance, options.runs, options.ratio, *options.ratios]
    if not all(number is None or 0 < number < math.inf for number in numbers):
        parser.error("sizes, ratios and runs must be positive")
    for folder in [options.folder, *([options.plot.parent] if options.plot else [])]:
        if not folder.is_dir():
            parser.error(f"there is no folder {folder}")
    return options


def main() -> None:
    options = parse()
    clean_up_when_terminated()
    limit = (options.cap + options.allowance) << 20
    obstacle = cgroup.obstacle(limit)
    with tempfile.TemporaryDirectory(prefix="outspan-bench-", dir=options.folder.resolve()) as folder:
        track = Track(Path(folder), options.cap << 20, limit, options.runs)
        for part in options.parts:
            ratio = options.ratio or (16 if part == "memory" else 8)
            data = "" if part == "curve" else f", data {ratio:g} times the cap"
            cgroups = "" if part == "memory" else f", cgroup {limit >> 20} MiB"
            print(f"{part}: cap {options.cap} MiB{cgroups}{data}", flush=True)
            if obstacle and part != "memory":
                print(f"{'host_memory is skipped' if part == 'curve' else 'Skipped'}: {obstacle}.")
            if part == "memory":
                memory(track, ratio)
            elif part == "curve":
                curve(track, sorted(options.ratios), options.plot, not obstacle)
            elif not obstacle:
                (races.paging if part == "paging" else races.dask)(track, ratio)
            print()


if __name__ == "__main__":
    try:
        main()
    except OutOfMemoryError as error:
        raise SystemExit(error) from None
