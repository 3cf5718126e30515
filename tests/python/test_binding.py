"""`bindkernel` with PTX, which runs on any device and splits like source."""

import sys

import numpy as np
import pytest
from kernels import SCALE, blocks
from toolkit import write_ptx

import outspan
from outspan import ArgumentError, CompileError, KernelError

N = 100_000
PLAIN = 'extern "C" ' + SCALE


@pytest.mark.parametrize(
    ("source", "name", "signature"),
    [
        (SCALE, "scale", None),
        (SCALE, "_Z5scalePffm", "pointer, float, uint64"),
        (PLAIN, "scale", None),
        (PLAIN, "scale", "x: inout pointer float, a: float, n: uint64"),
        (
            "namespace ns { template <class T, int N>"
            + SCALE.replace("float", "T")
            + "template __global__ void scale<float, 4>(float *, float, size_t); }",
            "ns::scale<float,4>",
            None,
        ),
    ],
)
def test_ptx_splits(tmp_path, source, name, signature):
    with outspan.connect(device_memory="64KiB") as cu:
        x = cu.array(np.arange(N, dtype=np.float32))
        cu.bindkernel(write_ptx(tmp_path / "k.ptx", source), name, signature)(blocks(N), 256)(x, 2, N)
        np.testing.assert_array_equal(x, 2 * np.arange(N))
        assert cu.stats()["pieces"] > 6


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text + b"\0",
        lambda text: b"// caf\xe9\n" + text,
    ],
    ids=["windows", "from-nvrtc", "latin-1"],
)
def test_ptx_as_people_save_it(cu, tmp_path, saved):
    path = tmp_path / "k.bin"
    path.write_bytes(saved(write_ptx(path, SCALE).read_bytes()))
    x = cu.array([2], np.float32)
    cu.bindkernel(path, "scale")(1, 1)(x, 3, 1)
    assert x[0] == 6


def test_integers_of_unknown_signedness(cu, tmp_path):
    source = 'extern "C" __global__ void k(long *out, int a, unsigned b) { out[0] = a; out[1] = b; }'
    launcher, out = cu.bindkernel(write_ptx(tmp_path / "k.ptx", source), "k")(1, 1), cu.zeros(2, np.int64)
    launcher(out, -5, 2**32 - 1)
    assert list(out) == [-5, 2**32 - 1]
    with pytest.raises(ArgumentError, match="4294967295"):
        launcher(out, 2**32, 0)


def test_ptx_is_guarded_and_its_faults_have_lines(cu, tmp_path):
    scale = cu.bindkernel(write_ptx(tmp_path / "k.ptx", SCALE, "-lineinfo"), "scale")
    scale(1, 5)(cu.zeros(4, np.float32), 2, 5)
    with pytest.raises(KernelError, match="offset 16 of argument 1, which has 16 bytes, at line 4"):
        cu.sync()


@pytest.mark.parametrize(
    ("source", "name", "signature", "error", "message"),
    [
        (
            SCALE,
            "scael",
            None,
            CompileError,
            r"found: scale\(float\*, float, unsigned long\) as _Z5scalePffm",
        ),
        (SCALE + SCALE.replace("float", "double"), "scale", None, CompileError, "does not name one"),
        (SCALE, "scale", "pointer, float", ArgumentError, "lists 2"),
        (PLAIN, "scale", "pointer, float", ArgumentError, "lists 2"),
        (PLAIN, "scale", "pointer, float, sint32", ArgumentError, "takes 8 bytes"),
        (PLAIN, "scale", "pointer, sint32, uint64", ArgumentError, "takes a real number"),
        (PLAIN, "scale", "pointer, const, uint64", ArgumentError, "not a type"),
    ],
)
def test_wrong_names_and_signatures(cu, tmp_path, source, name, signature, error, message):
    with pytest.raises(error, match=message):
        cu.bindkernel(write_ptx(tmp_path / "k.ptx", source), name, signature)


@pytest.mark.parametrize(
    ("write", "error", "message"),
    [
        (lambda path: None, ArgumentError, "No such file"),
        (lambda path: path.touch(), ArgumentError, "not PTX"),
        (lambda path: path.write_text(SCALE), ArgumentError, "buildkernel"),
        (lambda path: path.symlink_to(sys.executable), ArgumentError, "for a CPU"),
        (
            lambda path: path.write_bytes(b"\x50\xed\x55\xba\x01\x00\x10\x00" + b"\xff" * 8),
            ArgumentError,
            "truncated",
        ),
        (lambda path: path.write_text(write_ptx(path, SCALE).read_text()[:-40]), CompileError, "PTX"),
    ],
)
def test_bad_files(cu, tmp_path, write, error, message):
    write(tmp_path / "k.ptx")
    with pytest.raises(error, match=message):
        cu.bindkernel(tmp_path / "k.ptx", "scale")
