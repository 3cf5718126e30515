#!/usr/bin/env python3
"""Runs Outspan's end-to-end suite and its GPU benchmark on this machine's GPUs.

It needs a driver, a CUDA toolkit and NumPy. It looks for the toolkit at CUDA_HOME, around nvcc, and in
/usr/local/cuda.
"""

import argparse
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
SUITE_SHARE = 0.7
"""Of the time; the benchmark gets what is left."""
ALONE = "test_lifetime.py"
"""It watches the whole machine's shared memory."""


def find_toolkit() -> tuple[Path, Path]:
    """Its folder, and NVRTC's file."""
    nvcc = shutil.which("nvcc")
    for home in [os.environ.get("CUDA_HOME"), nvcc and Path(nvcc).resolve().parents[1], "/usr/local/cuda"]:
        for library in sorted(Path(home).glob("lib*/libnvrtc.so.1[23]"), reverse=True) if home else []:
            return library.parents[1], library
    sys.exit("No CUDA toolkit with NVRTC was found. Set CUDA_HOME to its folder.")


def environment() -> dict[str, str]:
    toolkit, nvrtc = find_toolkit()
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OUTSPAN_")}
    for name, folders in {
        "PATH": [BUNDLE / "bin", toolkit / "bin"],
        "LD_LIBRARY_PATH": [BUNDLE / "lib"],
        "LIBRARY_PATH": [BUNDLE / "lib"],
        "CPATH": [BUNDLE / "include"],
        "PYTHONPATH": [BUNDLE / "python"],
    }.items():
        variables[name] = os.pathsep.join([*map(str, folders), *filter(None, [variables.get(name)])])
    return variables | {"OUTSPAN_DEVICE": "cuda", "OUTSPAN_NVRTC": str(nvrtc), "PYTHONDONTWRITEBYTECODE": "1"}


def run(name: str, command: list[str], deadline: float, logs: Path, is_brief: bool = False) -> bool:
    """Prints its output; if it is brief and succeeds, only the last line."""
    log = logs / f"{name}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, cwd=BUNDLE, env=environment(), start_new_session=True
        )
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            print("\nIt ran out of time.", file=output)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    succeeded, text = process.wait() == 0, log.read_text(errors="replace").rstrip()
    print(f"{name}: {text.splitlines()[-1]}" if is_brief and succeeded else f"--- {name}\n{text}", flush=True)
    return succeeded


def run_suite(selection: list[str], deadline: float, logs: Path) -> list[bool]:
    """Most of a test's time goes to opening a GPU, so the files run side by side."""

    def run_file(path: Path) -> bool:
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--tb=short", str(path)]
        return run(path.stem, command, deadline, logs, is_brief=True)

    files = sorted((BUNDLE / "tests").rglob("test_*.py"), key=lambda path: -path.stat().st_size)
    files = [path for path in files if not selection or path.stem in selection]
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        outcomes = list(pool.map(run_file, [path for path in files if path.name != ALONE]))
    return outcomes + [run_file(path) for path in files if path.name == ALONE]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="only these: bench, or files of tests such as test_guards")
    parser.add_argument(
        "--device-memory", default="256MiB", help="the benchmark's cap (default: %(default)s)"
    )
    parser.add_argument("--minutes", type=float, default=7.5, help="it stops after (default: %(default)s)")
    parser.add_argument(
        "--logs", type=Path, help="a folder for the full output (default: a new temporary one)"
    )
    options = parser.parse_args()
    known = {"bench", *(path.stem for path in (BUNDLE / "tests").rglob("test_*.py"))}
    if not known.issuperset(options.parts):
        parser.error(f"the parts are: {', '.join(sorted(known))}")
    (module,) = (BUNDLE / "python/outspan").glob("_native*.so")
    if module.name != "_native" + sysconfig.get_config_var("EXT_SUFFIX"):
        sys.exit(f"This Python cannot load {module.name}. Run this with the version that it names.")
    logs = options.logs or Path(tempfile.mkdtemp(prefix="outspan-"))
    logs.mkdir(parents=True, exist_ok=True)

    start, seconds = time.monotonic(), 60 * options.minutes
    if not run("doctor", ["outspan", "doctor"], start + seconds, logs):
        return 1
    outcomes = run_suite(options.parts, start + SUITE_SHARE * seconds, logs)
    if not options.parts or "bench" in options.parts:
        outcomes.append(run("bench", ["bench_gpu", options.device_memory], start + seconds, logs))
    spent = time.monotonic() - start
    print(f"{sum(outcomes)} of {len(outcomes)} parts succeeded in {spent:.0f} s. Logs: {logs}")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
