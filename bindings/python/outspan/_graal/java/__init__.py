"""What GrCUDA's Python programs take from Java: its clocks."""

from java import lang


def type(name: str) -> object:
    """The class of that full name."""
    if name != "java.lang.System":
        raise KeyError(f"Of Java's classes, `outspan python` has only java.lang.System, not {name}.")
    return lang.System
