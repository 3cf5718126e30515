"""The part of `java.lang` that GrCUDA's Python programs use."""

import gc
import time


class System:
    nanoTime = staticmethod(time.perf_counter_ns)  # noqa: N815

    @staticmethod
    def currentTimeMillis() -> int:  # noqa: N802
        return time.time_ns() // 1_000_000

    @staticmethod
    def gc() -> None:
        gc.collect()
