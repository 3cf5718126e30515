"""Each process's peak memory. No cgroup holds it down, and a memfd counts for all who have it open."""

from dataclasses import replace

from bench.disk.job import SWEEPS, Case
from bench.disk.track import Track
from bench.verdicts import at_most

TARGET_MIB = 200
CASES = {
    "2 updates, waited": Case("update", 2, waits=True, saves=True),
    f"{SWEEPS} stencils, queued": Case("stencil", SWEEPS, saves=True),
}


def memory(track: Track, ratio: float) -> None:
    setups = {
        "one worker": {},
        "device_memory = cap ÷ 4": {"device_memory": track.cap // 4},
        "two workers": {"workers": 2},
    }
    print(f"{f'peak MiB beyond the cap (target {TARGET_MIB})':<45}{'program':>9}{'workers':>10}")
    for name, case in CASES.items():
        job = track.job(case, ratio)
        for setup, options in setups.items():
            [run] = replace(track, runs=1).outspan(job, False, host_memory=track.cap, watches=True, **options)
            excesses = "".join(at_most((peak - track.cap) / 2**20, TARGET_MIB) for peak in run.peaks)
            print(f"{name:<20}{setup:<25}{excesses}", flush=True)
