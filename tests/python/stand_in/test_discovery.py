"""Which devices a worker takes, and what it says of that."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from kernels import SCALE, SMOOTH, blocks, smoothed
from toolkit import write_cubin

import outspan
from outspan import ArgumentError, CompileError, WorkerError


def devices(**options):
    """For each worker, the numbers of its GPUs, or "cpu"."""
    with outspan.connect(**options) as cu:
        return [
            [int(one["name"].split()[2]) if one["kind"] == "cuda" else "cpu" for one in worker["devices"]]
            for worker in cu.stats()["workers"]
        ]


@pytest.mark.parametrize(
    ("visible", "expected"),
    [(None, [0, 1, 2]), ("2,0", [2, 0]), ("GPU-a1a1", [1]), ("1,7,2", [1]), ("", ["cpu"]), ("-1", ["cpu"])],
)
def test_visible_devices(machine, monkeypatch, visible, expected):
    machine.has(gpus=3)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert devices(device="auto") == [expected]


def test_a_gpus_name_has_the_uuid_that_selects_it(machine, monkeypatch):
    machine.has(gpus=2)
    with outspan.connect() as cu:
        monkeypatch.setenv(
            "CUDA_VISIBLE_DEVICES", re.search(r"\((.*)\)", cu.stats()["workers"][0]["devices"][1]["name"])[1]
        )
    assert devices() == [[1]]


@pytest.mark.parametrize(("gpus", "expected"), [(5, [[0, 2, 4], [1, 3]]), (1, [[0], [0]])])
def test_local_workers_divide_the_gpus(machine, gpus, expected):
    machine.has(gpus=gpus)
    assert devices(workers=2) == expected


def test_the_cpu_is_chosen_without_touching_the_driver(machine):
    with outspan.connect(device="cpu") as cu:
        cu.buildkernel(SCALE, "scale")(1, 1)(cu.zeros(1, np.float32), 1, 1)
    assert machine.did("init") == []


def test_only_the_worker_starts_the_driver(machine):
    with outspan.connect() as cu:
        cu.buildkernel(SCALE, "scale")(1, 1)(cu.zeros(1, np.float32), 1, 1)
    assert len(machine.did("init")) == 1


def test_without_a_driver_auto_says_so_once_and_cuda_is_an_error(machine, tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    program = """import outspan
for device in ["auto", "auto", "cpu", "cuda"]: outspan.connect(device=device, workers=2)"""
    result = subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.stderr.count("outspan: kernels run on the CPU, as the CUDA driver cannot be loaded") == 1
    assert re.search(r"ArgumentError: .*device is 'cuda', but the CUDA driver.*libcuda\.so\.1", result.stderr)


def test_a_broken_driver(machine, monkeypatch, capfd):
    machine.has(flaws="broken")
    assert devices(device="auto") == [["cpu"]]
    assert "DRIVER_MISMATCH" in capfd.readouterr().err
    for command in [["doctor"], ["worker", "0", "--device", "cuda"]]:
        result = subprocess.run(
            ["outspan", *command], capture_output=True, text=True, timeout=60, check=False
        )
        assert (result.returncode, "DRIVER_MISMATCH" in result.stdout + result.stderr) == (1, True)
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(WorkerError, match=r"Slurm granted.*DRIVER_MISMATCH"):
        devices(device="auto")
    assert devices(device="cpu") == [["cpu"]]


@pytest.mark.parametrize(
    ("settings", "message"), [({"version": 11080}, "11.8"), ({"architecture": 61}, "Volta")]
)
def test_too_old(machine, settings, message):
    machine.has(**settings)
    with pytest.raises(ArgumentError, match=message):
        devices()


def test_a_busy_gpu_is_left_out(machine, capfd):
    machine.has(gpus=2, flaws="first-is-busy")
    assert devices() == [[1]]
    assert "GPU 0 is unusable" in capfd.readouterr().err


def test_a_cpu_worker_beside_a_gpu_worker(machine, start_worker, tmp_path):
    n = 1 << 18
    addresses = [start_worker("--device", device).address for device in ("cpu", "cuda")]
    with pytest.raises(ArgumentError, match="another --device"):
        devices(workers=addresses[0], device="cuda")
    with outspan.connect(workers=addresses, device="auto", device_memory="256KiB") as cu:
        model, smooth = np.arange(n, dtype=np.int32), cu.buildkernel(SMOOTH, "smooth")(blocks(n), 256)
        x, y, z = cu.array(model), cu.zeros(n, np.int32), cu.array([2], np.float32)
        smooth(y, x, n)
        smooth(x, y, n)
        cu.bindkernel(write_cubin(tmp_path / "k.cubin", SCALE), "scale")(1, 1)(z, 3, 1)
        np.testing.assert_array_equal(x, smoothed(smoothed(model)))
        assert z[0] == 6
        assert all(worker["pieces"] > 0 for worker in cu.stats()["workers"])


def test_machine_code_needs_a_gpu(machine, tmp_path):
    with outspan.connect(device="cpu") as cu, pytest.raises(CompileError, match="has none"):
        cu.bindkernel(write_cubin(tmp_path / "k.cubin", SCALE), "scale")


def test_the_driver_checks_a_binarys_signature(machine, tmp_path):
    path = write_cubin(tmp_path / "k.cubin", 'extern "C" ' + SCALE)
    with outspan.connect() as cu, pytest.raises(ArgumentError, match="takes 8 bytes"):
        cu.bindkernel(path, "scale", "pointer, float, sint32")


def test_machine_code_stays_on_one_gpu_and_one_stream(machine, tmp_path):
    machine.has(gpus=2)
    with outspan.connect() as cu:
        scale = cu.bindkernel(write_cubin(tmp_path / "k.cubin", SCALE), "scale")(1, 1)
        for x in [cu.zeros(1, np.float32) for _ in range(20)]:
            scale(x, 1, 1)
    assert len({(entry["gpu"], entry["stream"]) for entry in machine.did("kernel")}) == 1
