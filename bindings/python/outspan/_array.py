"""Arrays and their views."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from outspan import _convert, _native
from outspan._errors import ArgumentError
from outspan._mapping import OpenMappings

_READ_AHEAD = 4096
"""Elements that iteration fetches from the workers at once."""


class Request:
    """Work that goes on by itself, even if this is dropped. `sync` and `close` wait for it too."""

    def __init__(
        self, handle: _native.Request, result: NDArray[Any] | None = None, is_element: bool = False
    ) -> None:
        self._handle = handle
        self._result = result
        self._is_element = is_element

    def test(self) -> bool:
        """Whether it is over. Raises if it has failed."""
        return self._handle.test()

    def wait(self) -> Any:
        """Returns what a get has read, and otherwise None."""
        self._handle.wait()
        return self._result[()] if self._is_element and self._result is not None else self._result


class Array:
    """An array in a context, or a live view of one. It is indexed as in NumPy.

    Only the bytes asked for move. A read waits for the launches that it depends on.
    """

    __slots__ = ("__weakref__", "_dtype", "_handle", "_mappings", "_shape")

    def __init__(self, handle: _native.Array, mappings: OpenMappings | None = None) -> None:
        self._handle = handle
        self._mappings = mappings or OpenMappings()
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
        return part.numpy()[()] if _is_element(part, index) else part

    def __setitem__(self, index: object, values: object) -> None:
        part = self._part(index)
        source = part._source(values)
        if isinstance(source, Array):
            part._handle.assign(source._handle)
        elif source.size == 1:
            part._handle.fill(_convert.raw(source))
        else:
            part._handle.write(_convert.raw(source))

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
        return Array(self._handle.view(_convert.descr(dtype)), self._mappings)

    def reshape(self, *shape: Any) -> "Array":
        """A live view with another shape, in which one extent may be -1."""
        extents = _convert.integers(shape[0] if len(shape) == 1 else shape, "An extent")
        return Array(self._handle.reshape(extents), self._mappings)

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

    def get_async(self, index: object = ..., out: NDArray[Any] | None = None) -> Request:
        """Starts reading `self[index]` as it is now, while later launches go on. `wait()` returns it.

        `out` has its shape and dtype, and any strides. Leave it alone until the request is over.
        """
        part = self._part(index)
        target = np.empty(part.shape, self._dtype) if out is None else part._checked_target(out)
        return Request(part._handle.get_async(target), target, out is None and _is_element(part, index))

    def put_async(self, index: object, values: object) -> Request:
        """Starts `self[index] = values` without waiting for launches. `values` is free again at once."""
        part = self._part(index)
        source = part._source(values)
        if not isinstance(source, Array):
            return Request(part._handle.put_async(_convert.raw(source)))
        part._handle.assign(source._handle)
        return Request(part._handle.flush())

    def mapped(self, index: object = ..., writable: bool = False) -> AbstractContextManager[NDArray[Any]]:
        """For a `with` block: a NumPy view of the memory of `self[index]`, which is not copied.

        Meanwhile a launch may not write those bytes, nor read them if the view is writable. The view means
        nothing after the block.
        """
        return self._mappings.block(self, self._part(index)._handle, bool(writable))

    def share(self) -> str:
        """Inside `mapped`: a handle from which `outspan.attach` gives another process the same view."""
        return self._mappings.share(self)

    def free(self) -> None:
        """Frees the whole array, and so all its views, once the launches that use it have run."""
        self._handle.free()

    def _part(self, index: object) -> "Array":
        items = index if isinstance(index, tuple) else (index,)
        try:
            if any(isinstance(item, bool | np.bool_) for item in items):
                raise TypeError("masks are not supported")
            return Array(self._handle.index(items), self._mappings)
        except (TypeError, ValueError) as error:
            raise ArgumentError(
                f"An array cannot be indexed this way: {error}. Use integers, slices, None and ..., "
                "or index its numpy()."
            ) from None

    def _source(self, values: object) -> "Array | NDArray[Any]":
        """What can be assigned to this: a like array, one element, or all of them."""
        if isinstance(values, Array) and (values.shape, values.dtype) == (self._shape, self._dtype):
            return values
        source = _convert.elements(values, self._dtype)
        while source.ndim > self.ndim and len(source) == 1:
            source = source[0, ...]
        try:
            return source if source.size == 1 else np.broadcast_to(source, self._shape)
        except ValueError:
            raise ArgumentError(
                f"Values of shape {source.shape} cannot be assigned to shape {self._shape}. Make them match."
            ) from None

    def _checked_target(self, out: object) -> NDArray[Any]:
        if not isinstance(out, np.ndarray):
            raise ArgumentError(f"`out` cannot be of type {type(out).__name__}. Give a NumPy array.")
        if (out.shape, out.dtype) != (self._shape, self._dtype):
            raise ArgumentError(
                f"`out` is {out.dtype} of shape {out.shape}, but what is read is {self._dtype} of shape "
                f"{self._shape}. Make them the same."
            )
        if not out.flags.writeable:
            raise ArgumentError("`out` is read-only. Give an array that can be written.")
        return out


def _is_element(part: Array, index: object) -> bool:
    """Whether NumPy would give a scalar for that index."""
    return part.ndim == 0 and index is not ... and not (isinstance(index, tuple) and ... in index)
