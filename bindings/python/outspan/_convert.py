"""Turns Python and NumPy values into what the C API takes, or into an ArgumentError."""

import ast
import codecs
import contextlib
import functools
import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from outspan._errors import ArgumentError

Sizes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Path: TypeAlias = str | bytes | os.PathLike[str]

_INT64 = range(-(2**63), 2**63)


def integer(value: Any, what: str, lowest: int = _INT64.start) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentError(f"{what} cannot be {value!r}. Give an integer.") from None
    if number < lowest or number not in _INT64:
        cure = "Give one that is not negative" if number < 0 else "Give a smaller one"
        raise ArgumentError(f"{what} cannot be {number}. {cure}.")
    return number


def integers(values: Sizes, what: str, lowest: int = _INT64.start) -> list[int]:
    is_scalar = not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0
    items: Any = [values] if is_scalar else values
    return [integer(item, what, lowest) for item in items]


def extents(shape: Sizes) -> list[int]:
    return integers(shape, "An array's extent", 0)


def text(value: object, what: str) -> str:
    """Bytes and lone surrogates, as in the comments of old sources, become question marks."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if not isinstance(value, str):
        raise ArgumentError(f"{what} cannot be of type {type(value).__name__}. Give a string.")
    return value.encode(errors="replace").decode()


def source(value: object, what: str) -> str:
    """The text of a file, as bytes or decoded by a guess that was wrong."""
    if isinstance(value, str):
        with contextlib.suppress(UnicodeError):
            is_misread = value.startswith(("\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"))
            value = value.encode("latin-1" if is_misread else "utf-8", "surrogateescape")
    if isinstance(value, bytes):
        try:
            return value.decode("utf-16" if value.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8")
        except UnicodeError:
            return value.removeprefix(codecs.BOM_UTF8).decode("latin-1")
    return text(value, what).removeprefix("\xef\xbb\xbf")


def path(value: Path) -> bytes:
    try:
        return os.fsencode(value)
    except (TypeError, UnicodeError):
        raise ArgumentError(f"{value!r} is not a path. Give a string or a pathlib.Path.") from None


def descr(dtype: DTypeLike) -> str:
    try:
        known = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        raise ArgumentError(f"{dtype!r} is not a dtype. Give one such as numpy.float32.") from None
    if known.subdtype is not None:
        raise ArgumentError(f"The dtype {known} has a shape. Add that to the array's shape instead.")
    try:
        return str(npy.dtype_to_descr(known))
    except ValueError:
        raise ArgumentError(
            f"The fields of {known} overlap or are out of order. Use numpy.lib.recfunctions.repack_fields."
        ) from None


@functools.lru_cache(maxsize=256)
def dtype_of(description: str) -> np.dtype[Any]:
    try:
        if description.startswith("["):
            return npy.descr_to_dtype(ast.literal_eval(description))
        return np.dtype(description)
    except (TypeError, ValueError, SyntaxError):
        raise ArgumentError(f"NumPy does not know the dtype {description}. Write the file again.") from None


def _unpacked(values: Any) -> object:
    """What DLPack exports, brought to the host if need be. Anything else is left as it is."""
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack__"):
        return values
    refusals = []
    for asks_for_host in (False, True):
        try:
            return np.from_dlpack(values, device="cpu") if asks_for_host else np.from_dlpack(values)
        except (AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
            refusals.append(error)
    if hasattr(values, "__array__"):
        return values
    raise ArgumentError(
        f"DLPack cannot bring the values: {refusals[0]}. Give them in host memory, with a dtype of NumPy's."
    )


def elements(values: object, dtype: DTypeLike | None) -> NDArray[Any]:
    """`values` as a NumPy array in this machine's byte order."""
    values = _unpacked(values)
    try:
        array = np.asarray(values, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentError(
            f"The values do not make an array: {error}. Check their types and range."
        ) from None
    # `isnative` overlooks the fields that are arrays themselves.
    if array.dtype.isnative and array.dtype.names is None:
        return array
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def raw(array: NDArray[Any]) -> NDArray[np.uint8]:
    """The bytes of `array` in C order; its own memory if it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
