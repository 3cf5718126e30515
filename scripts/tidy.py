"""Runs clang-tidy on every file of a build: tidy.py PROGRAM BUILD_FOLDER CACHE_FOLDER.

A file that has passed is skipped until it, a header of the project that it includes, its flags, the checks or
clang-tidy change. Paths count relative to the clone, so all clones share the cache.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'^#include ["<](.+)[">]', re.MULTILINE)
INCLUDE_FOLDERS = [ROOT / "src", ROOT / "include", ROOT / "tests"]


def with_headers(file: Path, found: set[Path]) -> set[Path]:
    if file.is_file() and file not in found:
        found.add(file)
        for name in INCLUDE.findall(file.read_text()):
            for folder in [file.parent, *INCLUDE_FOLDERS]:
                with_headers(folder / name, found)
    return found


def fingerprint(file: Path, command: str, version: str) -> str:
    settings = [folder / ".clang-tidy" for folder in file.parents if folder.is_relative_to(ROOT)]
    inputs = [path for path in [*settings, *sorted(with_headers(file, set()))] if path.exists()]
    parts = [version, command.replace(str(ROOT), ""), *(path.read_text() for path in inputs)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def main() -> int:
    program = sys.argv[1]
    build, cache = map(Path, sys.argv[2:])
    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([program, "--version"], text=True).partition("Host CPU")[0]

    def passes(entry: dict[str, str]) -> bool:
        file = Path(entry["file"])
        stamp = cache / fingerprint(file, entry["command"], version)
        if stamp.exists():
            return True
        command = [program, "--quiet", "-p", str(build), str(file)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 0:
            stamp.touch()
        else:
            print(shlex.join(command), result.stdout, result.stderr, sep="\n", flush=True)
        return result.returncode == 0

    entries = json.loads((build / "compile_commands.json").read_text())
    own = [entry for entry in entries if Path(entry["file"]).resolve().is_relative_to(ROOT)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(passes, own))
    print(f"clang-tidy: {sum(outcomes)} of {len(outcomes)} files are clean", file=sys.stderr)
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
