"""The places where tests run `outspan`: this machine, and clusters in private namespaces."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).parent
JOB = (sys.executable, HERE / "stencil_job.py")
LONGEST = 60
"""Seconds that any command may take."""


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def require_programs(*names):
    for name in names:
        if not shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin"):
            pytest.skip(f"there is no {name}: {os.getenv('TEST_NO_PACKAGES', 'run `./dev test cluster`')}")


def require_namespaces():
    if os.geteuid() != 0:
        pytest.skip("a private cluster needs root")
    command = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "true"]
    if refusal := subprocess.run(command, capture_output=True, text=True, check=False).stderr:
        pytest.skip(f"a private cluster needs namespaces: {refusal}")


@dataclass
class Process:
    pid: int
    words: list[str]
    variables: dict[str, str]

    def send(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)


def started_processes():
    """Those that this session has started, in any namespace."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            entries = os.fsdecode((folder / "environ").read_bytes()).split("\0")
            if f"TEST_MARK={os.environ['TEST_MARK']}" in entries:
                words = os.fsdecode((folder / "cmdline").read_bytes()).split("\0")[:-1]
                found.append(
                    Process(int(folder.name), words, dict(one.partition("=")[::2] for one in entries))
                )
    return [process for process in found if process.words]


def running(program, *words):
    """Such as running("outspan", "worker"), in the order of their ids."""
    return [
        process
        for process in sorted(started_processes(), key=lambda process: process.pid)
        if Path(process.words[0]).name == program and tuple(process.words[1 : 1 + len(words)]) == words
    ]


def leftovers():
    names = {"outspan", "srun", "ssh", "sleep"}
    return [
        one for one in started_processes() if Path(one.words[0]).name in names or str(JOB[1]) in one.words
    ]


def require_all_ended():
    eventually(lambda: not leftovers())
    left = leftovers()
    for process in left:
        process.send(signal.SIGKILL)
    assert [process.words for process in left] == []


def words_of(command):
    """The first string is split at its spaces."""
    return [*command[0].split(), *map(str, command[1:])]


class Job:
    """A running command that ends in stencil_job.py --pause, or in any other that prints lines."""

    def __init__(self, process):
        self.process = process

    def line(self):
        assert select.select([self.process.stdout], [], [], LONGEST)[0], "the job says nothing"
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read().decode()
        return line.decode().strip()

    def report(self):
        return json.loads(self.line())

    def resume(self, workers):
        """The job goes on, and must be left with those workers."""
        self.process.stdin.write(b"\n")
        assert self.report()["workers"] == workers

    def finish(self):
        """Returns its status and its stderr."""
        errors = self.process.communicate(timeout=LONGEST)[1]
        return self.process.returncode, errors.decode()


class Site:
    def __init__(self, *prefix):
        self.prefix = prefix

    def _command(self, command):
        return [*(word.format(folder=Path.cwd()) for word in self.prefix), *words_of(command)]

    def run(self, *command, status=0, **options):
        if "input" not in options:
            options["stdin"] = subprocess.DEVNULL
        result = subprocess.run(
            self._command(command), capture_output=True, text=True, timeout=LONGEST, check=False, **options
        )
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result

    def report(self, *command):
        """Of stencil_job.py, which follows the command."""
        return json.loads(self.run(*command, *JOB).stdout)

    @contextmanager
    def start(self, *command):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(self._command(command), bufsize=0, **pipes) as process:
            try:
                yield Job(process)
            finally:
                process.kill()


LOCAL = Site()


@contextmanager
def private_cluster(script, variable):
    """Runs minislurm or minissh. Commands run inside its namespaces, with the variable that it sets."""
    require_namespaces()
    command = [HERE / script, "sh", "-c", f"printenv {variable}; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as keeper:
        value = keeper.stdout.readline().strip()
        assert value, f"{script} has failed"
        spaces = f"/proc/{keeper.pid}/ns"
        entries = [f"--net={spaces}/net", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        yield Site("nsenter", *entries, "--wdns={folder}", "env", f"{variable}={value}")
