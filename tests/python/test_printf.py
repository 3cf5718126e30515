"""What kernels print."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest

import outspan
from outspan import CapacityError, KernelError


@pytest.fixture(scope="module")
def cu():
    with outspan.connect() as context:
        yield context


def printed(cu, capfd):
    cu.sync()
    return capfd.readouterr().out


def by_c_library(text, *values):
    buffer = ctypes.create_string_buffer(1000)
    ctypes.CDLL(None).snprintf(buffer, ctypes.c_size_t(1000), text.encode(), *values)
    return buffer.value.decode()


def test_formats_agree_with_the_c_library(cu, capfd):
    real, wide = ctypes.c_double, ctypes.c_longlong
    cases = [
        ("%d %i %u %x %#X %#o %c|%-3c|%%", "n, n, n, n, 255, 8, 'a', 'b'", [-5, -5, -5, -5, 255, 8, 97, 98]),
        ("%5d|%-5d|%05d|%+d|% d|%.3d", "n, n, n, 5, 5, n", [-5, -5, -5, 5, 5, -5]),
        (
            "%hd %hhu %ld %d %llx %zu",
            "70000, n, big, n, big, sizeof n",
            [70000, -5, wide(-(2**40)), -5, wide(-(2**40)), wide(4)],
        ),
        (
            "%f %.2e %G %a %10.3lf|%-8g|",
            "x, x, x * 1e20, x, x, 1 / (x - x)",
            [real(v) for v in (1.5, 1.5, 1.5e20, 1.5, 1.5, np.inf)],
        ),
        ("%*d|%*d|%.*f|%.*f|", "4, 1, n, 2, 2, x, n, x", [4, 1, -5, 2, 2, real(1.5), -5, real(1.5)]),
        (
            "%s|%6s|%-6s|%.2s|%s",
            '"a", "bc", "de", "fgh", n < 0 ? "yes" : "no"',
            [b"a", b"bc", b"de", b"fgh", b"yes"],
        ),
        ("%p %p", "(void *)big, (void *)0", [wide(-(2**40)), wide(0)]),
    ]
    calls = "".join(f'*counts++ = printf("{text}\\n", {passed});\n' for text, passed, _ in cases)
    source = f'__global__ void k(int *counts, int n, long big, float x) {{ {calls} *counts = printf("é"); }}'
    counts = cu.array([9] * (len(cases) + 1), np.int32)
    cu.buildkernel(source, "k")(1, 1)(counts, -5, -(2**40), 1.5)
    assert list(counts) == [len(values) for _, _, values in cases] + [0]
    # The read has waited for the text too.
    assert capfd.readouterr().out.split("\n") == [
        by_c_library(text, *values) for text, _, values in cases
    ] + ["é"]


def test_strings_and_formats_may_lie_anywhere(cu, capfd):
    module = cu.buildmodule("""__device__ const char *words[] = {"zero", "one"};
        __constant__ char title[8] = "old";
        __device__ __noinline__ void say(const char *format, int n) { printf(format, n); }
        __global__ void k(const char *text, int n) {
          __shared__ char common[4];
          int t = threadIdx.x;
          char own[4] = {'t', '?', '!', 0};
          own[n] = '0' + t;
          common[t] = 'a' + t; common[2] = 0;
          __syncthreads();
          printf("%s %s %s %s %s %.3s\\n", own, common, words[t], title, text + 7 + t, text + 7);
          __syncthreads();
          if (t == 0) printf(text, own, 42), say(n > 0 ? "%d up\\n" : "%x down\\n", 17);
        }""")
    module.variable("title", np.uint8)[:3] = list(b"new")
    module.kernel("k")(1, 2)(cu.array(list(b"%s=%d\n\0endless"), np.uint8), 1)
    lines = printed(cu, capfd).splitlines()
    assert sorted(lines[:2]) == ["t0! ab zero new endless end", "t1! ab one new ndless end"]
    assert lines[2:] == ["t0!=42", "17 up"]


def test_bad_formats_and_pointers_do_no_harm(cu, capfd):
    source = f"""__global__ void k(int *out, const char *null, size_t bad) {{
        out[0] = printf(null, 1); out[1] = printf((const char *)bad, 1);
        printf("%s %s %n %y %5.5.5d %d %", null, (const char *)bad, 1, 2);
        out[2] = printf("|{"%d" * 34}|", {", ".join("7" * 34)});
        printf("%999999999999d|", 1); }}"""
    out = cu.zeros(3, np.int32)
    cu.buildkernel(source, "k")(1, 1)(out, None, 2**45 - 9)
    assert list(out) == [-1, -2, 32]
    assert printed(cu, capfd) == f"(null) (bad pointer) %n %y %5.5.5d 2 %|{'7' * 32}%d%d|{1:4096}|"


def test_a_split_launch_prints_each_line_once(any_cu, capfd):
    source = """__global__ void k(int *x, int n, int round) {
        int t = blockIdx.x * blockDim.x + threadIdx.x, i = t;
        int count = printf("%d before %d\\n", round, t);
        for (; i < n; i += blockDim.x * gridDim.x) {
          if (x[i] % 1000 == 0) printf("%d at %d %s\\n", round, i, x[i] % 2000 == 0 ? "even" : "odd");
          x[i] += count;
        }
        printf("%d after %d %d\\n", round, t, i); }"""
    launch = any_cu.buildkernel(source, "k")(3, 40)
    sizes = [50_021, 70, 40_000]
    arrays = [any_cu.array(np.arange(n, dtype=np.int32)) for n in sizes]
    explanation = launch.explain(arrays[0], sizes[0], 0)
    assert explanation.reason == ""
    assert (explanation.pieces > 1) == ("device_memory 64" in explanation.table)
    for turn, x in enumerate(arrays):
        launch(x, len(x), turn)
    np.testing.assert_array_equal(arrays[-1], np.arange(sizes[-1]) + 2)
    lines = capfd.readouterr().out.splitlines()
    assert [line[0] for line in lines] == sorted(line[0] for line in lines)
    for turn, n in enumerate(sizes):
        own = [line[2:] for line in lines if line[0] == str(turn)]
        expected = [
            [f"before {t}"]
            + [f"at {i} {'odd' if i % 2000 else 'even'}" for i in range(t, n, 120) if i % 1000 == 0]
            + [f"after {t} {t + 120 * len(range(t, n, 120))}"]
            for t in range(120)
        ]
        assert len(own) == sum(map(len, expected))
        for thread in expected:
            assert [line for line in own if line in thread] == thread


def test_a_string_in_an_array_needs_all_of_that_array(capfd):
    source = """__global__ void k(int *x, const char *text) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (++x[i] == 1 && i % 30000 == 0) printf("%s;", text + i / 30000); }"""
    with outspan.connect(device_memory="64KiB") as cu:
        launch, x = cu.buildkernel(source, "k")(256, 256), cu.zeros(2**16, np.int32)
        launch(x, cu.array(list(b"abc\0"), np.uint8))
        assert printed(cu, capfd) == "abc;bc;c;"
        with pytest.raises(CapacityError, match="line 3 may print a string from anywhere in 'text'"):
            launch(x, cu.zeros(2**17, np.uint8))


def test_text_comes_before_a_failure(cu, capfd):
    source = """__global__ void k(int *x, int at) {
        printf("at %d\\n", at);
        assert(at >= 0 && "no index is negative");
        x[at] = 1; }"""
    launch = cu.buildkernel(source, "k")(1, 1)
    for at, message in [(-1, 'assertion `at >= 0 && "no index is negative"`, at line 3'), (4, "offset 16")]:
        launch(cu.zeros(4, np.int32), at)
        with pytest.raises(KernelError, match=message):
            cu.sync()
        assert capfd.readouterr().out == f"at {at}\n"


@pytest.mark.parametrize("call", ['printf("%999d\\n", 1)', 'printf("%.999s\\n", text)'])
def test_a_flood_is_cut_between_calls_with_a_notice(cu, capfd, call):
    kernel = cu.buildkernel(f"__global__ void k(const char *text) {{ {call}; }}", "k")
    text = cu.array(list(b" " * 998 + b"1"), np.uint8)
    kernel(90, 100)(text)
    cu.sync()
    out, err = capfd.readouterr()
    lines = out.splitlines()
    assert 8000 < len(lines) <= 8 * 2**20 // 1000
    assert set(lines) == {f"{1:999}"}
    assert err.count("was dropped") == 1
    for _ in range(9):
        kernel(1, 1)(text)
    cu.sync()
    assert capfd.readouterr() == (f"{1:999}\n" * 9, "")


@pytest.mark.parametrize("ending", ["", "import ctypes; ctypes.CDLL(None).exit(0)"], ids=["return", "exit"])
def test_a_remote_workers_text_arrives_although_the_program_just_ends(start_worker, ending):
    script = f"""import outspan
cu = outspan.connect(workers="{start_worker().address}")
cu.buildkernel('__global__ void k() {{ printf("block %d;", blockIdx.x); }}', "k")(2, 1)()
{ending}"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert sorted(result.stdout.split(";")) == ["", "block 0", "block 1"]
