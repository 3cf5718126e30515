"""Memory cgroups for one run each. They are children of the benchmark's own, and no other is changed."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class NoCgroupError(Exception):
    pass


def own_folder() -> Path:
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    paths = {controller: path for _, controllers, path in lines for controller in controllers.split(",")}
    if "memory" in paths:
        return Path("/sys/fs/cgroup/memory" + paths["memory"])
    if "" in paths:
        return Path("/sys/fs/cgroup" + paths[""])
    raise NoCgroupError("this process is in no memory cgroup")


class Cgroup:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.is_v1 = (folder / "memory.limit_in_bytes").exists()

    def limit(self, size: int) -> None:
        """Without swap."""
        if self.is_v1:
            limit, swap, allowed = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", size
        else:
            limit, swap, allowed = "memory.max", "memory.swap.max", 0
        if not (self.folder / limit).exists():
            raise NoCgroupError(f"{self.folder.parent}/cgroup.subtree_control does not list 'memory'")
        (self.folder / limit).write_text(str(size))
        if (self.folder / swap).exists():
            (self.folder / swap).write_text(str(allowed))

    def around(self, command: list[str]) -> list[str]:
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(self.folder / "cgroup.procs"), *command]

    def remove(self) -> None:
        """Ends what the run has left behind."""
        while pids := (self.folder / "cgroup.procs").read_text().split():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            time.sleep(0.05)
        self.folder.rmdir()


@contextmanager
def limited_to(size: int) -> Iterator[Cgroup]:
    folder = own_folder() / f"outspan-bench-{os.getpid()}"
    try:
        folder.mkdir()
    except OSError as error:
        raise NoCgroupError(f"cannot make a cgroup in {folder.parent}: {error.strerror}") from error
    cgroup = Cgroup(folder)
    try:
        cgroup.limit(size)
        yield cgroup
    finally:
        cgroup.remove()


def obstacle(size: int) -> str:
    """Why there can be no such cgroup, or nothing."""
    try:
        with limited_to(size):
            return ""
    except (NoCgroupError, OSError) as error:
        return str(error)
