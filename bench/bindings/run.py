"""Fills a float array element by element in each language, beside the same loop on its own kind of array."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).parent
ELEMENTS = 4_000_000
ROW = "{:<18}{:<10}{:>7.1f}  {:<14}{:>7.1f}{:>8.2f}  {}"
# For each program: its peer, and a label and a target for each figure that it prints.
PROGRAMS = [
    (
        ["outspan", "python", "fill.py"],
        "NumPy",
        {"outspan": ("CPython", "3 times"), "js": ("CPython, by `js`", "")},
    ),
    (["outspan", "node", "fill.js"], "Float32Array", {"outspan": ("Node", "300 ns")}),
    (
        ["java", "Fill.java"],
        "float[]",
        {"outspan": ("Java", "300 ns"), "truffle": ("Java on Truffle", "300 ns")},
    ),
]


def start_worker(stack: ExitStack) -> str:
    worker = stack.enter_context(
        subprocess.Popen(["outspan", "worker", "0"], stdout=subprocess.PIPE, text=True)
    )
    stack.callback(worker.kill)
    assert worker.stdout is not None
    return worker.stdout.readline().split()[-1]


def main() -> None:
    print(f"{'language':<18}{'workers':<10}{'ns':>7}  {'beside':<14}{'ns':>7}{'ratio':>8}  target")
    with ExitStack() as stack:
        places = {"local": "1", "2 remote": f"{start_worker(stack)},{start_worker(stack)}"}
        for command, peer, figures in PROGRAMS:
            for place, workers in places.items():
                settings = {"OUTSPAN_DEVICE": "cpu", **os.environ, "OUTSPAN_WORKERS": workers}
                output = subprocess.check_output([*command, str(ELEMENTS)], cwd=HERE, env=settings)
                times = json.loads(output.splitlines()[-1])
                for name, (label, target) in figures.items():
                    own, other = times[name], times["peer"]
                    print(ROW.format(label, place, own, peer, other, own / other, target), flush=True)


if __name__ == "__main__":
    main()
