"""Contexts: a controller and its workers."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from outspan import _convert, _native
from outspan._array import Array
from outspan._errors import ArgumentError
from outspan._kernel import Kernel
from outspan._module import Module


class Context:
    """Makes arrays and kernels. As a `with` block it closes itself."""

    def __init__(self, handle: _native.Context) -> None:
        self._handle = handle

    def __enter__(self) -> "Context":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is None:
            self.close()
        else:
            self._handle.abandon()

    def buildkernel(
        self,
        source: str | bytes,
        name: str,
        signature: str | None = None,
        *,
        options: Iterable[str] = (),
        headers: Mapping[str, str | bytes] | None = None,
    ) -> Kernel:
        """Compiles CUDA C++. `name` may be plain, `ns::k` or `k<float, 4>`.

        `options` are nvcc's or NVRTC's, and `headers` maps the names in `#include` to their text.
        Parameter types come from the kernel; a signature such as "pointer, sint32" is only checked against
        them.
        """
        handle = self._handle.buildkernel(
            _convert.source(source, "The source"),
            _convert.text(name, "The kernel's name"),
            None if signature is None else _convert.text(signature, "The signature"),
            _options(options),
            _headers(headers),
        )
        return Kernel(handle, name)

    def buildmodule(
        self,
        source: str | bytes,
        *,
        options: Iterable[str] = (),
        headers: Mapping[str, str | bytes] | None = None,
    ) -> Module:
        """Compiles CUDA C++ whose kernels share their variables, with each other and with the program."""
        return Module(
            self._handle.buildmodule(
                _convert.source(source, "The source"), _options(options), _headers(headers)
            )
        )

    def bindkernel(self, path: _convert.Path, name: str, signature: str | None = None) -> Kernel:
        """Loads a kernel from a file of PTX, or from a cubin or a fatbin, which need a GPU and run whole.

        `name` is its symbol or its C++ name. An `extern "C"` kernel in machine code needs a `signature`,
        such as "pointer, sint32".
        """
        handle = self._handle.bindkernel(
            _convert.path(path),
            _convert.text(name, "The kernel's name"),
            None if signature is None else _convert.text(signature, "The signature"),
        )
        return Kernel(handle, name)

    def zeros(self, shape: _convert.Sizes, dtype: DTypeLike = np.float64) -> Array:
        """Takes constant time at any size."""
        return Array(self._handle.zeros(_convert.descr(dtype), _convert.extents(shape)))

    def DeviceArray(self, element_type: str, *shape: int) -> Array:  # noqa: N802
        """`zeros` with the name of a C type, as in GrCUDA: `DeviceArray("float", rows, columns)`."""
        if not shape:
            raise ArgumentError("A DeviceArray has no size. Give one after the type.")
        return Array(self._handle.zeros(_convert.text(element_type, "The type"), _convert.extents(shape)))

    def array(self, values: object, dtype: DTypeLike | None = None) -> Array:
        """A copy of any array-like, or of anything that has DLPack."""
        keeps_type = isinstance(values, Array) and (dtype is None or values.dtype == dtype)
        source = values if isinstance(values, Array) and keeps_type else _convert.elements(values, dtype)
        result = self.zeros(source.shape, source.dtype)
        result[...] = source
        return result

    def load(
        self,
        path: _convert.Path,
        *,
        dtype: DTypeLike | None = None,
        shape: _convert.Sizes | None = None,
        offset: int = 0,
    ) -> Array:
        """A .npy file, or a raw one when `dtype` is given. It is read when needed, and never modified."""
        handle = self._handle.load(
            _convert.path(path),
            None if dtype is None else _convert.descr(dtype),
            None if shape is None else _convert.extents(shape),
            _convert.integer(offset, "The offset", 0),
        )
        return Array(handle)

    def sync(self) -> None:
        """Waits for all launches, and raises the earliest failure that nobody has seen yet."""
        self._handle.sync()

    def close(self) -> None:
        """Like `sync`, but gives up on work that stalls for three seconds. Then it ends the context."""
        self._handle.close()

    def stats(self) -> dict[str, Any]:
        """Waits for all launches, and returns counts from the context's start."""
        counts: dict[str, Any] = json.loads(self._handle.stats())
        return counts


def connect(**options: object) -> Context:
    """Starts or calls workers, and returns their context.

    The main options are `workers` (a count, or "host:port, host:port"), `device` ("auto", "cpu" or "cuda"),
    `device_memory`, `host_memory`, `spill_dir`, `threads`, `token_file` and `trace`. One that is missing or
    None is read from the variable OUTSPAN_<NAME>.
    """
    return Context(
        _native.connect({name: _setting(value) for name, value in options.items() if value is not None})
    )


def _options(options: Iterable[str]) -> list[str]:
    if isinstance(options, str) or not isinstance(options, Iterable):
        raise ArgumentError("`options` is not a list. Give one such as ['-DN=4'].")
    return [_convert.text(option, "An option") for option in options]


def _headers(headers: Mapping[str, str | bytes] | None) -> dict[str, str]:
    if not isinstance(headers, Mapping | None):
        raise ArgumentError("`headers` is not a dict. Give one from each header's name to its text.")
    return {
        _convert.text(name, "A header's name"): _convert.source(body, "A header")
        for name, body in (headers or {}).items()
    }


def _setting(value: object) -> str:
    if isinstance(value, os.PathLike | bytes):
        value = os.fsdecode(value)
    return _convert.text(
        ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value), "An option"
    )
