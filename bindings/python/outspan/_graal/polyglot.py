"""GraalPy's `polyglot`, for GrOUT's and GrCUDA's languages. `outspan python` puts it on the path."""

import atexit
import os
import sys
from pathlib import Path
from typing import Any

from outspan import ArgumentError, Error, _native

_languages = _native.Polyglot()


def eval(
    language: str | None = None, string: str | None = None, *, path: str | os.PathLike[str] | None = None
) -> Any:
    """Evaluates a text, or the file at `path`, in "controller", "grcuda" or "js"."""
    if (string is None) == (path is None):
        raise ArgumentError("eval needs one source. Give either `string` or `path`.")
    return _languages.eval(language, string if path is None else Path(path).read_text("utf-8-sig"))


@atexit.register
def _close() -> None:
    """A launch that failed unseen must not pass for a success, and only `_exit` changes the status here."""
    try:
        _languages.close()
    except Error as error:
        sys.stdout.flush()
        print(f"outspan.{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        os._exit(1)
