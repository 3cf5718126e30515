"""Kernels and their launches."""

import numbers
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from outspan import _convert, _native
from outspan._array import Array
from outspan._errors import ArgumentError

if TYPE_CHECKING:
    from outspan._native import _Argument

_64_BITS = range(-(2**63), 2**64)
_LARGEST_DOUBLE = int(np.finfo(np.float64).max)


@dataclass(frozen=True, repr=False)
class Explanation:
    """How a launch would run. It prints as a table."""

    pieces: int
    reason: str
    """Why the launch cannot be split; empty if it can."""
    table: str = field(compare=False)

    def __repr__(self) -> str:
        return self.table


class Launcher:
    """A kernel with its grid and block. Calling it launches the kernel, and returns at once."""

    __slots__ = ("_handle", "_sizes")

    def __init__(self, handle: _native.Kernel, sizes: list[int]) -> None:
        self._handle = handle
        self._sizes = sizes

    def __call__(self, *arguments: object) -> None:
        self._handle.launch(self._sizes, _arguments(arguments))

    def explain(self, *arguments: object) -> Explanation:
        """Runs nothing."""
        return Explanation(*self._handle.explain(self._sizes, _arguments(arguments)))


class Kernel:
    """A compiled kernel: `kernel(grid, block)(*arguments)` launches it."""

    def __init__(self, handle: _native.Kernel, name: str) -> None:
        self._handle = handle
        self.name = name

    def __repr__(self) -> str:
        return f"outspan.Kernel({self.name!r})"

    def __call__(self, grid: _convert.Sizes, block: _convert.Sizes, shared: int = 0) -> Launcher:
        """`grid` and `block` are an integer or up to three; `shared` is bytes of dynamic shared memory."""
        sizes = _three(grid, "The grid") + _three(block, "The block")
        return Launcher(self._handle, [*sizes, _convert.integer(shared, "The size of shared memory")])


def _three(size: _convert.Sizes, what: str) -> list[int]:
    extents = _convert.integers(size, what)
    if not 1 <= len(extents) <= 3:
        raise ArgumentError(f"{what} has {len(extents)} dimensions. Give one, two or three.")
    return [*extents, 1, 1][:3]


def _arguments(values: tuple[object, ...]) -> "list[_Argument]":
    return [_argument(value, position) for position, value in enumerate(values, 1)]


def _argument(value: object, position: int) -> "_Argument":
    if isinstance(value, Array):
        return value._handle
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, int | np.integer | np.bool_):
        number = int(value)
        if abs(number) > _LARGEST_DOUBLE:
            raise ArgumentError(f"Argument {position} is too large for any parameter. Pass a smaller number.")
        return number if number in _64_BITS else float(number)
    if isinstance(value, np.float16):
        return float(value), value.tobytes()
    if isinstance(value, float | numbers.Real):
        return float(value)
    if isinstance(value, np.void | np.complexfloating):
        return value.tobytes()
    if value is None:
        return None
    raise ArgumentError(
        f"Argument {position} cannot be of type {type(value).__name__}. Pass a number, a NumPy structured "
        "scalar, or an array of the context: cu.array(values) makes one."
    )
