"""Runs the fuzzers of a build: briefly and alike each time with --report, or at length with --seconds."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import seeds

SHORT_RUNS = {"npy": 40_000, "ptx": 10_000, "wire": 100_000}
LIMITS = ["-max_len=6000", "-timeout=25", "-rss_limit_mb=3000"]
OWN_LIMITS = {"wire": ["-malloc_limit_mb=32"]}


def fuzz(reader: str, build: Path, seconds: int | None) -> str | None:
    """Returns what the fuzzer said, if it found a fault."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        inputs, words = getattr(seeds, reader)(build)
        (scratch / "seeds").mkdir()
        for index, contents in enumerate(inputs):
            (scratch / "seeds" / str(index)).write_bytes(contents)
        (scratch / "words").write_text("".join(f'"{word}"\n' for word in sorted(words)))
        corpus = (build if seconds else scratch) / f"corpus-{reader}"
        corpus.mkdir(exist_ok=True)
        length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={SHORT_RUNS[reader]}"]
        program = build / "bin" / f"fuzz_{reader}"
        limits = LIMITS + OWN_LIMITS.get(reader, [])
        options = [*length, *limits, f"-dict={scratch}/words", f"-artifact_prefix={build}/{reader}-"]
        # The same addresses give the same run, as the fuzzer learns from what the code compares.
        fixed = ["setarch", "-R"] if can_fix_addresses() else []
        command = [*fixed, program, *options, "-reload=0", corpus, scratch / "seeds"]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    lines = result.stderr.splitlines()
    progress = [line for line in lines if re.match(r"#\d+\s", line)]
    print(f"{reader}: {progress[-1] if progress else 'it did not start'}", flush=True)
    if result.returncode == 0:
        return None
    said = "\n".join(line for line in lines if not re.match(r"#\d+\s", line))
    print(f"{said}\nTo see it again: {program} FILE", flush=True)
    return said


def can_fix_addresses() -> bool:
    command = ["setarch", "-R", "true"]
    return bool(shutil.which("setarch")) and not subprocess.run(command, capture_output=True).returncode


def write_report(path: Path, faults: dict[str, str | None]) -> None:
    suite = ElementTree.Element("testsuite", name="fuzz")
    for reader, fault in faults.items():
        case = ElementTree.SubElement(suite, "testcase", name=reader)
        if fault is not None:
            ElementTree.SubElement(case, "failure").text = re.sub(r"[^\n -~]", "?", fault)
    ElementTree.ElementTree(suite).write(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("--report", type=Path)
    options = parser.parse_args()
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda reader: fuzz(reader, options.build, options.seconds), SHORT_RUNS)
    faults = dict(zip(SHORT_RUNS, found, strict=True))
    if options.report:
        write_report(options.report, faults)
    return int(any(fault is not None for fault in faults.values()))


if __name__ == "__main__":
    sys.exit(main())
