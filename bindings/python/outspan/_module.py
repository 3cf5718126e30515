"""Modules: kernels that share variables."""

from numpy.typing import DTypeLike

from outspan import _convert, _native
from outspan._array import Array
from outspan._kernel import Kernel


class Module:
    """A compiled source. Its kernels and variables may outlive it."""

    def __init__(self, handle: _native.Module) -> None:
        self._handle = handle

    def kernel(self, name: str, signature: str | None = None) -> Kernel:
        """`name` may be plain, `ns::k` or `k<float, 4>`. A signature is only checked."""
        handle = self._handle.kernel(
            _convert.text(name, "The kernel's name"),
            None if signature is None else _convert.text(signature, "The signature"),
        )
        return Kernel(handle, name)

    def variable(self, name: str, dtype: DTypeLike) -> Array:
        """A `__constant__`, `__device__` or `__managed__` variable, as a live view of one dimension.

        `name` may be plain, `ns::v` or `v<float>`.
        """
        return Array(self._handle.variable(_convert.text(name, "The variable's name"), _convert.descr(dtype)))
