"""The GPU bundle, on a machine that has only the stand-in driver, a toolkit, and Python with NumPy."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD, MACHINE = Path(os.environ["TEST_BUILD"]), Path(os.environ["TEST_MACHINE"])
BUNDLE = ROOT / "build/gpu-bundle"
HIDE = 'for folder in "$1" "$2"; do mount -t tmpfs none "$folder"; done; shift 2; exec "$@"'
SAMPLE = ["patterns", "sources", "libraries", "binaries", "program", "remote", "mappings"]
"""The files of tests that rest most on the toolkit, on UCX, or on what the bundle holds."""


def test_is_small_and_has_no_llvm_and_no_managed_memory():
    files = [path for path in BUNDLE.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 55 << 20
    assert not any(path.is_symlink() for path in BUNDLE.rglob("*"))
    for path in [path for path in files if path.read_bytes().startswith(b"\x7fELF")]:
        assert not re.search(rb"libLLVM|libcuda(rt)?\.so(?!\.1\0)|cuMemAllocManaged", path.read_bytes()), path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Where the system allows it, neither the checkout nor its dependencies can be seen."""
    folder = tmp_path_factory.mktemp("machine")
    bundle = shutil.copytree(BUNDLE, folder / "moved bundle")
    shutil.copytree(BUILD / "stand_in", folder / "driver/stand_in")
    processor = BUILD / "lib/liboutspan_cpu.so"
    needed = re.findall(r"=> (/.*) \(0x", subprocess.check_output(["ldd", processor], text=True))
    (folder / "driver/lib").mkdir()
    for library in [processor, *(path for path in needed if path.startswith(sys.prefix))]:
        shutil.copy(library, folder / "driver/lib")
    variables = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(folder),
        "OUTSPAN_TEST_SEEDS": "4",
        "CUDA_HOME": os.environ["TEST_TOOLKIT"],
        "LD_LIBRARY_PATH": f"{folder}/driver/stand_in:{folder}/driver/lib",
        **{name: value for name, value in os.environ.items() if name.startswith("STAND_IN_")},
    }
    hidden = ["unshare", "--map-root-user", "--mount", "sh", "-ec", HIDE, "sh", ROOT, sys.prefix]
    can_hide = shutil.which("unshare") and subprocess.run([*hidden, "true"], check=False).returncode == 0

    def run(*arguments, **changes):
        command = [
            *(hidden if can_hide else []),
            MACHINE / "bin/python",
            bundle / "run",
            "--logs",
            folder / "logs",
        ]
        result = subprocess.run(
            [*command, *arguments],
            env=variables | changes,
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
        )
        return result.returncode, result.stdout + result.stderr

    return run


def test_runs_the_suite_and_the_benchmark(run):
    parts = [] if os.getenv("OUTSPAN_TEST_WHOLE_BUNDLE") else ["bench", *(f"test_{name}" for name in SAMPLE)]
    status, output = run(*parts, "--minutes", "40", "--device-memory", "256KiB")
    assert status == 0, output
    assert re.search(r"NVRTC +13\.0", output)
    assert re.search(r"UCX .*moved bundle", output)
    assert re.search(r"test_patterns: \d+ passed in", output)
    assert re.search(r"(?s)mean nothing.*product .*1\.05.*saxpy +8x", output)


def test_tells_of_a_failure(run):
    status, output = run("test_patterns", "--minutes", "0.3", STAND_IN_MEMORY="1024")
    assert status == 1
    assert "PROBLEM" in output


def test_stops_by_itself(run):
    status, output = run("test_lifetime", "--minutes", "0.1")
    assert status == 1
    assert "ran out of time" in output
