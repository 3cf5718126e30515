"""Runs each side in a fresh process on cold files, and checks its result."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from bench.disk import cgroup, files
from bench.disk.job import ELEMENT_BYTES, Case, Job, Outcome

ADVICE = ["hugepage", "hugepage+sequential", "sequential", "normal", "willneed", "random"]
CHUNK_MIB = [16, 4, 32, 1]
HOPELESS_BYTES_A_SECOND = 30e6


class OutOfMemoryError(Exception):
    pass


@dataclass(frozen=True)
class Peer:
    """A peer's least seconds with each of its settings."""

    times: dict[str, float]
    """Infinite where it was given up, or ran out of memory."""
    patience: float

    @property
    def seconds(self) -> float:
        return min(self.times.values())

    def __str__(self) -> str:
        ranking = sorted(self.times.items(), key=lambda entry: entry[1])
        return ", ".join(f"{name} {'-' if math.isinf(time) else f'{time:.2f}'}" for name, time in ranking)


@dataclass
class Track:
    folder: Path
    cap: int
    limit: int
    """Of the cgroups."""
    runs: int
    checksums: dict[tuple[str, int, int], int] = field(default_factory=dict)

    def job(self, case: Case, ratio: float) -> Job:
        rows, width = case.shape(int(ratio * self.cap))
        source = self.folder / f"source-{rows * width}"
        if not source.exists():
            for old in self.folder.glob("source-*"):
                old.unlink()
            files.write_noise(source, rows * width)
        job = Job(case, rows, width, str(source), str(self.folder / "result"))
        if (case.kernel, case.sweeps, job.count) not in self.checksums:
            self._mapped(job, "normal", None, is_limited=False)  # The result that all must agree with.
        return job

    def outspan(self, job: Job, is_limited: bool = True, **options: int | str) -> list[Outcome]:
        job = replace(job, options={"device": "cpu", "workers": 1, "spill_dir": str(self.folder), **options})
        command = [sys.executable, "-m", "bench.disk.outspan_side", json.dumps(asdict(job))]
        return [self._run("Outspan", job, command, None, is_limited) for _ in range(self.runs)]

    def outspan_seconds(self, job: Job) -> float:
        return min(run.seconds for run in self.outspan(job, host_memory=self.cap))

    def mapped(self, job: Job) -> Peer:
        is_sequential = job.case.kernel not in ("columns", "transpose")
        settings = [advice for advice in ADVICE if is_sequential or advice != "willneed"]
        return self._tune(job, settings, lambda advice, patience: self._mapped(job, advice, patience))

    def dask(self, job: Job) -> Peer:
        sizes = {f"{size} MiB": size << 20 for size in CHUNK_MIB}

        def run(setting: str, patience: float) -> Outcome:
            order = json.dumps(asdict(replace(job, options={"chunk_bytes": sizes[setting]})))
            command = [os.environ["BENCH_DASK_PYTHON"], "-m", "bench.disk.dask_side", order]
            return self._run("Dask", job, command, patience, is_limited=True)

        return self._tune(job, sizes, run)

    def _tune(self, job: Job, settings: Iterable[str], run: Callable[[str, float], Outcome]) -> Peer:
        """Gives a setting up at twice the best time so far, and repeats those that come close to that."""
        patience = 10 + job.case.sweeps * job.count * ELEMENT_BYTES / HOPELESS_BYTES_A_SECOND
        times = dict.fromkeys(settings, math.inf)
        for repeat in range(self.runs):
            for setting, time in times.items():
                best = min(times.values())
                if repeat > 0 and time >= 1.5 * best:
                    continue
                try:
                    times[setting] = min(time, run(setting, min(patience, 2 * best + 3)).seconds)
                except (subprocess.TimeoutExpired, OutOfMemoryError):
                    continue
        return Peer(times, patience)

    def _mapped(self, job: Job, advice: str, patience: float | None, is_limited: bool = True) -> Outcome:
        first, second = job.source, job.result
        if job.case.ends_in_source:
            first, second = shutil.copyfile(job.source, job.result), str(self.folder / "second")
        files.allocate(Path(second), job.second_count * ELEMENT_BYTES)
        command = ["bench_mapped", job.case.kernel, str(job.case.sweeps), str(job.width), advice]
        return self._run(f"The mapped file ({advice})", job, [*command, first, second], patience, is_limited)

    def _run(
        self, side: str, job: Job, command: list[str], patience: float | None, is_limited: bool
    ) -> Outcome:
        for file in self.folder.iterdir():
            files.make_cold(file)
        try:
            with cgroup.limited_to(self.limit) if is_limited else nullcontext() as group:
                command = group.around(command) if group else command
                process = subprocess.run(command, stdout=subprocess.PIPE, timeout=patience, check=False)
            if process.returncode == -signal.SIGKILL:
                raise OutOfMemoryError(f"{side} was killed, probably for lack of memory. Raise --allowance.")
            if process.returncode != 0:
                raise SystemExit(f"{side} failed on {job.case}.")
            self._check(side, job)
            return Outcome(**json.loads(process.stdout))
        finally:
            for name in (job.result, "second"):
                (self.folder / name).unlink(missing_ok=True)

    def _check(self, side: str, job: Job) -> None:
        count = job.count if job.case.ends_in_source else job.second_count
        found = files.checksum(Path(job.result), count * ELEMENT_BYTES)
        if self.checksums.setdefault((job.case.kernel, job.case.sweeps, job.count), found) != found:
            raise SystemExit(f"{side} disagrees with the loops in C++ on {job.case}.")
