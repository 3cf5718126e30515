"""Times an array's trip to a worker on loopback and back, sealed and with UCX over TCP."""

import os
import statistics
import subprocess
import time

import numpy as np

import outspan

BYTES, ROUNDS, TRIPS = 256 << 20, 3, 3
INCREMENT = "__global__ void increment(int *x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }"


def time_trips(address: str, transport: str) -> list[tuple[float, float]]:
    """The seconds of each way. The first trip, which takes the memory, is left out."""
    times = []
    with outspan.connect(workers=address, transport=transport, device="cpu") as cu:
        x = cu.zeros(BYTES // 4, np.int32)
        increment = cu.buildkernel(INCREMENT, "increment")(len(x) // 256, 256)
        values = np.arange(len(x), dtype=np.int32)
        for _ in range(1 + TRIPS):
            x[:] = values
            cu.sync()
            start = time.perf_counter()
            increment(x)
            cu.sync()
            turn = time.perf_counter()
            result = x.numpy()
            times.append((turn - start, time.perf_counter() - turn))
            assert np.array_equal(result, values + 1)
    return times[1:]


def main() -> None:
    os.environ["UCX_TLS"] = "tcp"
    times: dict[str, list[tuple[float, float]]] = {"ucx": [], "sealed": []}
    with subprocess.Popen(["outspan", "worker", "0"], stdout=subprocess.PIPE, text=True) as worker:
        try:
            assert worker.stdout
            address = worker.stdout.readline().split()[-1]
            for _ in range(ROUNDS):
                for transport, own in times.items():
                    own += time_trips(address, transport)
        finally:
            worker.kill()
    print(f"{'GB/s: median (range)':<22}{'to the worker':>20}{'back':>20}")
    for transport, own in times.items():
        ways = ([BYTES / seconds / 1e9 for seconds in way] for way in zip(*own, strict=True))
        cells = (f"{statistics.median(way):.2f} ({min(way):.2f}-{max(way):.2f})" for way in ways)
        print(f"{transport:<22}" + "".join(f"{cell:>20}" for cell in cells))


if __name__ == "__main__":
    main()
