"""The disk cache saves compiling, and never gives a stale answer."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from kernels import ON_GPU

import outspan
from outspan import ArgumentError, CompileError

KERNEL = "\n__global__ void k(int *x) { x[threadIdx.x] = VALUE; }"
SCRIPT = """
import numpy as np, outspan
with outspan.connect() as cu:
    try:
        cu.buildkernel("nonsense", "k")
    except outspan.CompileError as error:
        assert "kernel.cu(1): error" in str(error)
    # The atomic and the directed rounding call the runtime, wherever this process has it.
    source = "__global__ void k(float *x) { atomicAdd(x + threadIdx.x % 2, __fdiv_rd(x[2], 3)); }"
    x = cu.array(np.float32([0, 1, 6]))
    cu.buildkernel(source, "k")(1, 32)(x)
    assert list(x) == [32, 33, 6]
print("libnvrtc" in open("/proc/self/maps").read())
"""

on_cpu = pytest.mark.skipif(ON_GPU, reason="it concerns the CPU device")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTSPAN_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "cache"


def entries(folder):
    """An entry that is written again is another file."""
    return {path: path.stat().st_ino for path in folder.glob("*.entry")}


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def value(cu, preamble, threads=1, **settings):
    x = cu.zeros(threads, np.int32)
    cu.buildkernel(preamble + KERNEL, "k", **settings)(1, threads)(x)
    assert len(set(x)) == 1
    return x[0]


def run_script():
    """Whether it loaded NVRTC."""
    return subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "True\n"


def doctor():
    return subprocess.run(["outspan", "doctor"], capture_output=True, text=True, check=False).stdout


@on_cpu
def test_second_process_compiles_nothing_until_the_entries_are_damaged(cache):
    assert run_script()
    kept = entries(cache)
    assert any(b"\x7fELF" in path.read_bytes() for path in kept)
    assert not run_script()
    assert entries(cache) == kept
    for path in kept:
        os.truncate(path, path.stat().st_size - 1)
    assert run_script()
    assert not entries(cache).items() & kept.items()


def test_options_headers_and_block_sizes_are_told_apart(cu):
    for number in [1, 2, 1]:
        assert value(cu, "", 32 * number, options=[f"-DVALUE={number}"]) == number
        assert value(cu, '#include "v.h"', headers={"v.h": f"#define VALUE {number}"}) == number
    assert value(cu, "", 48, options=["-DVALUE=1"]) == 1


@pytest.mark.parametrize(
    ("preamble", "settings", "is_kept"),
    [
        ('#include "lib/v.h"', {}, True),
        ("#include <v.h>", {"options": ["-Ilib"]}, True),
        ("", {"options": ["--include-path=lib", "--pre-include=v.h"]}, True),
        ('#include "other/up.h"', {}, True),
        ('#include "link/../v.h"', {}, True),
        ('#include "lib/given.h"', {"headers": {"lib/given.h": '#include "v.h"'}}, True),
        ('%: /* */ inc\\\nlude /*\n*/ "lib/v.h"', {}, True),
        ("#define NAME OTHER\n#include NAME", {"options": ['-DOTHER="lib/v.h"']}, True),
        ("#define DIR lib\n#define NAME <DIR/v.h>\n#include NAME", {"options": ["-I."]}, False),
        ("#define TEXT(x) #x\n#include TEXT(lib/v.h)", {}, False),
    ],
)
def test_edit_of_an_included_file_is_seen(cu, cache, preamble, settings, is_kept):
    write("other/up.h", '#include "../lib/v.h"')
    Path("lib/deep").mkdir(parents=True)
    Path("link").symlink_to("lib/deep")
    for number in [1, 2]:
        write("lib/v.h", f"#define VALUE {number}")
        os.utime("lib/v.h", (0, 0))
        assert value(cu, preamble, **settings) == number
    assert any(b".entry" in path.read_bytes() for path in entries(cache)) == is_kept  # as PTX has
    kept = entries(cache)
    assert value(cu, preamble, **settings) == 2
    assert entries(cache) == kept


def test_file_that_appears_is_seen(cu, monkeypatch):
    preamble, options = '#include "sub/v.h"', ["-Ifirst", "-Isecond"]
    for _ in range(2):
        with pytest.raises(CompileError, match=r"sub/v\.h"):
            value(cu, preamble, options=options)
    for number, folder in enumerate(["second", "first", ".", "elsewhere"]):
        write(f"{folder}/sub/v.h", f"#define VALUE {number}")
        if folder == "elsewhere":
            monkeypatch.chdir(folder)
        assert value(cu, preamble, options=options) == number


@pytest.mark.parametrize("test", ['__has_include("v.h")', 'HAS("v.h")'])
def test_file_that_is_only_tested_for_is_seen(cu, test):
    macro = "#define HAS(x) __has_include(x)\n" * test.startswith("HAS")
    preamble = f"{macro}#if {test}\n#define VALUE 1\n#else\n#define VALUE 0\n#endif"
    assert value(cu, preamble) == 0
    write("v.h", "")
    assert value(cu, preamble) == 1


def test_header_of_the_toolkit_is_kept_until_it_is_hidden(cu, cache):
    preamble = "#include <vector_types.h>\n#ifndef VALUE\n#define VALUE 1\n#endif"
    assert value(cu, preamble, options=["-Imine"]) == 1
    assert any(b"stamp" in path.read_bytes() for path in entries(cache))
    write("mine/vector_types.h", "#define VALUE 2")
    assert value(cu, preamble, options=["-Imine"]) == 2


def test_what_depends_on_the_time_or_on_hidden_flags_is_not_kept(cu, cache, monkeypatch):
    write("v.h", "#define VALUE __DATE__[0]")
    cu.buildkernel('#include "v.h"' + KERNEL, "k")
    cu.buildkernel(KERNEL, "k", options=["-DVALUE=__TIME__[7]"])
    monkeypatch.setenv("NVRTC_APPEND_FLAGS", "-w")
    cu.buildkernel(KERNEL, "k", options=["-DVALUE=1"])
    assert not entries(cache)


@pytest.mark.parametrize(
    ("settings", "folder"),
    [
        ({"XDG_CACHE_HOME": "{}/xdg"}, "xdg/outspan/kernels"),
        ({"XDG_CACHE_HOME": "relative"}, ".cache/outspan/kernels"),
        ({"OUTSPAN_CACHE_SIZE": "0"}, None),
        ({"HOME": "{}/missing"}, None),
        ({"HOME": ""}, None),
        ({"OUTSPAN_CACHE_DIR": "{}/file/cache"}, None),
        ({"OUTSPAN_CACHE_DIR": "{}/public"}, None),
    ],
)
def test_where_it_is_and_that_kernels_run_without_it(tmp_path, monkeypatch, settings, folder):
    (tmp_path / "file").touch()
    (tmp_path / "public").mkdir()
    (tmp_path / "public").chmod(0o777)
    for name, text in {"HOME": "{}", "XDG_CACHE_HOME": "", "OUTSPAN_CACHE_DIR": "", **settings}.items():
        monkeypatch.setenv(name, text.format(tmp_path))
    with outspan.connect() as cu:
        assert value(cu, "#define VALUE 7") == 7
    assert {path.parent for path in tmp_path.rglob("*.entry")} == ({tmp_path / folder} if folder else set())


def test_size_that_is_none_is_refused(cu, monkeypatch):
    monkeypatch.setenv("OUTSPAN_CACHE_SIZE", "plenty")
    with pytest.raises(ArgumentError, match="OUTSPAN_CACHE_SIZE cannot be 'plenty'"):
        value(cu, "#define VALUE 7")


def test_doctor_shows_it(cache, monkeypatch):
    monkeypatch.setenv("OUTSPAN_CACHE_SIZE", "3M")
    assert re.search(rf"Disk cache +0 bytes of 3 MiB in 0 entries \({re.escape(str(cache))}\)", doctor())
    cache.chmod(0o770)
    assert re.search(r"Disk cache +off, as another user can write", doctor())


@on_cpu
def test_each_processor_gets_its_own_code(cache, monkeypatch):
    objects = []
    for name in ["x86-64", "x86-64-v2"]:
        monkeypatch.setenv("OUTSPAN_CPU", name)
        with outspan.connect() as cu:
            assert value(cu, "#define VALUE 7", 64) == 7
            assert f"({name}," in cu.stats()["workers"][0]["devices"][0]["name"]
        objects.append(sum(b"\x7fELF" in path.read_bytes() for path in entries(cache)))
    assert objects == [1, 2]


@on_cpu
@pytest.mark.parametrize(
    ("name", "message"), [("z80", "not know"), ("i386", "64-bit"), ("bdver4", "lacks.*xop")]
)
def test_processor_that_cannot_be_used(monkeypatch, name, message):
    if name == "bdver4" and " xop " in Path("/proc/cpuinfo").read_text():
        pytest.skip("this is such a processor")
    monkeypatch.setenv("OUTSPAN_CPU", name)
    with pytest.raises(ArgumentError, match=f"OUTSPAN_CPU is '{name}'.*{message}"):
        outspan.connect()
