"""Each row of the error table: the message names the cause, and the context stays usable."""

import os
import pickle
import resource
import signal

import numpy as np
import pytest
from kernels import SCALE, SHIFT, SPIN, blocks, eventually

import outspan
from outspan import ArgumentError, CapacityError, CompileError, KernelError, WorkerError


@pytest.fixture
def cu(cu):
    """Checks afterwards that the context still works, and that no failure went unseen."""
    yield cu
    x = cu.array([1, 2], np.float32)
    cu.buildkernel(SCALE, "scale")(1, 2)(x, 3, 2)
    assert list(x) == [3, 6]


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("__global__ void k(int *x) {\n\n  x[0] = nope; }", "k", r"\(3\).*nope"),
        (SCALE + SHIFT, "scael", "scael.*found: .*scale.*shift"),
        ("", "k", "found: none"),
        (SCALE, "", "found: scale"),
        ("__device__ int k;", "k", "does not name"),
        ('__global__ void k(int *x) {\n  asm volatile("teleport 1;"); }', "k", "Line 2.*teleport"),
        ("__global__ void k(float *x, cudaTextureObject_t t) {\n*x = tex1Dfetch<float>(t, 0); }", "k", "tex"),
    ],
)
def test_compile_errors(cu, source, name, message):
    with pytest.raises(CompileError, match=message):
        cu.buildkernel(source, name)


def test_unknown_compiler_option(cu):
    with pytest.raises(CompileError, match="--bogus"):
        cu.buildkernel(SCALE, "scale", options=["--bogus"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wokers": 2}, "no option 'wokers'.*device_memory.*workers"),
        ({"workers": 0}, "count"),
        ({"workers": -1}, "count"),
        ({"workers": True}, "count"),
        ({"workers": 10**6}, "count"),
        ({"workers": "host"}, "host:port"),
        ({"workers": "127.0.0.1:99999"}, "port"),
        ({"workers": "127.0.0.1:1, 127.0.0.1:1"}, "once"),
        ({"device": "tpu"}, "auto, cpu, cuda"),
        ({"device_memory": "lots"}, "512MiB"),
        ({"device_memory": 0}, "positive"),
        ({"host_memory": -5}, "positive"),
        ({"threads": 0}, "count"),
        ({"policy": "psychic"}, "auto"),
        ({"transport": "pigeon"}, "ucx"),
        ({"progress": "perhaps"}, "true"),
        ({"spill_dir": "/no/such/folder"}, "folder"),
        ({"device": "c\0pu"}, "NUL"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ArgumentError, match=message):
        outspan.connect(**options)


def test_cuda_without_a_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(ArgumentError, match="CUDA driver"):
        outspan.connect(device="cuda")


def test_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("OUTSPAN_DEVICE_MEMORY", "big")
    with pytest.raises(ArgumentError, match="OUTSPAN_DEVICE_MEMORY"):
        outspan.connect()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cu, k, x: k(1, 1)(x, x, 0), "takes 4 arguments, but got 3"),
        (lambda cu, k, x: k(1, 1)(x, x, 2**31, 1), r"\(int by\) cannot be 2147483648.*2147483647"),
        (lambda cu, k, x: k(1, 1)(x, x, -(2**63) - 1, 1), "range"),
        (lambda cu, k, x: k(1, 1)(x, x, 10**400, 1), "too large"),
        (lambda cu, k, x: k(1, 1)(x, x, 0.5, 1), "integer"),
        (lambda cu, k, x: k(1, 1)(x, x, float("nan"), 1), "integer"),
        (lambda cu, k, x: k(1, 1)(x, x, "0", 1), "str"),
        (lambda cu, k, x: k(1, 1)(x, x, x, 1), "Pass a number"),
        (lambda cu, k, x: k(1, 1)(x, 0, 0, 1), "Pass an array"),
        (lambda cu, k, x: k(1, 1)(x, np.zeros(4, np.int32), 0, 1), r"cu\.array"),
        (lambda cu, k, x: k(1, 1)(x, cu.zeros(4, np.int64), 0, 1), "int64"),
        (lambda cu, k, x: k(1, 1)(x, x.view(np.float32), 0, 1), "float32"),
        (lambda cu, k, x: k(1, 1)(x, x[::2], 0, 1), "contiguous"),
        (lambda cu, k, x: k(1, 1)(x, x.view(np.uint8)[1:], 0, 1), "misaligned"),
        (lambda cu, k, x: k(1, 1)(x, outspan.connect().zeros(4, np.int32), 0, 1), "another context"),
        (lambda cu, k, x: k(0, 1)(x, x, 0, 1), "grid"),
        (lambda cu, k, x: k(2**31, 1)(x, x, 0, 1), "grid"),
        (lambda cu, k, x: k((1, 65536), 1)(x, x, 0, 1), "65535"),
        (lambda cu, k, x: k(1.5, 1), "integer"),
        (lambda cu, k, x: k((1, 1, 1, 1), 1), "three"),
        (lambda cu, k, x: k(1, -1)(x, x, 0, 1), "block"),
        (lambda cu, k, x: k(1, (32, 33))(x, x, 0, 1), "1024"),
        (lambda cu, k, x: k(1, 1, 1 << 20)(x, x, 0, 1), "shared"),
        (lambda cu, k, x: cu.buildkernel(SCALE, "scale")(1, 1)(cu.zeros(1, np.float64), 1, 1), "float64"),
        (lambda cu, k, x: cu.buildkernel(SCALE, "scale")(1, 1)(x.view("f4"), 1e300, 1), "smaller"),
        (lambda cu, k, x: cu.buildkernel(SCALE, "scale")(1, 1)(x.view("f4"), 1, -1), "from 0"),
        (lambda cu, k, x: cu.buildkernel(SCALE, "scale", "pointer, float"), "signature"),
        (lambda cu, k, x: cu.buildkernel(None, "scale"), "string"),
        (lambda cu, k, x: cu.zeros(-1, np.int8), "negative"),
        (lambda cu, k, x: cu.zeros((2**40, 2**40), np.int8), "limit"),
        (lambda cu, k, x: cu.zeros(3, object), "cannot hold"),
        (lambda cu, k, x: cu.zeros(3, "nonsense"), "dtype"),
        (lambda cu, k, x: cu.DeviceArray("quad", 3), "double"),
        (lambda cu, k, x: cu.array([[1], [2, 3]]), "do not make an array"),
        (lambda cu, k, x: x.reshape(3), "product is 4"),
        (lambda cu, k, x: x[:3].view(np.float64), "multiple of 8"),
        (lambda cu, k, x: x[[0, 1]], "numpy"),
        (lambda cu, k, x: x[::0], "zero"),
        (lambda cu, k, x: x.__setitem__(slice(None), [1, 2]), "shape"),
        (lambda cu, k, x: x.fill(2**40), "range"),
        (lambda cu, k, x: x.save("/no/such/folder/x.npy"), "folder exists"),
        (lambda cu, k, x: x.save("."), "regular file"),
    ],
)
def test_bad_calls_do_nothing(cu, call, message):
    x = cu.array([1, 2, 3, 4], np.int32)
    with pytest.raises(ArgumentError, match=message):
        call(cu, cu.buildkernel(SHIFT, "shift"), x)
    assert (list(x), cu.stats()["launches"]) == ([1, 2, 3, 4], 0)


def test_freed_array(cu):
    x, scale = cu.zeros(4, np.float32), cu.buildkernel(SCALE, "scale")(1, 4)
    part = x[1:]
    scale(x, 2, 4)
    x.free()
    x.free()
    for use in [x.numpy, x.copy, lambda: part[0], lambda: x.fill(1), lambda: scale(part, 2, 3)]:
        with pytest.raises(ArgumentError, match="freed"):
            use()


def test_closed_context():
    with outspan.connect() as cu:
        x, scale = cu.zeros(4, np.float32), cu.buildkernel(SCALE, "scale")(1, 4)
    cu.close()
    for use in [cu.sync, cu.stats, x.numpy, lambda: cu.zeros(1, np.int8), lambda: scale(x, 2, 4)]:
        with pytest.raises(ArgumentError, match="closed"):
            use()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "regular file"),
        (os.mkfifo, "regular file"),
        (lambda path: path.touch(), r"not a \.npy"),
        (lambda path: (np.save(path, np.zeros(9)), os.truncate(path, 150)), "truncated"),
        (lambda path: (np.save(path, np.zeros(9)), os.truncate(path, 30)), "truncated"),
        (lambda path: path.write_bytes(b"\x93NUMPY\x01\x00\x02\x00{}"), "damaged"),
        (lambda path: path.write_bytes(pickle.dumps([1])), "pickle"),
        (lambda path: np.save(path, np.array([{}])), "cannot hold"),
    ],
)
def test_bad_files(cu, tmp_path, write, message):
    write(tmp_path / "x.npy")
    with pytest.raises(ArgumentError, match=rf"x\.npy.*{message}"):
        cu.load(tmp_path / "x.npy")


def test_file_that_changes_under_a_lazy_array(cu, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(9))
    x = cu.load(tmp_path / "x.npy")
    np.save(tmp_path / "x.npy", np.ones(9))
    for _ in range(2):
        with pytest.raises(ArgumentError, match="has changed"):
            x.numpy()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x[t + 1] = 1;", "wrote 4 bytes at offset 128 of 'x', which has 128 bytes, at line 3"),
        ("x[t] = x[t - 1];", "read 4 bytes at offset -4 of 'x'"),
        ("x[x[t] + 1000000007] = 1;", "offset 4000000028 of 'x'"),
        ("x[t + 2 * big] = 1;", "overflowed.*size_t"),
        ("atomicAdd(x + 32, 1);", "offset 128 of 'x'"),
        ("__shared__ int s[8]; s[t] = t; __syncthreads(); x[t] = s[t % 8];", "shared memory"),
        ("int v[4] = {}; v[t] = 1; x[t] = v[big % 4];", "local array"),
        ("x[t] = *(int *)(size_t)(x[t] + 64);", "pointer 0x40"),
        ("x[t] = 1; assert(t < 31);", "assertion `t < 31`, at line 3"),
        ("x[t] = 1; if (t == 9) __trap();", "trap"),
    ],
)
def test_kernel_errors(cu, body, message):
    source = f"__global__ void bad(int *x, int big) {{\nint t = threadIdx.x;\n{body} }}"
    x = cu.zeros(32, np.int32)
    cu.buildkernel(source, "bad")(1, 32)(x, 2**30)
    with pytest.raises(KernelError, match=f"Launch 1 failed: 'bad' .*{message}"):
        x.numpy()


def test_a_view_is_the_limit_of_its_argument(any_cu):
    x = any_cu.zeros(100, np.int32)
    any_cu.buildkernel(SHIFT, "shift")(1, 32)(x[:32], x[50:82], 1, 32)
    with pytest.raises(KernelError, match="offset 128 of 'in'"):
        any_cu.sync()
    assert not x[32:].numpy().any()


def test_a_failure_spoils_what_depends_on_it_and_nothing_else(any_cu):
    n = 100_000
    shift = any_cu.buildkernel(SHIFT, "shift")(blocks(n), 256)
    source, spoilt, derived, apart = (any_cu.array(np.arange(n, dtype=np.int32)) for _ in range(4))
    shift(spoilt, source, 1, n)
    shift(derived, spoilt, 0, n)
    shift(apart, source, 1, n - 1)
    assert (source[n - 1], apart[0]) == (n - 1, 1)
    for array in [derived, spoilt, spoilt, spoilt.copy()]:
        with pytest.raises(KernelError, match=f"Launch 1 .*offset {4 * n} of 'in'"):
            array[0]
    any_cu.sync()

    spoilt[:10] = 7
    assert spoilt[9] == 7
    with pytest.raises(KernelError):
        spoilt[10]
    spoilt.fill(5)
    shift(derived, spoilt, 0, n)
    assert set(derived.numpy()) == {5}


@pytest.mark.parametrize("ending", ["sync", "close"])
def test_an_unseen_failure_is_raised_once(ending):
    with outspan.connect() as cu:
        cu.buildkernel(SCALE, "scale")(1, 8)(cu.zeros(4, np.float32), 2, 8)
        assert cu.stats()["launches"] == 1
        with pytest.raises(KernelError, match="'scale'"):
            getattr(cu, ending)()


def test_cap_below_one_block():
    with (
        outspan.connect(device_memory=100) as cu,
        pytest.raises(CapacityError, match=r"needs 1 KiB.*100 bytes"),
    ):
        cu.buildkernel(SCALE, "scale")(4, 256)(cu.zeros(1024, np.float32), 2, 1024)


def test_more_than_the_machine_has(cu):
    x = cu.zeros(1 << 40, np.float32)
    with pytest.raises(CapacityError, match="host_memory"):
        cu.buildkernel(SCALE, "scale")(1 << 30, 1024)(x, 2, len(x))


def test_full_disk_keeps_the_old_file(cu, tmp_path):
    path, x = tmp_path / "x.npy", cu.zeros(1 << 20, np.int8)
    path.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, limits[1]))
    try:
        with pytest.raises(CapacityError, match="disk space"):
            x.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_lost_lone_worker_without_recovery():
    with outspan.connect(recovery="off") as cu:
        kept, flag = cu.array([1, 2]), cu.zeros(2, np.int32)
        pid, spin = cu.stats()["workers"][0]["pid"], cu.buildkernel(SPIN, "spin")(1, 1)
        spin(flag)
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(WorkerError, match=r"local:0 was lost.*signal 9"):
            flag[0]
        flag.fill(1)
        spin(flag)
        assert (list(kept), list(flag)) == ([1, 2], [1, 1])


def test_lost_worker_takes_only_what_it_alone_held():
    n = 100_000
    with outspan.connect(workers=2, device_memory="64KiB", recovery="off") as cu:
        shift = cu.buildkernel(SHIFT, "shift")(blocks(n), 256)
        source, out = cu.array(np.arange(n, dtype=np.int32)), cu.zeros(n, np.int32)
        shift(out, source, 0, n)
        os.kill(cu.stats()["workers"][1]["pid"], signal.SIGKILL)
        assert eventually(lambda: not cu.stats()["workers"][1]["alive"])
        assert out[5] == 5
        with pytest.raises(WorkerError, match="local:1"):
            out[n - 1]
        shift(out, source, 0, n)
        np.testing.assert_array_equal(out, np.arange(n))
