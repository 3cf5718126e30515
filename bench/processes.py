"""What a process holds in memory, and how a benchmark ends."""

import signal
import sys
from contextlib import suppress
from pathlib import Path


def clean_up_when_terminated() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))


def memory_status(pid: int) -> dict[str, int]:
    """VmRSS, VmHWM, RssShmem and the like, in bytes."""
    lines = (line.split() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {words[0].rstrip(":"): int(words[1]) << 10 for words in lines if words[-1] == "kB"}


def held_bytes(pid: int) -> int:
    """The resident memory, with all pages of the memfds that the process has open, mapped or not."""
    memfds = {}
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if str(descriptor.readlink()).startswith("/memfd:"):
                file = descriptor.stat()
                memfds[file.st_ino] = 512 * file.st_blocks
    status = memory_status(pid)
    return status["RssAnon"] + status["RssFile"] + max(status["RssShmem"], sum(memfds.values()))
