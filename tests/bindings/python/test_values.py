"""Python's own values, and what `outspan python` does around a program."""

import subprocess

import pytest
from programs import run, start


def test_numpy_arrays_scalars_and_addresses():
    run("""
        a, source = cu.DeviceArray("float", 2, 3), np.arange(6, dtype=np.float32)
        a.copyFrom(source.ctypes.data, 5)
        source[:] = -1
        assert [list(row) for row in a] == [[0, 1, 2], [3, 4, 0]]
        a.copyTo(source.ctypes.data)
        assert source.tolist() == [0, 1, 2, 3, 4, 0]
        grid = np.arange(6).reshape(2, 3)
        odd = np.asfortranarray(grid), grid.astype(">i2"), grid.astype("f2")
        for given in (grid, *odd, grid.tolist(), range(6)):
            for order in "CF":
                b = cu.DeviceArray("int", np.int64(2), 3, order).copyFrom(given)
                assert np.array(b).tolist() == grid.tolist()
        wide, gaps, plain = np.zeros(6), np.zeros(12, np.int8), [None] * 7
        for target in (wide, gaps[::2], plain):
            b.copyTo(target)
        assert wide.tolist() == gaps[::2].tolist() == plain[:6] == list(range(6))
        short = [9]
        with pytest.raises(IndexError):
            b.copyTo(short)
        assert short == [9]
        with pytest.raises(outspan.ArgumentError, match="not read-only"):
            b.copyTo(bytes(6))
        b[np.int32(0)][-1], a[0][0] = np.float32(7), np.uint8(200)
        assert (b[0][2], a[0][0]) == (7, 200) and type(b[0][2]) is int
        with pytest.raises(outspan.ArgumentError, match="cannot be true"):
            b[0][0] = np.True_
    """)


def test_slices_and_extremes():
    run("""
        a = cu.DeviceArray("long", 5)
        a[::2] = [2**63 - 1, 2**53 + 1, -2**63]
        assert a[::-2] == [-2**63, 2**53 + 1, 2**63 - 1] and a[7:] == [] and 0 in a
        assert list(reversed(a))[0] == -2**63
        for wrong in (2**63, 2**70, 1e17, float("nan"), None, [1], object()):
            with pytest.raises(outspan.ArgumentError):
                a[1] = wrong
        for index in (5, -6, 2**70):
            with pytest.raises(IndexError):
                a[index]
        with pytest.raises(outspan.ArgumentError, match="as many values"):
            a[:2] = [1]
        f = cu.DeviceArray.map("float", [2**70, 1e300, 2**60 + 2**36 + 1])
        assert f[:] == [2**70, float("inf"), 2**60 + 2**37]
        loop = []
        loop += [loop, loop]
        with pytest.raises(outspan.ArgumentError, match="holds itself"):
            a.copyFrom(loop)
    """)


def test_objects_behave_as_pythons_own():
    run(
        """
        options = cu.getoptions()
        assert options["grcuda.ExecutionPolicy"] == "sync" and dict(options)["grcuda.InputPrefetch"] == "true"
        assert "grcuda.NumberOfGPUs" in options and options.get("other") is None
        assert cu.CU.CU.cudaGetDeviceCount() == len(cu.getdevices()) == 1
        assert not hasattr(cu, "nothing") and "buildkernel" in dir(cu) and not callable(cu)
        with pytest.raises(outspan.ArgumentError, match="no member 'nothing'"):
            cu.nothing
        assert repr(cu.DeviceArray("int", 2, 3)[1]) == "DeviceArray(int[3])"
        with pytest.raises(outspan.KernelError):
            kernel("x[i] = 1;", "int* x")(1, 9)(cu.DeviceArray("int", 2))
        assert ".entry" in kernel("", "").ptx
        """,
        "--grcuda.ExecutionPolicy=async",
        "--grcuda.ExecutionPolicy=SYNC",
        "--grcuda.InputPrefetch",
        "--log.grcuda.level=FINE",
        "--experimental-options",
        language="grcuda",
    )


def test_dropped_arrays_are_freed_but_a_row_keeps_its_own():
    run(
        """
        fill = kernel("x[i] = 1;", "float* x", "pointer")(4096, 256)
        for _ in range(20):
            a = cu.DeviceArray("float", 1024, 1024)
            fill(a)
            row = a[1023]
            del a
            assert row[1023] == 1
        """,
        "--outspan.host_memory=10MiB",
    )


def test_another_type_of_array_passes_with_a_warning():
    outcome = start("""
        a = cu.DeviceArray("int", 1)
        kernel("x[i] = 1;", "float* x", "pointer")(1, 1)(a)
        report(a[0])
    """)
    assert outcome.stdout == f"{0x3F800000}\n"
    assert "argument 1 of 'k' is an array of int, but the kernel takes float*" in outcome.stderr


def test_scalars_reach_the_kernel_in_its_own_types():
    run("""
        a = cu.DeviceArray("double", 4)
        body = "x[0] = u; x[1] = n; x[2] = d; x[3] = __cplusplus;"
        k = kernel(body, "double* x, unsigned u, size_t n, double d", "pointer, sint32, sint32, float")
        k(1, 1)(a, -1, 5, 0.1)
        assert a[:] == [2**32 - 1, 5, float(np.float32(0.1)), 201402]
        later = "template <auto N> __global__ void k(double* x) { *x = N; }"
        cu.buildkernel(later, "k<3>(pointer)")(1, 1)(a)
        assert a[0] == 3
    """)


def test_memory_behind_a_pointer_follows_the_launches():
    run(
        """
        import ctypes
        a = cu.DeviceArray("int", 4)
        memory = (ctypes.c_int * 4).from_address(a.pointer)
        double = kernel("x[i] *= 2;", "int* x")(1, 4)
        memory[:] = [1, 2, 3, 4]
        double(a)
        cu.cudaDeviceSynchronize()
        assert memory[:] == [2, 4, 6, 8]
        memory[0] = 5
        double(a)
        assert a[3] == 16 and memory[:] == [10, 8, 12, 16]
        """,
        "--outspan.workers=2",
    )


def test_javascript_errors_and_interrupts():
    run("""
        import signal
        def js(text): return polyglot.eval(language="js", string=text)
        a = cu.DeviceArray("long", 3)
        fill = js("(a, list) => { a.fill(2); a[0] = 2n ** 60n; return [[...a], list[1].length] }")
        assert fill(a, [0, np.zeros(4)]) == [[2**60, 2, 2], 4]
        assert js("f => f(2)")(js("x => x + 1")) == 3
        assert js("cu => cu.DeviceArray('int', 4).copyTo([])")(cu) == [0] * 4
        for text, kind, message in [
            ("a => a[3]", IndexError, "Index 3"), ("a => a[-1] = 0", IndexError, "Index -1"),
            ("a => a[0] = 0.5", outspan.ArgumentError, "cannot be 0.5"),
            ("a => a[0.5] = 0", outspan.ArgumentError, "integer as the index"),
            ("(a, list) => list[0] = 1", outspan.ArgumentError, "no elements to assign"),
            ("a => b", outspan.ArgumentError, "ReferenceError"),
            ("a => {", outspan.ArgumentError, "SyntaxError"),
            ("(function f() { f() })", outspan.ArgumentError, "stack overflow"),
        ]:
            with pytest.raises(kind, match=message):
                js(text)(a, [0])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            js("() => { for (;;) try { for (;;); } catch {} }")()
        assert js("1 + 1") == 2
    """)


def test_a_fork_cannot_touch_the_parents_elements():
    run("""
        import os
        a = cu.DeviceArray("int", 1)
        a[0] = 1
        if (child := os.fork()) == 0:
            with pytest.raises(outspan.ArgumentError, match="fork"):
                a[0] = 2
            raise SystemExit
        assert os.waitpid(child, 0)[1] == 0 and a[0] == 1
    """)


def test_a_failure_that_nobody_saw_fails_the_program():
    outcome = start('kernel("x[i] = 1;", "int* x")(1, 9)(cu.DeviceArray("int", 2)); print("done")')
    assert (outcome.returncode, outcome.stdout) == (1, "done\n")
    assert "KernelError: Launch 1 failed" in outcome.stderr


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--controller.WorkerSelectionPolicy=best", "one of: auto, round-robin, k-steps"),
        ("--controller.Workers=2", "The options are: controller.DependencyPolicy"),
        ("--controller.WorkersNetInfo=2", "'host:port, host:port'"),
        ("--controller.VectorStep=[1, 0]", "positive counts"),
        ("--grcuda.DataThreshold=2", "from 0 to 1"),
        ("--grcuda.NumberOfGPUs=many", "a count"),
        ("--grcuda.ExportDAG=/no/such/folder/graph", "a folder that exists"),
        ("--outspan.device_memory=lots", "a positive size"),
    ],
)
def test_a_wrong_option_stops_before_the_script(flag, message):
    outcome = start("print('ran')", flag)
    assert (outcome.returncode, outcome.stdout) == (2, "")
    assert message in outcome.stderr


def test_a_script_keeps_its_arguments_and_its_status(tmp_path):
    (tmp_path / "a.py").write_text("import sys\nprint(sys.argv[1:])\nsys.exit(7)")
    command = ["outspan", "python", "--jvm", "-u", tmp_path / "a.py", "--jvm", "--help"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (outcome.returncode, outcome.stdout) == (7, "['--jvm', '--help']\n")
