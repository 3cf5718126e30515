"""What every side is asked to do. The sides in Python get a job as their argument, and print an outcome."""

import json
import math
import sys
from dataclasses import dataclass, field

SWEEPS = 8
ELEMENT_BYTES = 4


@dataclass(frozen=True)
class Case:
    kernel: str
    """sum, update, stencil, columns or transpose."""
    sweeps: int = 1
    """Even for the stencil, so that it ends in the array that it started from."""
    waits: bool = False
    """After each sweep."""
    saves: bool = False
    """Whether the time includes writing the result to a file and syncing it."""

    @property
    def ends_in_source(self) -> bool:
        return self.kernel in ("update", "stencil")

    def shape(self, data: int) -> tuple[int, int]:
        """Of the source, a matrix whose rows are whole pages, if all arrays together have `data` bytes."""
        count = data // ELEMENT_BYTES // (2 if self.kernel in ("stencil", "transpose") else 1)
        width = max(math.isqrt(count) // 1024, 1) * 1024
        return max(count // width, 1), width


@dataclass(frozen=True)
class Job:
    case: Case
    rows: int
    width: int
    source: str
    """A raw file of unsigned integers."""
    result: str
    """The file to leave the result in, after any header."""
    options: dict[str, int | str] = field(default_factory=dict)
    """The side's own."""

    @property
    def count(self) -> int:
        return self.rows * self.width

    @property
    def second_count(self) -> int:
        """The elements of the array that the kernel writes beside its source."""
        return {"sum": 1, "update": 1, "columns": self.width}.get(self.case.kernel, self.count)

    @staticmethod
    def given() -> "Job":
        fields = json.loads(sys.argv[1])
        return Job(Case(**fields.pop("case")), **fields)


@dataclass(frozen=True)
class Outcome:
    seconds: float
    peaks: list[int] = field(default_factory=list)
    """The bytes of the program and of each worker, if they were watched."""
