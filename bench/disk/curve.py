"""The time of an update in place against the size of the data.

Under device_memory the data starts in host memory, of which there is enough. Under host_memory it starts in a
cold file.
"""

import math
from pathlib import Path

from bench.disk.job import ELEMENT_BYTES, SWEEPS, Case, Job
from bench.disk.plot import draw
from bench.disk.track import Track
from bench.verdicts import at_most

COLD_TARGET = 1.15
CASES = {
    "cold": Case("update"),
    "waited": Case("update", SWEEPS, waits=True),
    "queued": Case("update", SWEEPS),
}


def nanoseconds(job: Job, seconds: float) -> float:
    return 1e9 * seconds / (job.count * ELEMENT_BYTES * job.case.sweeps)


def curve(track: Track, ratios: list[float], plot: Path | None, has_cgroups: bool) -> None:
    device: dict[str, dict[float, float]] = {name: {} for name in CASES}
    host: dict[str, dict[float, float]] = {name: {} for name in [*CASES, "mapped file"] if has_cgroups}
    print(f"ns a byte and sweep{'device_memory':>25}{'host_memory' if host else '':>36}")
    print(f"{'÷ cap':>8}" + "".join(f"{name:>12}" for name in [*device, *host]))
    for ratio in ratios:
        for name, case in CASES.items():
            job = track.job(case, ratio)
            runs = track.outspan(job, False, device_memory=track.cap, preloads=True)
            device[name][ratio] = nanoseconds(job, min(run.seconds for run in runs))
            if host:
                host[name][ratio] = nanoseconds(job, track.outspan_seconds(job))
        if host:
            job = track.job(CASES["waited"], ratio)
            host["mapped file"][ratio] = nanoseconds(job, track.mapped(job).seconds)
        times = (line[ratio] for line in [*device.values(), *host.values()])
        row = "".join(f"{time:>12.3f}" if math.isfinite(time) else f"{'-':>12}" for time in times)
        print(f"{ratio:>8g}{row}", flush=True)
    panels = {"device_memory": device, "host_memory": host} if host else {"device_memory": device}
    for cap, lines in panels.items():
        cold = lines.pop("cold")
        if 2 in cold and 16 in cold:
            print(f"{cap}: a cold byte at 16 times the cap ÷ at 2:{at_most(cold[16] / cold[2], COLD_TARGET)}")
    if plot:
        plot.write_text(draw(panels), encoding="utf-8")
