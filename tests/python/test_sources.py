"""Sources as people write them for nvcc: headers, options, encodings and whole programs."""

import codecs
import math
import subprocess
import sys

import numpy as np
import pytest
from kernels import ON_GPU

import outspan
from outspan import CompileError, KernelError


@pytest.fixture(scope="module")
def cu():
    with outspan.connect() as context:
        yield context


def results(cu, source, count=1, name="k", threads=1, **build):
    out = cu.zeros(count, np.float64)
    cu.buildkernel(source, name, **build)(1, threads)(out)
    return out.numpy().tolist()


def check_values(cu, before, cases, **build):
    body = "".join(f"o[{i}] = {expression};\n" for i, expression in enumerate(cases))
    source = f"{before}\n__global__ void k(double *o) {{\n{body}}}"
    assert dict(zip(cases, results(cu, source, len(cases), **build), strict=True)) == cases


C_VALUES = {
    "INFINITY": math.inf,
    "-HUGE_VAL": -math.inf,
    "isnan(NAN)": 1,
    "M_PI": math.pi,
    "M_SQRT2": math.sqrt(2),
    "FLT_MAX": float(np.finfo(np.float32).max),
    "FLT_MIN": 2.0**-126,
    "DBL_EPSILON": sys.float_info.epsilon,
    "INT_MIN": -(2**31),
    "UINT64_C(1) << 40": 2**40,
    "(uint)-1": 2**32 - 1,
    "(std::int8_t)200": -56,
    "sizeof(uintptr_t) + sizeof(std::size_t)": 16,
    "offsetof(int4, z)": 8,
    "sqrt(16) + std::pow(2.f, 3.0) + std::abs(-1) + std::fma(2, 3.f, 4.0)": 23,
    "sizeof(std::sqrt(2.f)) + sizeof(std::floor(2))": 12,
    "std::min({3, 1, 2}) + std::max(2.5, 1.0) + std::clamp(9, 0, 4)": 7.5,
    "std::numeric_limits<short>::min()": -32768,
    "std::numeric_limits<unsigned>::max()": 2**32 - 1,
    "std::numeric_limits<double>::lowest()": -sys.float_info.max,
    "std::numeric_limits<double>::min_exponent10": sys.float_info.min_10_exp,
    "std::numeric_limits<float>::infinity()": math.inf,
    "std::numbers::e": math.e,
}


@pytest.mark.parametrize(
    "includes", ["", "math.h stdint.h stdio.h stdlib.h assert.h cfloat climits limits cuda.h cuda_runtime.h"]
)
def test_standard_names_work_with_and_without_their_headers(cu, includes):
    check_values(cu, "".join(f"#include <{name}>\n" for name in includes.split()), C_VALUES)


def test_sources_may_define_standard_names_themselves(cu):
    own = """typedef unsigned int uint32_t; typedef unsigned long long uint64_t;
        #define M_PI 3.0f
        constexpr int INT_MAX = 7;
        #ifdef _MSC_VER
        typedef unsigned __int16 uint16_t;
        #endif
        #define UINT(bits) uint##bits##_t
        namespace std { template <class T> struct numeric_limits { static const int digits = 5; }; }"""
    cases = {"M_PI": 3, "INT_MAX": 7, "sizeof(uint32_t) + sizeof(uint64_t) + sizeof(uint16_t)": 14}
    check_values(cu, own, cases | {"sizeof(UINT(8))": 1, "std::numeric_limits<int>::digits": 5})


def test_the_rest_of_the_standard_library(cu):
    includes = "".join(f"#include <{name}>\n" for name in ["array", "tuple", "complex", "cuda/std/limits"])
    cases = {
        "std::is_same_v<std::conditional_t<true, int, float>, int32_t> + sizeof(uint64_t)": 9,
        "std::array<int, 3>{4, 5, 6}[1] + std::get<1>(std::make_tuple(1, 2.5))": 7.5,
        "std::make_pair(1, 2).second + std::plus<int>()(3, 4) + std::popcount(7u)": 12,
        "std::abs(std::complex<double>(3, 4)) + std::abs(-1.0)": 6,
        "std::tuple_size<std::tuple<int, int>>::value + *std::max_element(o, o + 2)": 11,
        "cuda::std::numeric_limits<int>::digits": 31,
    }
    check_values(cu, includes, cases, options=["-std=c++14"])


def test_cub_and_cooperative_groups(cu):
    source = """#include <cub/cub.cuh>
        #include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        #include <cooperative_groups/scan.h>
        #include <cuda/atomic>
        namespace cg = cooperative_groups;
        __global__ void k(double *o) {
          __shared__ cub::BlockReduce<int, 64>::TempStorage storage;
          __shared__ int count;
          if (threadIdx.x == 0) count = 0;
          __syncthreads();
          cuda::atomic_ref<int, cuda::thread_scope_block>(count).fetch_add(2);
          int total = cub::BlockReduce<int, 64>(storage).Sum(threadIdx.x);
          auto tile = cg::tiled_partition<32>(cg::this_thread_block());
          int sum = cg::reduce(tile, (int)threadIdx.x, cg::plus<int>()), scan = cg::inclusive_scan(tile, 1);
          __syncthreads();
          if (threadIdx.x == 0) o[0] = total, o[1] = sum, o[2] = count;
          if (threadIdx.x == 40) o[3] = scan; }"""
    assert results(cu, source, 4, threads=64) == [2016, 496, 128, 9]


def test_half_and_complex_headers(cu):
    names = ["cuda_fp16.h", "cuda_bf16.h", "cuComplex.h", "math_constants.h"]
    cases = {
        "__half2float(__hadd(__float2half(o[0] + 1.5f), __float2half(2)))": 3.5,
        "__bfloat162float(__float2bfloat16(o[1] + 257))": 256,
        "cuCreal(cuCmul(make_cuDoubleComplex(0, 2), make_cuDoubleComplex(0, 3)))": -6,
        "CUDART_INF": math.inf,
    }
    check_values(cu, "".join(f"#include <{name}>\n" for name in names), cases)


@pytest.mark.skipif(ON_GPU, reason="it needs the CPU device, which a GPU machine may lack")
def test_a_source_gets_the_architecture_that_it_needs():
    source = """#if __CUDA_ARCH__ < NEEDED
        #error too old
        #endif
        __global__ void k(double *o) { *o = __CUDA_ARCH__; }"""
    with outspan.connect(device="cpu") as cu:
        assert results(cu, source, options=["-DNEEDED=0", "-arch=sm_35"]) == [750]
        assert results(cu, source, options=["-DNEEDED=800"]) == [800]
        assert results(cu, source, options=["-DNEEDED=0", "-gencode", "arch=compute_86,code=sm_86"]) == [860]


def test_options_and_includes_as_nvcc_takes_them(cu, tmp_path, monkeypatch):
    (tmp_path / "dé jà/sub").mkdir(parents=True)
    (tmp_path / "dé jà/a.h").write_text(
        '#pragma once\n#include <vector>\n#include "sub/b.h"\nenum { A = 1 };'
    )
    (tmp_path / "dé jà/sub/b.h").write_text('#include "../a.h"\nconst int B[] = {\n#include "b.inc"\n};')
    (tmp_path / "dé jà/sub/b.inc").write_text("2, 3")
    (tmp_path / "first.h").write_text("#define F 6")
    monkeypatch.chdir(tmp_path)
    cases = {"A": 1, "B[threadIdx.x + 1]": 3, "C": 4, "D": 5, "F": 6}
    rest = "-O3 -std=c++17 -arch=sm_80 --use_fast_math --expt-relaxed-constexpr"
    rest += " -Xcompiler -fPIC,-DD=5 -lm -D C=4"
    for folder in [["-I", "dé jà"], ["-I dé jà"], ["--include-path=./dé jà/"]]:
        check_values(cu, "#include <a.h>", cases, options=[*folder, *rest.split(), "-include first.h"])
    with pytest.raises(CompileError, match="-I has no value"):
        cu.buildkernel("", "k", options=["-I"])


SAVED = """// Größe
#include "size.h"
__global__ void k(double *o) { /* é */
  o[0] = sizeof("é") + SIZE;
  o[threadIdx.x] += 1;
}
"""
FORMS = {
    "bom-crlf": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(cu, tmp_path, form):
    source, header = FORMS[form](SAVED), FORMS[form]('// ü\n#define SIZE \\\n  sizeof("üü")\n')
    (tmp_path / "size.h").write_bytes(header)
    assert results(cu, source, headers={"size.h": header}) == [9]
    with pytest.raises(KernelError, match=r"(?i)line 5"):
        results(cu, source.decode(errors="surrogateescape"), threads=2, options=[f"-I{tmp_path}"])
    if form == "utf-16":
        (tmp_path / "é.cu").write_bytes(source)
        command = ["outspan", "explain", tmp_path / "é.cu", "k", "--grid", "1", "--block", "1", "double[1]"]
        assert "'o'" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


PROGRAM = r"""#include <iostream>
#include <vector>
#include <thrust/device_vector.h>
#include <sys/time.h>
#include <helper_cuda.h>
#include "timing.h"
using namespace std;
using std::cout;
#define CHECK(call) do { if ((call) != cudaSuccess) { cerr << "}" << endl; exit(1); } } while (0)
#define HD __host__ __device__
#define DEFINE(T) __device__ T twice(T x) { return 2 * x; }
DEFINE(int)
DEFINE(double)
const int N = 4;
const string name = "it's {";
int count = 3;
struct Options { int verbose; } options;
vector<float> data(100);
#if 0
don't read this {
#endif
struct Point {
  double x;
  Point(const vector<double> &all) : x{all[0]} {}
  HD Point(double x) : x(x) {}
  void print() const { cout << x; }
  HD double size() const { return x; }
  friend ostream &operator<<(ostream &out, const Point &p) { return out << p.x; }
};
class Timer { timeval start; public: Timer() { gettimeofday(&start, 0); } virtual ~Timer() {} };
template <class T> struct Scale { static constexpr int value = 1; };
template <> struct Scale<double> { static constexpr int value = 10; };
constexpr int square(int x) { return x * x; }
inline int cube(int x) { return x * square(x); }
double rsqrt(double) { return -1; }
float sum(const vector<float> &all) { return all[0]; }
__global__ void other(curandState *state) { curand_init(0, 0, 0, state); }
template <class T, int M> __global__ void k(T *o) {
  register T sum = Point(1.5).size(), name = twice(0.25);
  o[threadIdx.x] = sum + name + Scale<T>::value + cube(N) + rsqrt(4.0) + max(M, 1) /* HERE */;
}
#ifdef _WIN32
int wmain() {
#else
int main(int argc, char **argv) {
#endif
  #pragma omp parallel for
  for (int i = 0; i < count; ++i) k<double, 2><<<1, 1>>>(nullptr);
  CHECK(cudaDeviceSynchronize());
  cout << R"(})" << 1'000;
}
"""


def test_a_whole_program_gives_its_kernels(cu):
    assert results(cu, PROGRAM, name="k<double, 2>") == [78.5]
    assert results(cu, '#include "all.cu"', name="k<double, 3>", headers={"all.cu": PROGRAM}) == [79.5]
    with pytest.raises(KernelError, match=r"(?i)line 40"):
        results(cu, PROGRAM, name="k<double, 2>", threads=2)


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("+ typo", r'(?s)\(40\): error: identifier "typo".*"timing.h", which the kernel may need'),
        ("+ count", r'\(16\): note: "count" is a host variable'),
        ("+ options.verbose", r'\(17\): note: "options" is a host variable'),
        ("+ ::sum({})", r'\(36\): note: "sum" is a host function'),
        ("; Point(1).print()", r'\(26\): error: identifier "cout"'),
        ("; }", r"\(41\): note: a bracket"),
        ("\n#ifdef FAST\n+ 1\n#endif\n", r'(?s)"timing.h".*whether FAST is defined'),
    ],
)
def test_what_a_kernel_of_a_program_cannot_do_is_an_error(cu, addition, message):
    with pytest.raises(CompileError, match=message):
        cu.buildkernel(PROGRAM.replace("/* HERE */", addition), "k<double, 2>")


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (PROGRAM, "k", "'k' is a template"),
        (PROGRAM, "kk", r"found: k<\.\.\.>; other"),
        (PROGRAM, "other", "curandState"),
        ('#include "absent.h"\n__global__ void k() {}', "k", r'\(1\): error: cannot open .*"absent.h".*-I'),
        ("__global__ void c() {}\n__global__ void k() { c<<<1, 1>>>(); }", "k", "dynamic parallelism"),
        (
            "__device__ int f(real) { return 1; }\n__device__ int f(int) { return 2; }\n"
            "__global__ void k(int *o) { *o = f(1.f); }\nint main() {}",
            "k",
            '"real" is undefined',
        ),
    ],
    ids=["template", "unknown", "other", "header", "launch", "overload"],
)
def test_errors_name_their_cause(cu, source, name, message):
    with pytest.raises(CompileError, match=message):
        cu.buildkernel(source, name)
