"""Times gets, puts and mappings of an array beside the same in NumPy and in Python's shared memory."""

import statistics
import time
from collections.abc import Callable
from multiprocessing.shared_memory import SharedMemory

import numpy as np

import outspan

COUNT, ROUNDS = 1 << 26, 9
Work = Callable[[], object]


def time_ratio(work: Work, peer: Work) -> float:
    """The median, of runs that take turns."""

    def seconds(one: Work) -> float:
        start = time.perf_counter()
        one()
        return time.perf_counter() - start

    return statistics.median(seconds(work) / seconds(peer) for _ in range(ROUNDS))


def main() -> None:
    values = np.arange(COUNT, dtype=np.int32)
    plain, out, half = values.copy(), np.ones_like(values), values[::2].copy()

    def fill_mapping() -> None:
        with cu.zeros(COUNT, np.int32).mapped(writable=True) as view:
            view[:] = values

    def fill_shared_memory() -> None:
        memory = SharedMemory(create=True, size=values.nbytes)
        memory.unlink()
        np.ndarray(COUNT, np.int32, memory.buf)[:] = values
        memory.close()

    def allocate(size: int) -> None:
        array = cu.zeros(size, np.uint8)
        with array.mapped(writable=True):
            for _ in range(3):
                outspan.attach(array.share())

    with outspan.connect(device="cpu", host_memory="64GiB") as cu:
        x = cu.array(values)
        races: dict[str, tuple[Work, Work]] = {
            "get ÷ NumPy": (lambda: x.get_async(..., out).wait(), lambda: np.copyto(out, plain)),
            "put ÷ NumPy": (lambda: x.put_async(..., values).wait(), lambda: np.copyto(plain, values)),
            "get of every other element ÷ NumPy": (
                lambda: x.get_async(np.s_[::2], half).wait(),
                lambda: np.copyto(half, plain[::2]),
            ),
            "filling a new mapping ÷ SharedMemory": (fill_mapping, fill_shared_memory),
            "zeros, mapped, 3 attach: 32 GiB ÷ 8 MiB": (
                lambda: allocate(32 << 30),
                lambda: allocate(8 << 20),
            ),
        }
        print(f"{'time':<42}ratio")
        for name, race in races.items():
            print(f"{name:<42}{time_ratio(*race):.2f}")
        assert np.array_equal(x, values)


if __name__ == "__main__":
    main()
