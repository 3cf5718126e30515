"""The files that the sides start from and end with."""

import os
import zlib
from pathlib import Path

import numpy as np

CHUNK = 1 << 20


def write_noise(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, count, CHUNK):
            file.write(random.integers(1 << 32, size=min(CHUNK, count - start), dtype=np.uint32).data)


def allocate(path: Path, size: int) -> None:
    with path.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, size)


def make_cold(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def checksum(path: Path, size: int) -> int:
    """Of the last `size` bytes."""
    value = 0
    with path.open("rb") as file:
        file.seek(-size, os.SEEK_END)
        while chunk := file.read(CHUNK):
            value = zlib.crc32(chunk, value)
    return value
