"""The exceptions. Each message names the cause and the cure."""


class Error(Exception):
    """The base of all of Outspan's errors."""

    __module__ = "outspan"


class CompileError(Error):
    """The source does not compile, has no such kernel, or uses what Outspan cannot run."""

    __module__ = "outspan"


class ArgumentError(Error):
    """The call itself is wrong, and did nothing."""

    __module__ = "outspan"


class MemberError(ArgumentError, AttributeError):
    """An object of `polyglot` has no such member."""


class KernelError(Error):
    """A launch left an array, failed an assertion or trapped."""

    __module__ = "outspan"


class CapacityError(Error):
    """Something does not fit a device, host memory or a disk."""

    __module__ = "outspan"


class WorkerError(Error):
    """A worker is unreachable, refuses the token or is lost."""

    __module__ = "outspan"


BY_STATUS: dict[int, type[BaseException]] = {
    1: CompileError,
    2: ArgumentError,
    3: KernelError,
    4: CapacityError,
    5: WorkerError,
    6: IndexError,
    7: KeyboardInterrupt,
    8: Error,
}
"""By the C API's `outspan_status`."""
