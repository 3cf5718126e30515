"""What `trace` and `progress` show of a real run."""

import json
import os
import pty
import signal
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from kernels import SMOOTH, blocks

import outspan

COUNTERS = {
    "upload": "bytes_to_device",
    "download": "bytes_from_device",
    "deliver": "bytes_to_controller",
    "spill": "bytes_to_disk",
    "restore": "bytes_from_disk",
    "read file": "bytes_from_files",
    "write file": "bytes_to_files",
}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_trace_agrees_with_the_counters_and_makes_a_report(tmp_path, workers):
    n, cap, trace = 1 << 21, 2 << 20, tmp_path / "run.json"
    np.save(tmp_path / "x.npy", np.arange(n, dtype=np.int32))
    with outspan.connect(workers=workers, host_memory=cap, device_memory=cap // 2, trace=trace) as cu:
        smooth = cu.buildkernel(SMOOTH, "smooth")(blocks(n), 256)
        x, y = cu.load(tmp_path / "x.npy"), cu.zeros(n, np.int32)
        for out, source in (y, x), (x, y):
            smooth(out, source, n)
        x.save(tmp_path / "x.npy")
        y.numpy()
        stats = cu.stats()

    events = json.loads(trace.read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    moved = Counter()
    for span in spans:
        moved[span["name"]] += span["args"].get("bytes", 0)
    assert {name: moved[name] for name in COUNTERS} == {name: stats[key] for name, key in COUNTERS.items()}
    pieces = [span for span in spans if span["name"] == "smooth"]
    assert len(pieces) == stats["pieces"]
    assert {span["args"]["launch"] for span in pieces} == {1, 2}
    assert len({span["pid"] for span in pieces}) == workers
    levels = [event["args"]["bytes"] for event in events if event["name"] == "host memory"]
    assert cap / 2 < max(levels) <= cap

    subprocess.run(["outspan", "report", trace], check=True, capture_output=True)
    assert "smooth" in trace.with_suffix(".html").read_text()


def test_a_trace_is_whole_when_the_program_just_exits(tmp_path):
    program = "import outspan; cu = outspan.connect(); x = cu.zeros(1 << 20); x.fill(1); x[0]"
    environment = os.environ | {"OUTSPAN_TRACE": str(tmp_path / "run.json")}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert "fill" in {
        event["name"] for event in json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    }


def test_a_trace_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(outspan.ArgumentError, match="absent"):
        outspan.connect(trace=tmp_path / "absent" / "run.json")


def test_a_long_wait_shows_progress_on_a_terminal():
    program = """
import os, outspan, signal
with outspan.connect() as cu:
    pid = cu.stats()["workers"][0]["pid"]
    os.kill(pid, signal.SIGSTOP)
    print(pid, flush=True)
    cu.zeros(1 << 20).fill(1)
    cu.sync()
"""
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=terminal
    ) as process:
        os.close(terminal)
        worker = int(process.stdout.readline())
        try:
            drawn = b""
            while b"0:02" not in drawn and b"0:03" not in drawn:
                drawn += os.read(screen, 1024)
        finally:
            os.kill(worker, signal.SIGCONT)
    os.close(screen)
    assert (b"outspan:" in drawn, process.returncode) == (True, 0)
