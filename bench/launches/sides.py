"""The chains. Each returns the microseconds for each link, and fails unless its result is right."""

import functools
import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import outspan

WARM_UP, THREADS = 1000, 32
SOURCE = "__global__ void k(unsigned *x, double t) { x[threadIdx.x] = 3 * x[threadIdx.x] + (int)t; }"
LOCAL = {"device": "cpu", "workers": "1"}


@functools.cache
def expected(links: int) -> int:
    return functools.reduce(lambda x, t: (3 * x + t) % 2**32, range(links), 0)


def check(side: str, result: int, links: int) -> None:
    if result != expected(links):
        raise SystemExit(f"{side} gave {result} after {links} links, not {expected(links)}.")


class Chain:
    def __init__(self, cu: outspan.Context) -> None:
        self.cu, self.links = cu, 0
        self.step = cu.buildkernel(SOURCE, "k")(1, THREADS)
        self.x = cu.zeros(THREADS, np.uint32)

    def extend(self, links: int) -> float:
        step, x, start = self.step, self.x, time.perf_counter()
        for t in range(self.links, self.links + links):
            step(x, float(t))
        self.cu.sync()
        seconds = time.perf_counter() - start
        self.links += links
        check("Python", int(x.numpy()[-1]), self.links)
        return 1e6 * seconds / links


def from_python(links: int, options: dict[str, Any]) -> float:
    with outspan.connect(**options) as cu:
        chain = Chain(cu)
        chain.extend(WARM_UP)
        return chain.extend(links)


def run_program(program: str, links: int, variables: dict[str, str]) -> float:
    each, result = subprocess.check_output([program, str(links)], env=os.environ | variables).split()
    check(program, int(result), WARM_UP + links)
    return float(each)


def from_c(links: int, options: dict[str, str]) -> float:
    return run_program("bench_chain", links, {f"OUTSPAN_{name.upper()}": options[name] for name in options})


class StarPu:
    """Built with the system's compiler, as it is the system's library. All its files stay in `folder`."""

    def __init__(self, folder: Path) -> None:
        """Raises OSError or CalledProcessError if it is not installed."""
        self.folder, self.program = folder, str(folder / "starpu_chain")
        query = ["/usr/bin/pkg-config", "--cflags", "--libs", "starpu-1.3"]
        flags = subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL).split()
        source = Path(__file__).with_name("starpu_chain.c")
        command = ["/usr/bin/gcc", "-O2", str(source), "-o", self.program, *flags]
        subprocess.run(command, env={"PATH": os.defpath}, check=True)

    def run(self, links: int, scheduler: str, workers: int) -> float:
        settings = {"HOME": self.folder, "SILENT": 1, "NCUDA": 0, "NOPENCL": 0}
        settings |= {"SCHED": scheduler, "NCPU": workers}
        return run_program(self.program, links, {f"STARPU_{name}": str(settings[name]) for name in settings})


@contextmanager
def tcp_worker(folder: Path) -> Iterator[dict[str, str]]:
    """Starts one on loopback, and gives the options that reach it."""
    token = folder / "token"
    token.touch(0o600)
    token.write_text(secrets.token_hex())
    command = ["outspan", "worker", "0", "--device", "cpu", "--token-file", str(token)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
        try:
            if worker.stdout is None or not (line := worker.stdout.readline()):
                raise SystemExit("The TCP worker did not start.")
            yield {"device": "cpu", "workers": line.split()[-1], "token_file": str(token)}
        finally:
            worker.kill()
