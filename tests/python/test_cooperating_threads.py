"""Random kernels whose threads share memory give on the device what they give as coroutines on the host.

OUTSPAN_TEST_SEEDS sets how many.
"""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from kernels import needs_compiler
from random_programs import CooperatingProgram

import outspan

pytestmark = needs_compiler

SEEDS = range(int(os.environ.get("OUTSPAN_TEST_SEEDS", "40")))
SEEDS_IN_LIBRARY = 20
DEVICE_PRELUDE = """
#define MEET(target, call) target = call
#define LEAVE return
#define UNROLL _Pragma("unroll")
"""


def on_host(seed):
    program = CooperatingProgram(seed)
    parameters, names = program.parameters(), ", ".join(program.arguments(0))
    return f"""Thread k{seed}({parameters}) {{ {program.body} co_return; }}
        extern "C" void run{seed}(Dim *sizes, {parameters}) {{
            run_grid(sizes, [&] {{ return k{seed}({names}); }}); }}"""


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """Gives a seed's function. Seeds are compiled in batches, when one of them is needed."""
    libraries = {}

    def function(seed):
        first = seed - seed % SEEDS_IN_LIBRARY
        if first not in libraries:
            path = tmp_path_factory.mktemp("host") / "programs.so"
            header = Path(__file__).with_name("cuda_on_host.hpp")
            command = [
                "c++",
                "-std=c++20",
                "-w",
                "-fwrapv",
                "-shared",
                "-fPIC",
                "-include",
                header,
                "-o",
                path,
            ]
            source = "\n".join(map(on_host, SEEDS[first : first + SEEDS_IN_LIBRARY]))
            subprocess.run([*command, "-x", "c++", "-"], input=source, text=True, check=True)
            libraries[first] = ctypes.CDLL(str(path))
        return libraries[first][f"run{seed}"]

    return function


@pytest.fixture(scope="module")
def cu():
    with outspan.connect() as context:
        yield context


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel(cu, reference, seed):
    program = CooperatingProgram(seed)
    source = f"{DEVICE_PRELUDE} __global__ void k({program.parameters()}) {{ {program.body} }}"
    launch = cu.buildkernel(source, "k")(program.grid, program.block)
    sizes = np.array([*program.grid, 1, *program.block], np.uint32)
    for run in range(3):
        expected = program.arguments(run)
        arrays = {name: cu.array(value) for name, value in expected.items() if not isinstance(value, int)}
        launch(*(expected | arrays).values())
        reference(seed)(
            sizes.ctypes,
            *(value.ctypes if name in arrays else ctypes.c_uint(value) for name, value in expected.items()),
        )
        scalars = {name: value for name, value in expected.items() if name not in arrays}
        for name, array in arrays.items():
            context = f"'{name}' differs for {program.grid} x {program.block}, {scalars}:\n{source}"
            np.testing.assert_array_equal(array.numpy(), expected[name], context)
