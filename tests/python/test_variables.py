"""Variables of modules and of single kernels."""

import gc

import numpy as np
import pytest
from kernels import blocks

import outspan
from outspan import ArgumentError, CompileError, KernelError

SOURCE = """
__constant__ float weights[4] = {1, 2, 3};
__constant__ float others[4] = {10, 20, 30, 40};
__device__ unsigned long long total;
__managed__ int level = 7;
__device__ short unused[2][3] = {{1, 2, 3}, {4, 5, 6}};
__device__ char vast[1ull << 34];
static __constant__ int step = 1;
namespace ns { __device__ double x[2] = {0.5, 1.5}; namespace { __device__ int hidden = 9; } }
template <class T> __device__ T typed = T(3);

struct Node { int value; Node *next; };
__device__ Node second = {20, nullptr}, first = {1, &second};
__device__ int cells[3] = {100, 200, 300};
__device__ int *chosen;
__device__ const char *words[2] = {"ab", "cde"};

__device__ int ticket() { static int next = 40; return next += step; }

__global__ void weigh(float *x, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
    const float *table = x[i] < 0 ? others : weights;
    x[i] = x[i] * weights[i % 4] + table[(i + 1) % 4];
    atomicAdd(&total, 1);
  }
}
template <class T> __global__ void gather(T *out) {
  out[0] = ticket(); out[1] = level++; out[2] = ns::x[1] + ns::hidden++; out[3] = typed<T>++;
}
__global__ void choose(int which) { chosen = cells + which; }
__global__ void follow(int *out, int hops) {
  Node *node = &first;
  for (int i = 0; i < hops; ++i) node = node->next;
  out[0] = node->value++; out[1] = (*chosen)++; out[2] = words[hops % 2][1];
}
__global__ void poke(size_t at) { vast[at] += 5; }
__global__ void overrun(int at) { cells[at] = 1; }
"""


@pytest.fixture(scope="module")
def cu():
    with outspan.connect() as context:
        yield context


@pytest.fixture
def module(cu):
    return cu.buildmodule(SOURCE)


def test_a_launch_that_reads_tables_splits_and_keeps_program_order(any_cu):
    module = any_cu.buildmodule(SOURCE)
    n = 50_001
    launch = module.kernel("weigh")(4, 64)
    weights, total = module.variable("weights", np.float32), module.variable("total", np.uint64)
    expected = np.random.default_rng(0).integers(-9, 9, n).astype(np.float32)
    x = any_cu.array(expected)
    for values in ([1, 2, 3, 0], [5, -6, 7, 8]):
        if values[0] != 1:
            weights[:] = values
        launch(x, n)
        table = np.where(expected < 0, np.resize([20, 30, 40, 10], n), np.resize(np.roll(values, -1), n))
        expected = expected * np.resize(values, n) + table
    np.testing.assert_array_equal(x, expected)
    assert total[0] == 2 * n

    explanation = launch.explain(x, n)
    assert explanation.reason == ""
    assert (explanation.pieces > 1) == ("device_memory 64" in explanation.table)
    assert [line.split("'")[1] for line in explanation.table.splitlines() if "variable" in line] == [
        "others",
        "total",
        "weights",
    ]


def test_variables_start_with_their_initial_values(module):
    for name, dtype, expected in [
        ("weights", np.float32, [1, 2, 3, 0]),
        ("total", np.uint64, [0]),
        ("level", np.int32, [7]),
        ("unused", np.int16, [1, 2, 3, 4, 5, 6]),
        ("ns::x", np.float64, [0.5, 1.5]),
        ("::ns :: x", np.float64, [0.5, 1.5]),
        ("ns::hidden", np.int32, [9]),
        ("typed<short>", np.int16, [3]),
    ]:
        assert list(module.variable(name, dtype)) == expected, name
    assert module.variable("first", [("value", "i4"), ("gap", "i4"), ("next", "u8")])[0]["value"] == 1


def test_templates_named_later_share_the_variables(cu, module):
    module.variable("step", np.int32)[0] = 2
    module.variable("typed<float>", np.float32)[0] = 50
    floats, ints = cu.zeros(4, np.float32), cu.zeros(4, np.int32)
    module.kernel("gather<float>")(1, 1)(floats)
    module.kernel("gather<int>", "pointer")(1, 1)(ints)
    assert (list(floats), list(ints)) == ([42, 7, 10.5, 50], [44, 8, 11, 3])
    assert module.variable("typed<int>", np.int32)[0] == 4
    assert cu.buildmodule(SOURCE).variable("level", np.int32)[0] == 7


def test_pointers_between_variables_are_followed(any_cu):
    module = any_cu.buildmodule(SOURCE)
    follow, out = module.kernel("follow")(1, 1), any_cu.zeros(3, np.int32)
    module.kernel("choose")(1, 1)(2)
    follow(out, 1)
    assert list(out) == [20, 300, ord("d")]
    follow(out, 0)
    assert list(out) == [1, 301, ord("b")]
    assert list(module.variable("cells", np.int32)) == [100, 200, 302]


def test_a_vast_variable_takes_memory_only_where_it_is_touched():
    with outspan.connect(host_memory="64MiB", device_memory="1MiB") as cu:
        module = cu.buildmodule(SOURCE)
        module.kernel("poke")(1, 1)(2**34 - 1)
        assert list(module.variable("vast", np.int8)[-2:]) == [0, 5]


def test_a_fault_names_the_variable_and_spoils_only_that(cu, module):
    cells, out = module.variable("cells", np.int32), cu.zeros(4, np.int32)
    module.kernel("overrun")(1, 1)(3)
    module.kernel("gather<int>")(1, 1)(out)
    assert out[1] == 7
    with pytest.raises(KernelError, match="offset 12 of variable 'cells', which has 12 bytes"):
        cells.numpy()
    cells.fill(4)
    assert list(cells) == [4, 4, 4]


def test_kernels_and_variables_outlive_their_module_and_free(cu):
    module = cu.buildmodule(SOURCE)
    gather, level = module.kernel("gather<int>")(1, 1), module.variable("level", np.int32)
    del module
    gc.collect()
    level.free()
    out = cu.zeros(4, np.int32)
    gather(out)
    del gather
    assert level[0] == 8
    cu.buildkernel("__global__ void k(int *x) { *x *= 3; }", "k")(1, 1)(level)
    assert level[0] == 24


def test_a_single_kernel_keeps_variables_of_its_own(any_cu, tmp_path):
    source = """__device__ int seen[64], base = 5; __device__ int *to_base = &base;
        __constant__ int factors[2] = {2, 3};
        __global__ void k(int *x, int n) {
          for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
            x[i] = factors[i % 2] * (n == 64 ? seen[i] : 1);
            atomicAdd(seen + i % 64, 1);
          } }
        __global__ void indirect(int *x) { *x = base; ++*to_base; }"""
    k, other = any_cu.buildkernel(source, "k"), any_cu.buildkernel(source, "k")
    large, small = any_cu.zeros(64 * 999, np.int32), any_cu.zeros(64, np.int32)
    k(blocks(64, 32), 32)(large, len(large))
    for kernel, count in [(k, 999), (other, 0), (k, 1000)]:
        kernel(1, 64)(small, 64)
        assert list(small) == [2 * count, 3 * count] * 32
    indirect = any_cu.buildkernel(source, "indirect")(1, 1)
    indirect(small)
    indirect(small)
    assert small[0] == 6

    (tmp_path / "k.ptx").write_text(""".version 7.0\n.target sm_70\n.address_size 64
        .global .u32 count = 10;
        .entry k(.param .u64 p) { .reg .u32 %r; .reg .u64 %a;
          ld.param.u64 %a, [p]; atom.global.add.u32 %r, [count], 1; st.global.u32 [%a], %r; ret; }""")
    bound = any_cu.bindkernel(tmp_path / "k.ptx", "k", "pointer")(1, 1)
    bound(small)
    bound(small)
    assert small[0] == 11


def test_mistakes_are_explained(cu, module):
    with pytest.raises(CompileError, match=r"'wieghts' does not name.*found:.* ns::hidden;.* weights;"):
        module.variable("wieghts", np.float32)
    with pytest.raises(CompileError, match="'weigh' does not name one variable"):
        module.variable("weigh", np.float32)
    with pytest.raises(ArgumentError, match=r"'level' has 4 bytes.*float64"):
        module.variable("level", np.float64)
    with pytest.raises(CompileError, match="'nope' does not name one kernel"):
        module.kernel("nope")
    with pytest.raises(CompileError, match=r"\(2\).*nope"):
        cu.buildmodule("\n__device__ int x = nope;")
    sized = cu.buildmodule(
        '#include "n.h"\n__device__ int x[N * M];', options=["-DN=2"], headers={"n.h": "#define M 3"}
    )
    assert sized.variable("x", np.int32).shape == (6,)
