"""For each reader: the inputs that its fuzzer starts from, and the words that it may insert."""

import ctypes
import io
import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
KERNEL = """
struct Pair { short a; double b; };
__constant__ int table[3] = {1, -2, 3};
__device__ const int *middle = table + 1;
__device__ __noinline__ Pair pair(int a, const float *b) { return {short(a), *b}; }
extern "C" __global__ void k(int *i, float *f, double *d, int n, Pair p) { unsigned t = threadIdx.x; BODY }
"""
BODIES = [
    "for (int j = blockIdx.x * blockDim.x + t; j < n; j += gridDim.x * blockDim.x) f[j] = f[j] * 2 + 1;",
    "__shared__ int s[32]; extern __shared__ int e[]; s[t] = e[n]; __syncthreads(); i[t] = s[n];",
    "int v[4] = {}; v[t] = n; i[0] = v[n] + table[t] + *middle; assert(n > 0);",
    "Pair q = pair(n, f); d[q.a] = q.b + p.b;",
    "i[t] = __shfl_xor_sync(~0u, n, 1) + __ballot_sync(~0u, t < n) + __syncthreads_count(t); __syncwarp();",
    "i[1] = atomicCAS(i, n, t) + atomicMin(i, n); atomicAdd(f, 1); __threadfence(); if (n) __trap();",
    "i[t] = __mulhi(n, t) / __popc(n) % __clz(t) + __byte_perm(n, t, 0x3210 + n) + __funnelshift_l(n, t, 3);",
    "d[t] = __fadd_rz(f[0], n) + __saturatef(f[1]) + sqrt(d[0]) + __expf(fminf(f[2], 1)) + (char)d[1];",
    "float4 v = ((float4 *)f)[t]; ((float2 *)f)[n] = {v.x, v.w}; ((__int128 *)d)[t] *= n;",
    "if (n) goto in; while (i[t]) { ++i[1]; in: for (int j = 0; j < i[2]; ++j) if (--i[j]) break; }",
]
BY_HAND = """.version 8.0
.target sm_75
.address_size 64
.visible .entry k(.param .u64 .ptr .align 8 p, .param .align 4 .b8 q[8]) .maxntid 32, 1, 1 {
.reg .b32 %r<4>; .reg .b64 %rd; .reg .pred %p; .reg .b16 %h<2>;
ld.param.u64 %rd, [p]; ld.param.u32 %r0, [q+4];
list: .branchtargets a, b, c;
brx.idx %r0, list;
a: { .reg .b32 t; add.cc.u32 t, %r0, -1; addc.u32 %r1, t, 0x10; bfe.s32 %r2, t, 3, 5; }
b: mov.b32 {%h0, %h1}, %r1; setp.lt.and.s32 %p|_, %r1, 010, !%p; @!%p bra a;
c: lop3.b32 %r3, %r0, %r1, %lanemask_lt, 0xe8; st.u32 [%rd+-4], %r3; @%p bra b; exit;
}"""


def compiled(nvrtc: ctypes.CDLL, source: str) -> bytes:
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    options = [b"--no-cache", b"-arch=compute_75", b"-Ofc=min", b"-device-int128"]
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None) == 0
    assert nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)) == 0
    assert nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size)) == 0
    text = ctypes.create_string_buffer(size.value)
    assert nvrtc.nvrtcGetPTX(program, text) == 0
    return re.sub(rb"[ \t]+", b" ", re.sub(rb"//.*", b"", text.value))


def ptx(build: Path) -> tuple[list[bytes], set[str]]:
    (library,) = re.findall(r"(?m)^NVRTC_LIBRARY:FILEPATH=(.*)", (build / "CMakeCache.txt").read_text())
    nvrtc = ctypes.CDLL(library)
    inputs = [compiled(nvrtc, KERNEL.replace("BODY", body)) for body in BODIES]
    # The reader's own strings name every instruction and modifier that it knows.
    code = "".join(path.read_text() for path in (ROOT / "src/ptx").glob("*.cpp"))
    names = set(re.findall(r'"([\w.%:]{2,24})"', code)) | {
        kind + str(8 << n) for kind in "bsuf" for n in range(5)
    }
    return [*inputs, BY_HAND.encode()], names | {f".{name}" for name in names}


def wire(build: Path) -> tuple[list[bytes], set[str]]:
    lines = subprocess.check_output([build / "bin" / "wire_seeds"], text=True).split()
    return [bytes.fromhex(line) for line in lines], {"outspan ", r"\x01" + r"\x00" * 7, r"\xff" * 8}


def npy(_build: Path) -> tuple[list[bytes], set[str]]:
    inner = [("c", ">c8"), ("é", "<i2", (2,))]
    dtypes = ["<f4", ">i8", "?", "S3", np.dtype([("a", "u1"), ("b", inner, (2,)), ("d", ">f8")], align=True)]
    inputs = []
    for index, dtype in enumerate(map(np.dtype, dtypes)):
        for shape, order in [((), "C"), ((0, 2), "C"), ((5,), "C"), ((3, 1, 2, 4), "F")]:
            data = bytes(n % 251 for n in range(dtype.itemsize * int(np.prod(shape))))
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ndarray(shape, dtype, data, order=order), (index % 3 + 1, 0))
            inputs.append(file.getvalue())
    return inputs, {
        "True",
        "False",
        "'>c16'",
        "'|O'",
        "'|V4'",
        "[('x', ",
        ")]",
        ", (2, 3)",
        "9999999999",
        "0,",
        "L",
    }
