"""Host functions and compiled kernels, against what real compilers make."""

import subprocess

import pytest
from programs import run

LIBRARY = """
#include <cstring>
extern "C" double total(const float* x, int n) { double sum = 0; while (n--) sum += x[n]; return sum; }
extern "C" const char* tail(const char* text, unsigned char skip) { return skip ? text + skip : nullptr; }
namespace maths::fast {
void scale(float* out, const float* in, const float* by, float* last, short n) {
  for (int i = 0; i < n; ++i) *last = out[i] = in[i] * *by;
}
unsigned long flip(unsigned long bits) { return ~bits; }
signed char mixed(bool a, char16_t b, long long c, float d, double e, wchar_t f, unsigned g, long h, char i) {
  return a + b + c + d + e + f + g + h + i;
}
}
bool ready() { return true; }
"""
HOST_FUNCTIONS = """// Both kinds of block.\r
chostfuncs { total(x: in pointer float, n: sint32): double }\r
hostfuncs maths::fast {\r
  scale(out: out pointer float, in: in pointer float, by: in pointer float,\r
        last: inout pointer float, n: sint16): void\r
  /* 64 bits */ flip(bits: uint64): uint64\r
}\r
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    subprocess.run(
        ["c++", "-std=c++17", "-shared", "-fPIC", "-xc++", "-", "-o", folder / "libown.so"],
        input=LIBRARY,
        text=True,
        check=True,
    )
    (folder / "own.nidl").write_bytes(HOST_FUNCTIONS.encode("utf-8-sig"))
    return folder


def test_host_functions_see_and_change_arrays_between_launches(folder):
    program = """
        x, y, by, last = (cu.DeviceArray.map("float", v) for v in ([1, 2, 3], [0] * 3, [10], [0]))
        add = kernel("x[i] += 1;", "float* x")(1, 3)
        own = cu.bindall("my::own", "libown.so", "own.nidl")
        add(x)
        assert own.scale(y, x, by, last, 3) is None
        add(y)
        assert polyglot.eval(language="controller", string="my::own::total")(y, 3) == 93 and last[0] == 40
        assert cu.my.own.flip(0) == 2**64 - 1 and own.flip(-1) == 0
        assert cu.bind("libown.so", "total", "(pointer, sint32): double")(x, 2) == 5
        tail = cu.bind("libown.so", "tail(text: string, skip: uint8): string")
        assert (tail("naïve", 2), tail("", 0)) == ("ïve", None)
        assert cu.bind("libown.so", "cxx ready(): bool")() is True
        types = "bool, char16, sll64, float, double, wchar, uint32, sint64, char"
        mixed = cu.bind("libown.so", f"cxx maths::fast::mixed({types}): sint8")
        assert mixed(True, 2, -100, 4, 5, 6, 7, 8, -9) == -76
        assert cu.bind("libm.so.6", "cbrt(double): double")(8) == 2
        for wrong, message in [
            (lambda: cu.bind("libown.so", "cxx ready(sint32): bool"), "no function _Z5readyi"),
            (lambda: cu.bind("libnone.so", "f()"), "libnone.so"),
            (lambda: cu.bindall("my::own", "libown.so", "own.nidl"), "already"),
            (lambda: cu.bindall("bind", "libown.so", "own.nidl"), "already"),
            (lambda: cu.bindall("a", "libm.so.6", "own.nidl"), "total"),
            (lambda: cu.a, "no member"),
            (lambda: own.total(cu.DeviceArray("int", 1), 1), "fits"),
        ]:
            with pytest.raises(outspan.ArgumentError, match=message):
                wrong()
    """
    run(program, "--outspan.workers=2", "--outspan.device_memory=1MiB", cwd=folder)


def test_kernels_are_bound_by_symbol_by_declaration_and_by_file(tmp_path):
    (tmp_path / "own.nidl").write_text(
        "kernels ns { add(n: sint32, x: inout pointer float) } ckernels { twice(x: inout pointer float) }"
    )
    program = """
        source = '''namespace ns { __global__ void add(int n, float* x) { *x += n; } }
                    extern "C" __global__ void twice(float* x) { *x *= 2; }'''
        open("own.ptx", "w").write(cu.buildkernel(source, "twice", "pointer").ptx)
        x, own = cu.DeviceArray("float", 1), cu.bindall("own", "own.ptx", "own.nidl")
        cu.bindkernel("own.ptx", "_ZN2ns3addEiPf", "sint32, pointer")(1, 1)(1, x)
        cu.bindkernel("own.ptx", "cxx ns::add(n: sint32, x: inout pointer float)")(1, 1)(2, x)
        cu.bindkernel("own.ptx", "twice(x: inout pointer float)")(1, 1)(x)
        own.add(1, 1)(4, x)
        own.twice(1, 1)(x)
        with pytest.raises(outspan.CompileError, match="_ZN2ns3addEiPKf"):
            cu.bindkernel("own.ptx", "cxx ns::add(n: sint32, x: in pointer float)")
        report(x[0])
    """
    assert run(program, cwd=tmp_path) == 20
