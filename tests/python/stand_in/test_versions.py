"""NVRTC, the driver and the GPU may each be of another age."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from kernels import SCALE

PROGRAM = f"""import outspan
with outspan.connect() as cu:
    x = cu.array([2], "float32")
    cu.buildkernel({"#include <cooperative_groups.h>" + SCALE!r}, "scale")(1, 1)(x, 3, 1)
    print(x[0])"""


def run(**variables):
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        check=False,
    )
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    ("nvrtc", "driver", "claimed"),
    [(13, 13000, "9.0"), (12, 12020, "8.2"), (12, 12060, "8.5"), (12, 13000, "8.8"), (13, 12080, "8.7")],
)
def test_ptx_claims_a_version_that_the_driver_takes(machine, nvrtc, driver, claimed):
    machine.has(version=driver, ptxas=os.environ["TEST_PTXAS_12" if driver < 13000 else "STAND_IN_PTXAS"])
    assert run(**({"OUTSPAN_NVRTC": os.environ["TEST_NVRTC_12"]} if nvrtc == 12 else {})) == "6.0\n"
    assert [load["version"] for load in machine.did("load")] == [claimed]


def test_volta_gets_nvrtc_12_if_there_is_one(machine, tmp_path):
    machine.has(architecture=70, version=12090, ptxas=os.environ["TEST_PTXAS_12"])
    (tmp_path / "libnvrtc.so.12").touch()
    folders = os.environ["LD_LIBRARY_PATH"]
    assert "cannot compile for an sm_70 GPU" in run(LD_LIBRARY_PATH=f"{tmp_path}:{folders}")
    assert run(LD_LIBRARY_PATH=f"{folders}:{Path(os.environ['TEST_NVRTC_12']).parent}") == "6.0\n"
    assert {one["architecture"] for one in machine.did("assemble")} == {"70", "75", "90"}


def test_code_that_the_driver_refuses_is_a_compile_error_with_its_log(machine):
    machine.has(ptxas=os.environ["TEST_PTXAS_12"])  # Too old for what this driver claims to take.
    output = run()
    assert "CompileError: Launch 1 failed" in output
    assert "Unsupported .version" in output
