"""`outspan report`, on traces that the tests write."""

import html
import json
import re
import subprocess
from pathlib import Path

import pytest

MIB = 1 << 20
TRACKS = {
    "upload": ("link", "to device 0"),
    "download": ("link", "from device 0"),
    "fetch": ("link", "from local:1"),
    "deliver": ("link", "to the controller"),
    "spill": ("disk", "spill"),
    "restore": ("disk", "spill"),
    "read file": ("disk", "files"),
    "fill": ("host", "host"),
}


class Trace:
    """Times are in milliseconds. A span that is not a transfer is a piece of a kernel."""

    def __init__(self, process_name="local:0"):
        self.threads = {}
        self.events = [
            {"ph": "M", "name": "outspan", "pid": 0, "args": {"format": 1}},
            {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": process_name}},
        ]

    def span(self, name, begin, end, size=0, kernel="", launch=1, track=None):
        category, usual_track = TRACKS.get(name, ("device", "device 0"))
        track = track or usual_track
        if track not in self.threads:
            self.threads[track] = {"pid": 1, "tid": 100 + len(self.threads)}
            names = {"name": track, "track": track}
            self.events.append({"ph": "M", "name": "thread_name", **self.threads[track], "args": names})
        kernel = name if category == "device" else kernel
        arguments = {"bytes": size} | ({"kernel": kernel, "launch": launch} if kernel else {})
        times = {"ts": begin * 1000, "dur": (end - begin) * 1000}
        self.events.append(
            {"ph": "X", "name": name, "cat": category, **self.threads[track], **times, "args": arguments}
        )
        return self

    def level(self, name, time, size, cap=None):
        arguments = {"bytes": size} | ({"cap": cap} if cap else {})
        self.events.append({"ph": "C", "name": name, "pid": 1, "ts": time * 1000, "args": arguments})
        return self

    def text(self):
        return json.dumps({"traceEvents": self.events})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(*arguments, status=0):
    command = ["outspan", "report", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout if status == 0 else result.stderr


def page_of(text):
    Path("run.json").write_text(text)
    assert report("run.json") == "run.html\n"
    return Path("run.html").read_text(encoding="utf-8")


def plain(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def verdict_of(trace):
    return plain(re.search('<section class="verdict">(.*)</section>', page_of(trace.text()))[1])


def table_of(page):
    rows = re.findall("<tr>(.*?)</tr>", page)
    return [[plain(cell) for cell in re.findall("<t[dh].*?</t[dh]>", row)] for row in rows]


@pytest.mark.parametrize(
    ("name", "limit", "cure"),
    [
        ("heat", "the kernels", "add devices"),
        ("upload", "transfers between host and device", "Raise device_memory"),
        ("download", "transfers between host and device", "queue several launches"),
        ("fetch", "transfers between processes", "partition"),
        ("deliver", "transfers to the program", "Read back less"),
        ("restore", "spilling to disk", "Raise host_memory"),
        ("read file", "reading and writing files", "faster disk"),
        ("fill", "work in host memory", "less often"),
    ],
)
def test_the_busiest_track_is_the_limit(name, limit, cure):
    verdict = verdict_of(Trace().span(name, 0, 900, MIB).span("scale", 900, 1000, track="device 1"))
    assert verdict.startswith(f"Limited by {limit}")
    assert "90% of the run\u2019s 1 s" in verdict
    assert cure in verdict


def test_idle_time_is_the_programs():
    verdict = verdict_of(
        Trace().span("upload", 100, 300, MIB).span("scale", 200, 300).span("scale", 900, 1000)
    )
    assert verdict.startswith("Limited by the program itself")
    assert "70%" in verdict


def test_overlapping_spans_count_once():
    trace = Trace().span("scale", 400, 1000)
    for _ in range(5):
        trace.span("upload", 0, 400, MIB)
    assert verdict_of(trace).startswith("Limited by the kernels")


def test_tracks_that_take_turns_are_no_single_limit():
    trace = Trace().span("upload", 0, 300, MIB).span("scale", 300, 700).span("download", 700, 1000, MIB)
    assert verdict_of(trace).startswith("No single limit; the largest is the kernels")


@pytest.mark.parametrize(("held", "is_advised"), [(1, False), (60, True)])
def test_more_device_memory_is_advised_only_if_it_ran_short(held, is_advised):
    trace = Trace().span("upload", 0, 1000, MIB).level("device 0 memory", 0, held * MIB, 64 * MIB)
    assert ("Raise device_memory" in verdict_of(trace)) == is_advised


def test_a_trace_without_work():
    assert verdict_of(Trace()).startswith("Nothing ran")


def test_a_run_that_took_no_time():
    page = page_of(Trace().span("scale", 0, 0).level("host memory", 0, 0).text())
    assert table_of(page)[1] == ["scale", "1", "1", "0 s"]
    assert not re.search(r"\b(nan|inf)\b", page)


def test_the_table_adds_up_each_kernel():
    trace = Trace().span("scale", 0, 1, launch=1).span("upload", 0, 1, MIB, "scale")
    for piece in range(6):
        trace.span("heat", piece * 10, piece * 10 + 5, launch=2 + piece % 2)
        trace.span("upload", piece * 10, piece * 10 + 1, 2 * MIB, "heat")
    trace.span("spill", 0, 1, 3 * MIB, "heat").span("spill", 1, 2, MIB)
    none = "\N{EN DASH}"
    assert table_of(page_of(trace.text())) == [
        ["kernel", "launches", "pieces", "time", "upload", "spill"],
        ["heat", "2", "6", "30 ms", "12 MiB", "3 MiB"],
        ["scale", "1", "1", "1 ms", "1 MiB", none],
        ["the program", none, none, none, none, "1 MiB"],
        ["total", "3", "7", "31 ms", "13 MiB", "4 MiB"],
    ]


def test_memory_is_drawn_against_its_cap():
    trace = Trace().level("spill file", 0, MIB)
    for time, held in [(0, 2), (500, 4), (750, 0), (1000, 0)]:
        trace.level("host memory", time, held * MIB, 4 * MIB)
    page = page_of(trace.text())
    assert re.search("(?s)peak 4 MiB.*cap 4 MiB.*peak 1 MiB.*no cap", page)
    assert page.count('class="cap"') == 1
    assert '"M0 40H0V22H400V4H601V40H800V40z"/><path class="cap" d="M0 4H800"' in page


@pytest.mark.parametrize("spans", [1, 1000], ids=["separate", "merged"])
def test_names_are_escaped_and_the_page_loads_nothing(spans):
    name = "f<script>&\"'{}`é"
    trace = Trace(process_name=name).level(name, 0, 1)
    for time in range(spans):
        trace.span(name, time, time + 1, track=name).span("upload", time, time + 0.5, MIB, name)
    page = page_of(trace.text())
    assert table_of(page)[1][0] == name
    assert not re.search(r"<script|src=|href=|url\(|@import|https?:", page)


def test_many_events_give_a_small_page():
    trace = Trace()
    for time in range(50_000):
        trace.span("scale", time, time + 0.25, launch=time // 100)
    page = page_of(trace.text())
    assert len(page) < 40_000
    assert table_of(page)[1] == ["scale", "500", "50,000", "12.5 s"]
    assert page.count("25% busy, scale") == 80


def test_only_the_busiest_of_many_tracks_are_drawn():
    trace = Trace()
    for device in range(100):
        trace.span("scale", 0, device + 1, track=f"device {device}")
    page = page_of(trace.text())
    assert re.findall(r"<title>device (\d+)<", page) == [str(device) for device in range(36, 100)]
    assert "36 least used rows are left out" in page


def test_an_unfinished_trace_is_read_as_far_as_it_goes():
    text = Trace().span("scale", 0, 1).span("scale", 1, 2).text()
    assert "unfinished" not in page_of(text)
    page = page_of(text[:-20])
    assert "unfinished" in page
    assert table_of(page)[1] == ["scale", "1", "1", "1 ms"]


GOOD = Trace().span("scale", 5, 6).text()
BAD = {
    "empty": ("", "not a trace from Outspan.*OUTSPAN_TRACE"),
    "text": ("__global__ void scale() {}", "not JSON at byte 0.*Give a file"),
    "deep": ("[" * 100_000, "not JSON"),
    "other-json": ('{"a": [{"b": 1}]}', "not a trace from Outspan"),
    "other-trace": ('{"traceEvents": [{"ph": "X", "name": "f"}]}', "not a trace from Outspan"),
    "other-version": (GOOD.replace('"format": 1', '"format": 2'), "another version"),
    "broken-middle": (GOOD.replace('"cat"', "cat"), "damaged.*not JSON at byte"),
    "negative-time": (GOOD.replace("5000", "-1"), "event 4 has no valid 'ts'"),
    "endless": (GOOD.replace('"dur": 1000', '"dur": 1e300'), "no valid 'dur'"),
    "other-category": (GOOD.replace('"device",', '"gpu",'), "no valid 'cat'"),
    "unnamed-track": (GOOD.replace('"tid": 100', '"tid": 101', 1), "track that has no name"),
}


@pytest.mark.parametrize("case", BAD)
def test_anything_else_is_refused(case):
    text, message = BAD[case]
    Path("run.json").write_text(text)
    assert re.search(f"'run.json'.*{message}", report("run.json", status=1))
    assert not Path("run.html").exists()


@pytest.mark.parametrize(("path", "cause"), [("missing.json", "No such file"), (".", "Is a directory")])
def test_an_unreadable_trace(path, cause):
    assert f"Cannot read the trace '{path}': {cause}" in report(path, status=1)


def test_the_output_can_be_named():
    Path("run.json").write_text(GOOD)
    assert report("run.json", "--output", "other.htm") == "other.htm\n"
    assert Path("other.htm").read_bytes().startswith(b"<!DOCTYPE html>")
    assert "Check that the folder exists" in report("run.json", "--output", "missing/a.html", status=1)


def test_the_trace_is_never_replaced():
    Path("run.html").write_text(GOOD)
    assert "--output" in report("run.html", status=1)
    assert Path("run.html").read_text() == GOOD
