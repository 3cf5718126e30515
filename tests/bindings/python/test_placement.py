"""The options that place and record launches, on real workers. tests/plan has each policy's choices."""

import json
import re

import pytest
from programs import run, start

PLACES = """
    touch = kernel("x[i] += 1;", "int* x", "pointer")
    def place(array):
        before = [worker["pieces"] for worker in stats()["workers"]]
        touch(len(array) // 256, 256)(array)
        return "".join(str(i) for i, worker in enumerate(stats()["workers"]) if worker["pieces"] > before[i])
    def new(count=256): return cu.DeviceArray("int", count)
"""


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("round-robin", "010101010101"), ("k-steps", "000111000111"), ("vector-step", "011000100111")],
)
def test_worker_policies_take_turns(policy, expected, two_workers):
    flags = [f"--controller.WorkersNetInfo={two_workers}", f"--controller.WorkerSelectionPolicy={policy}"]
    program = PLACES + "    a = new(); report([''.join(place(a) for _ in range(12)), a[255]])"
    assert run(program, *flags, KSTEPS="3") == [expected, 12]


@pytest.mark.parametrize(("policy", "expected"), [("auto", ["01", "01"]), ("round-robin", ["0", "01"])])
def test_a_named_policy_splits_only_what_does_not_fit(policy, expected):
    program = PLACES + "    report([place(new(10 << 20)), place(new(20 << 20))])"
    flags = [
        f"--controller.WorkerSelectionPolicy={policy}",
        "--outspan.workers=2",
        "--outspan.device_memory=48MiB",
    ]
    assert run(program, *flags) == expected


@pytest.mark.parametrize(("fast", "expected"), [(1, [1, 2, 1]), (2, [1, 1, 2])])
def test_the_bandwidth_file_steers_min_transfer_time(fast, expected, tmp_path):
    (tmp_path / "link_bandwidth.csv").write_text(f"from,to,GB/s\n0,1,2\n0,2,2\n{fast},0,50\n")
    program = """
        big, small = cu.DeviceArray.map("int", [1] * 1000), cu.DeviceArray.map("int", [1] * 10)
        other = cu.DeviceArray.map("int", [1] * 5000)
        read = kernel("", "int* x, int* y")(1, 1)
        kernel("x[i] = 1;", "int* x")(1, 1)(small)
        for _ in range(2):  # Nothing is held well enough, so these go to workers 1 and 2.
            other[0] = 1
            read(big, other)
        read(big, small)
        report([worker["pieces"] for worker in stats()["workers"]])
    """
    flags = ["--controller.WorkerSelectionPolicy=min-transfer-time", "--outspan.workers=3"]
    assert run(program, *flags, GRCUDA_DIST_HOME=str(tmp_path)) == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--grcuda.DeviceSelectionPolicy=round-robin"], "012012"),
        (["--grcuda.DeviceSelectionPolicy=round-robin", "--grcuda.NumberOfGPUs=2"], "010101"),
        (["--grcuda.DeviceSelectionPolicy=round-robin", "--grcuda.NumberOfGPUs=9"], "012012"),
        (["--grcuda.DeviceSelectionPolicy=single-gpu"], "000222"),
        (["--grcuda.NumberOfGPUs=0"], "000000"),
        ([], "012222"),
    ],
)
def test_device_policies_and_the_current_device(flags, expected):
    program = """
    first = [place(new()) for _ in range(3)]
    cu.cudaSetDevice(2)
    cu.cudaSetDevice(7)
    report("".join(first + [place(new()) for _ in range(3)]))
    """
    assert run(PLACES + program, "--outspan.workers=3", *flags, language="grcuda") == expected


def test_a_distributed_array_moves_no_more(two_workers):
    program = """
        a, out = cu.DeviceArray.map("int", range(4096)), [cu.DeviceArray("int", 4096) for _ in range(2)]
        copy = kernel("y[i] = x[i];", "int* y, const int* x")(16, 256)
        cu.DistributeArray(a)
        moved = [stats()["bytes_from_controller"]]
        for y in out:
            copy(y, a)
        report([*moved, stats()["bytes_from_controller"], stats()["bytes_between_workers"], out[1][4095]])
    """
    flags = [f"--controller.WorkersNetInfo={two_workers}", "--controller.WorkerSelectionPolicy=round-robin"]
    assert run(program, *flags) == [32768, 32768, 0, 4095]


def test_elements_wait_for_no_worker_unless_a_launch_wrote_them(two_workers):
    """The worker is stopped, so whatever needed it would never end."""
    program = """
        import os, signal
        x, y = cu.DeviceArray("int", 100_000), cu.DeviceArray("int", 100_000)
        pids = [worker["pid"] for worker in stats()["workers"]]
        copy = kernel("y[i] = x[i];", "int* y, const int* x")(100, 1000)
        for pid in pids: os.kill(pid, signal.SIGSTOP)
        try:
            signal.alarm(60)
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            for i in range(len(x)): x[i] = i
            copy(y, x)
            assert sum(x) == sum(range(len(x)))
            for i in range(len(x)): x[i] = -i
            assert x[77] == -77
            y[0] = 5
        finally:
            for pid in pids: os.kill(pid, signal.SIGCONT)
        report([y[0], y[1], stats()["bytes_to_controller"], y[99_999], x[99_999]])
    """
    assert run(program, f"--controller.WorkersNetInfo={two_workers}") == [5, 1, 4092, 99_999, -99_999]


def test_both_languages_share_the_workers(two_workers):
    program = """
        other = polyglot.eval(language="grcuda", string="int[1]")
        kernel("x[i] = 4;", "int* x")(1, 1)(other)
        report(other[0])
    """
    assert run(program, OUTSPAN_WORKERS=two_workers) == 4


def test_a_mock_worker_checks_launches_and_runs_none():
    program = """
        a, k = cu.DeviceArray.map("int", [1]), kernel("x[i] = 4;", "int* x")
        k(1, 1)(a)
        with pytest.raises(outspan.ArgumentError, match="threads"):
            k(1, (64, 64))(a)
        report([a[0], k.launchCount])
    """
    assert run(program, "--controller.EnableMockWorker=true", "--controller.WorkersNetInfo=127.0.0.1:1") == [
        1,
        1,
    ]


DIAMOND = """
    a, b, c, d = (cu.DeviceArray("int", 64) for _ in range(4))
    add = kernel("y[i] = p[i] + q[i] + 1;", "int* y, int* p, int* q", "pointer, pointer, pointer")(1, 64)
    add(a, a, a); add(b, a, a); add(c, a, a); add(d, b, c)
"""


def test_timers_are_written_at_the_end(tmp_path):
    flags = [
        "--controller.EnableTimers",
        "--controller.WorkerSelectionPolicy=round-robin",
        "--outspan.workers=2",
    ]
    run(DIAMOND, *flags, cwd=tmp_path)
    (file,) = tmp_path.glob("results/*/controller.json")
    timers = json.loads(file.read_text())
    assert [launch["places"][0]["worker"] for launch in timers["launches"]] == [0, 1, 0, 1]
    assert all(launch["kernel"] == "k" and launch["nanoseconds"] > 0 for launch in timers["launches"])
    assert timers["stats"]["bytes_between_workers"] == 512


def test_the_graph_has_the_true_dependences(tmp_path):
    outcome = start(
        DIAMOND,
        "--grcuda.ExportDAG=graph",
        "--grcuda.EnableComputationTimers",
        language="grcuda",
        cwd=tmp_path,
    )
    edges = re.findall(r"launch(\d) -> launch(\d)", (tmp_path / "graph.dot").read_text())
    assert edges == [("1", "2"), ("1", "3"), ("2", "4"), ("3", "4")]
    assert re.search(r"'k' ran for [\d.]+ ms in 4 launches", outcome.stderr)
