"""Arrays and their views."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from outspan import _convert, _native
from outspan._errors import ArgumentError

_READ_AHEAD = 4096
"""Elements that iteration fetches from the workers at once."""


class Request:
    """Work that goes on by itself, even if this is dropped. `sync` and `close` wait for it too."""

    def __init__(self, handle: _native.Request) -> None:
        self._handle = handle

    def test(self) -> bool:
        """Whether it is over. Raises if it has failed."""
        return self._handle.test()

    def wait(self) -> None:
        self._handle.wait()


class Array:
    """An array in a context, or a live view of one. It is indexed as in NumPy.

    Only the bytes asked for move. A read waits for the launches that it depends on.
    """

    __slots__ = ("__weakref__", "_dtype", "_handle", "_shape")

    def __init__(self, handle: _native.Array) -> None:
        self._handle = handle
        self._dtype = _convert.dtype_of(handle.dtype())
        self._shape = tuple(handle.shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def itemsize(self) -> int:
        return self._dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def __repr__(self) -> str:
        return f"outspan.Array(shape={self._shape}, dtype={self._dtype})"

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("An array without dimensions has no length. Read it with a[()].")
        return self._shape[0]

    def __iter__(self) -> Iterator[Any]:
        for position in range(len(self)):
            if self.ndim == 1 and position % _READ_AHEAD == 0:
                self[position : position + _READ_AHEAD].numpy()
            yield self[position]

    def __getitem__(self, index: object) -> Any:
        part = self._part(index)
        keeps_view = part.ndim > 0 or index is ... or (isinstance(index, tuple) and ... in index)
        return part if keeps_view else part.numpy()[()]

    def __setitem__(self, index: object, values: object) -> None:
        self._part(index)._assign(values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("An Outspan array reaches NumPy only as a copy. Leave out copy=False.")
        return np.asarray(self.numpy(), dtype)

    def __copy__(self) -> "Array":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "Array":
        return self.copy()

    def numpy(self) -> NDArray[Any]:
        """A snapshot."""
        snapshot = np.empty(self._shape, self._dtype)
        self._handle.read(_convert.raw(snapshot))
        return snapshot

    def view(self, dtype: DTypeLike) -> "Array":
        """The same bytes as elements of another type."""
        return Array(self._handle.view(_convert.descr(dtype)))

    def reshape(self, *shape: Any) -> "Array":
        """A live view with another shape, in which one extent may be -1."""
        return Array(
            self._handle.reshape(_convert.integers(shape[0] if len(shape) == 1 else shape, "An extent"))
        )

    def fill(self, value: object) -> None:
        self._handle.fill(_convert.raw(_convert.elements(value, self._dtype)))

    def copy(self) -> "Array":
        return Array(self._handle.copy())

    def save(self, path: _convert.Path) -> None:
        """Writes a .npy file at exactly `path`, syncs it, and replaces what was there atomically."""
        self._handle.save(_convert.path(path))

    def save_async(self, path: _convert.Path) -> Request:
        """Saves the array as it is now, while later launches go on."""
        return Request(self._handle.save_async(_convert.path(path)))

    def free(self) -> None:
        """Frees the whole array, and so all its views, once the launches that use it have run."""
        self._handle.free()

    def _part(self, index: object) -> "Array":
        items = index if isinstance(index, tuple) else (index,)
        try:
            if any(isinstance(item, bool | np.bool_) for item in items):
                raise TypeError("masks are not supported")
            return Array(self._handle.index(items))
        except (TypeError, ValueError) as error:
            raise ArgumentError(
                f"An array cannot be indexed this way: {error}. Use integers, slices, None and ..., "
                "or index its numpy()."
            ) from None

    def _assign(self, values: object) -> None:
        if isinstance(values, Array) and (values.shape, values.dtype) == (self._shape, self._dtype):
            self._handle.assign(values._handle)
            return
        source = _convert.elements(values, self._dtype)
        while source.ndim > self.ndim and len(source) == 1:
            source = source[0, ...]
        if source.size == 1:
            self._handle.fill(_convert.raw(source))
            return
        try:
            source = np.broadcast_to(source, self._shape)
        except ValueError:
            raise ArgumentError(
                f"Values of shape {source.shape} cannot be assigned to shape {self._shape}. Make them match."
            ) from None
        self._handle.write(_convert.raw(source))
