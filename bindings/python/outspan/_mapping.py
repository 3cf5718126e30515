"""NumPy views of an array's own memory."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outspan import _convert, _native
from outspan._errors import ArgumentError


class _Memory:
    """The base of a view. It keeps the view's addresses valid for as long as anything refers to them."""

    def __init__(self, mapping: _native.Mapping) -> None:
        self._mapping = mapping
        descr, shape, strides, address, is_writable = mapping.describe()
        self.dtype = _convert.dtype_of(descr)
        self.__array_interface__ = {
            "version": 3,
            "typestr": f"|V{self.dtype.itemsize}",
            "shape": tuple(shape),
            "strides": tuple(strides),
            "data": (address, not is_writable),
        }


def _view_of(mapping: _native.Mapping) -> NDArray[Any]:
    memory = _Memory(mapping)
    return np.asarray(memory).view(memory.dtype)


class _Block(NamedTuple):
    mapping: _native.Mapping
    thread: int
    opener: object


class OpenMappings:
    """The `mapped` blocks of one array and all its views."""

    __slots__ = ("_blocks",)

    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    @contextlib.contextmanager
    def block(self, opener: object, part: _native.Array, is_writable: bool) -> Iterator[NDArray[Any]]:
        mapping = part.map(is_writable)
        block = _Block(mapping, threading.get_ident(), opener)
        self._blocks.append(block)
        try:
            view = _view_of(mapping)
            try:
                yield view
            finally:
                view.flags.writeable = False
        finally:
            self._blocks.remove(block)
            mapping.close()

    def share(self, opener: object) -> str:
        """Of the innermost block. Those of this thread come first, and then those of this very view."""
        if not (blocks := self._blocks[::-1]):
            raise ArgumentError("The array is not mapped. Call share() inside `with array.mapped():`.")
        thread = threading.get_ident()
        return max(blocks, key=lambda block: (block.thread == thread, block.opener is opener)).mapping.share()


def attach(handle: str) -> NDArray[Any]:
    """The view that another process has mapped, from the handle that its `share()` has returned.

    It needs no context, and is the array's memory until that process leaves its `mapped` block.
    """
    return _view_of(_native.attach(_convert.text(handle, "The handle")))
