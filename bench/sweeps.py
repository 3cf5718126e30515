"""Sweeps data of 0.5 to 16 times the device's memory, and compares its loads with the least possible."""

import argparse
import math
import time
from dataclasses import dataclass

import numpy as np

import outspan

SWEEPS, RUNS = 8, 5
WAITED_TARGET, COLD_TARGET = 1.15, 1.15
RATIOS = [0.5, 1.1, 1.5, 2, 4, 8, 16]
INDEX = "size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;"
STRIDE = INDEX + "for (; i < n; i += blockDim.x * (size_t)gridDim.x)"


@dataclass(frozen=True)
class Pattern:
    body: str
    """Of `k(unsigned *out, unsigned *in, size_t n)`."""
    blocks: int = 0
    """0 for a thread an element."""
    swaps: bool = False
    """Whether `out` is as large as `in`, and the next sweep's input."""
    queued_target: float = 2


PATTERNS = {
    "elementwise": Pattern(INDEX + "if (i < n) in[i] = 3 * in[i] + 1;"),
    "grid-stride": Pattern(STRIDE + "in[i] = 3 * in[i] + 1;", blocks=64),
    "sum": Pattern(
        "unsigned s = 0;" + STRIDE + "s += in[i]; atomicAdd(out, s);", blocks=64, queued_target=math.inf
    ),
    "stencil": Pattern(
        INDEX + "if (i < n) out[i] = in[i ? i - 1 : 0] + in[i + 1 < n ? i + 1 : i];", swaps=True
    ),
}


@dataclass(frozen=True)
class Outcome:
    loaded: int
    seconds: float
    checksum: int


class Side:
    """A pattern's arrays and kernel, in a context."""

    def __init__(self, cu: outspan.Context, pattern: Pattern, data: int) -> None:
        self.cu, self.swaps = cu, pattern.swaps
        self.values = np.arange(data // (8 if pattern.swaps else 4), dtype=np.uint32)
        source = f"__global__ void k(unsigned *out, unsigned *in, size_t n) {{ {pattern.body} }}"
        self.launch = cu.buildkernel(source, "k")(pattern.blocks or (len(self.values) + 255) // 256, 256)
        self.x = cu.array(self.values)
        self.y = cu.array(self.values if pattern.swaps else self.values[:1])

    def run(self, sweeps: int, waits: bool = False) -> Outcome:
        """It starts with nothing on the device."""
        x, y = self.x, self.y
        x[:], y[:] = self.values, self.values[: len(y)]
        before, start = self.cu.stats()["bytes_to_device"], time.perf_counter()
        for _ in range(sweeps):
            self.launch(y, x, len(x))
            if waits:
                self.cu.sync()
            if self.swaps:
                x, y = y, x
        self.cu.sync()
        seconds = time.perf_counter() - start
        loaded = self.cu.stats()["bytes_to_device"] - before
        return Outcome(loaded, seconds, int(np.bitwise_xor.reduce(x.numpy() * self.values + y.numpy())))


def judged(value: float, target: float) -> str:
    return f"{value:>9.2f}{'!' if value > target else ' '}"


def measure(name: str, ratio: float, cap: int) -> float:
    """Prints a row, and returns the nanoseconds for each byte of one cold sweep."""
    data = int(ratio * cap)
    with outspan.connect(workers=1) as cu:
        expected = Side(cu, PATTERNS[name], data).run(SWEEPS).checksum
    with outspan.connect(workers=1, device_memory=cap) as cu:
        side = Side(cu, PATTERNS[name], data)
        runs = [(side.run(1), side.run(SWEEPS, waits=True), side.run(SWEEPS)) for _ in range(RUNS)]
    cold, waited, queued = (min(kind, key=lambda run: run.seconds) for kind in zip(*runs, strict=True))
    if {run.checksum for _, *sweeps in runs for run in sweeps} != {expected}:
        raise SystemExit(f"{name}: a capped result differs from the uncapped one")
    read = side.values.nbytes
    bound = read + (SWEEPS - 1) * max(read - cap, 0)
    times = [
        1e9 * seconds / data for seconds in (cold.seconds, waited.seconds / SWEEPS, queued.seconds / SWEEPS)
    ]
    print(
        f"{name:<13}{ratio:>6}{judged(waited.loaded / bound, WAITED_TARGET)}"
        f"{judged(queued.loaded / read, PATTERNS[name].queued_target)}"
        f"{''.join(f'{each:>9.3f}' for each in times)}"
        f"{queued.seconds / waited.seconds:>10.2f}",
        flush=True,
    )
    return times[0]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench sweeps", description=__doc__)
    parser.add_argument("--cap", type=int, default=32, help="device_memory, in MiB (default: %(default)s)")
    cap = parser.parse_args().cap << 20
    print(f"{'data':>19}{'waited':>9}{'queued':>10}{'ns a byte and sweep':>28}{'queued':>10}")
    print(f"{'÷ cap':>19}{'÷ bound':>9}{'÷ W':>10}{'cold':>10}{'waited':>9}{'queued':>9}{'÷ waited':>10}")
    for name in PATTERNS:
        cold = {ratio: measure(name, ratio, cap) for ratio in RATIOS}
        print(f"{name}: a cold byte at 16 times the cap ÷ at 2:{judged(cold[16] / cold[2], COLD_TARGET)}\n")


if __name__ == "__main__":
    main()
