"""Cubins and fatbins, which run whole and unguarded."""

import numpy as np
import pytest
from kernels import SCALE, SHIFT, blocks
from toolkit import architecture, write_cubin, write_fatbin

import outspan
from outspan import ArgumentError, CapacityError, CompileError, WorkerError

N = 100_000
PLAIN = 'extern "C" ' + SCALE


@pytest.mark.parametrize("write", [write_cubin, write_fatbin])
@pytest.mark.parametrize(
    ("source", "name", "signature"),
    [(SHIFT + SCALE, "_Z5scalePffm", None), (PLAIN, "scale", "pointer, float, uint64")],
    ids=["mangled", "plain"],
)
def test_runs_whole_on_a_view(cu, tmp_path, write, source, name, signature):
    x = cu.array(np.arange(N, dtype=np.float32))
    scale = cu.bindkernel(write(tmp_path / "k.bin", source), name, signature)(blocks(N), 256)
    assert "machine code" in scale.explain(x[7:], 2, N - 7).reason
    scale(x[7:], 2, N - 7)
    np.testing.assert_array_equal(x, np.arange(N) * np.where(np.arange(N) < 7, 1, 2))


def test_too_large_for_the_cap(tmp_path):
    with outspan.connect(device_memory="64KiB") as cu:
        scale = cu.bindkernel(write_cubin(tmp_path / "k.cubin", SCALE), "_Z5scalePffm")
        with pytest.raises(CapacityError, match="machine code"):
            scale(blocks(N), 256)(cu.zeros(N, np.float32), 2, N)


def test_mistakes_are_told_by_the_call(cu, tmp_path):
    path = write_cubin(tmp_path / "k.cubin", PLAIN)
    with pytest.raises(ArgumentError, match="Give a signature"):
        cu.bindkernel(path, "scale")
    with pytest.raises(CompileError, match="does not name"):
        cu.bindkernel(path, "scael", "pointer")
    other = write_cubin(tmp_path / "other.cubin", PLAIN, 75 if architecture() >= 80 else 90)
    with pytest.raises(CompileError, match=f"-arch=sm_{architecture()}"):
        cu.bindkernel(other, "scale", "pointer, float, uint64")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ArgumentError, match="truncated"):
        cu.bindkernel(path, "scale", "pointer, float, uint64")


def test_a_real_fault_is_a_lost_worker_that_takes_only_what_it_held(tmp_path):
    source = 'extern "C" __global__ void k(int *x) { x[0] = 1; __trap(); }'
    with outspan.connect() as cu:
        kept, x = cu.array([1, 2]), cu.zeros(1, np.int32)
        cu.bindkernel(write_cubin(tmp_path / "k.cubin", source), "k", "pointer")(1, 1)(x)
        with pytest.raises(WorkerError, match=r"local:0 was lost: its GPU \d+ failed.*CUDA_ERROR"):
            x[0]
        assert list(kept) == [1, 2]


def test_a_remote_worker_serves_again_after_a_fault(start_worker, tmp_path):
    path = write_cubin(tmp_path / "k.cubin", 'extern "C" __global__ void k(int n) { __trap(); }')
    address = start_worker().address
    with outspan.connect(workers=address) as cu:
        cu.bindkernel(path, "k", "sint32")(1, 1)(0)
        with pytest.raises(WorkerError, match="GPU"):
            cu.sync()
    with outspan.connect(workers=address) as cu:
        x = cu.array([2], np.float32)
        cu.buildkernel(SCALE, "scale")(1, 1)(x, 3, 1)
        assert x[0] == 6
