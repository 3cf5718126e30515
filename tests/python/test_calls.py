"""Recursion, function pointers, virtual calls, structs by value and generic addresses."""

import ctypes
import subprocess

import numpy as np
import pytest
from kernels import blocks, needs_compiler

import outspan
from outspan import CompileError, KernelError

# Each defines `unsigned run(unsigned i, unsigned *own, const unsigned *in)`, for thread i
# with 16 words of its own.
PROGRAMS = {
    "recursion": """
        __device__ unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        __device__ unsigned ackermann(unsigned m, unsigned n) {
          return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
        }
        APART unsigned male(unsigned n);
        APART unsigned female(unsigned n) { return n == 0 ? 1 : n - male(female(n - 1)); }
        APART unsigned male(unsigned n) { return n == 0 ? 0 : n - female(male(n - 1)); }
        __device__ double mixed(int n, bool flag, char c, short h, float x, long long big) {
          if (n == 0) return c + h;
          bool odd = (big >> 40 & 1) != flag;
          double inner = mixed(n - 1, !flag, c * 3, h * 5, x + 1, big * 3);
          if (odd) inner += mixed(n / 2, flag, c + 1, h, x, big + 1);
          return inner + (odd ? c : h) + x + (big >> 33);
        }
        __device__ unsigned run(unsigned i, unsigned *own, const unsigned *in) {
          own[0] = ackermann(i % 3, i % 4), own[1] = female(i % 11), own[2] = male(i % 7);
          own[3] = (long long)mixed(i % 6, i & 8, i, in[i], i, in[i] * 1000ll);
          return fibonacci(i % 13) + fibonacci(5);
        }""",
    "recursion through memory": """
        __device__ void quicksort(unsigned *x, int low, int high) {
          if (low >= high) return;
          unsigned pivot = x[high];
          int at = low;
          for (int j = low; j <= high; ++j)
            if (x[j] <= pivot) { unsigned kept = x[j]; x[j] = x[at]; x[at++] = kept; }
          quicksort(x, low, at - 2);
          quicksort(x, at, high);
        }
        struct Link { const Link *up; unsigned char digits[5]; };
        __device__ void walk(const Link *up, unsigned depth, unsigned seed, unsigned *total) {
          alignas(64) Link here{up};
          for (int k = 0; k < 5; ++k) here.digits[(k + seed) % 5] = seed >> k;
          unsigned below = (size_t)&here % 64;
          for (unsigned k = 0; depth > 0 && k <= seed % 3; ++k) walk(&here, depth - 1, seed * 7 + k, &below);
          for (const Link *link = &here; link; link = link->up) *total = *total * 3 + link->digits[seed % 5];
          *total += below;
        }
        __device__ const unsigned *least(const unsigned *x, int n) {
          if (n == 1) return x;
          const unsigned *left = least(x, n / 2), *right = least(x + n / 2, n - n / 2);
          return *left < *right ? left : right;
        }
        __device__ unsigned run(unsigned i, unsigned *own, const unsigned *in) {
          unsigned total = 0, copy[9];
          for (int k = 0; k < 16; ++k) own[k] = copy[k % 9] = in[i + k];
          quicksort(own, 0, i % 16);
          quicksort(copy, 0, 8);
          walk(nullptr, i % 4, in[i], &total);
          return total + copy[i % 9] + *least(in + i, i % 9 + 1);
        }""",
    "function pointers": """
        typedef unsigned (*Step)(unsigned, unsigned);
        __device__ unsigned add(unsigned a, unsigned b) { return a + b; }
        __device__ unsigned mix(unsigned a, unsigned b) { return a * 31 ^ b; }
        __device__ unsigned again(unsigned a, unsigned b);
        __device__ float halve(float x) { return x / 2; }
        __device__ Step steps[] = {add, mix, again};
        struct __attribute__((packed)) Entry { char tag; float (*apply)(float); };
        __device__ Entry entries[] = {{1, halve}, {2, nullptr}};
        __device__ unsigned again(unsigned a, unsigned b) {
          return b ? steps[b % 3](a + 1, b / 2) * 5 + b : a; }
        struct Pair {
          unsigned a, b;
          __device__ unsigned sum() const { return a + b; }
          __device__ unsigned gap() const { return a - b; }
        };
        APART unsigned twice(Step step, unsigned x) { return step(step(x, 3), x % 100); }
        __device__ unsigned run(unsigned i, unsigned *own, const unsigned *in) {
          unsigned (Pair::*members[])() const = {&Pair::sum, &Pair::gap};
          own[0] = (Pair{in[i], i}.*members[i / 3 % 2])();
          own[1] = entries[i % 2].apply ? entries[i % 2].apply(4 * i) : entries[i % 2].tag;
          own[2] = steps[in[i] % 3] == mix;
          own[3] = twice(i & 4 ? mix : +[](unsigned a, unsigned b) { return a - b; }, in[i]);
          return steps[i % 3](i, in[i] % 1000);
        }""",
    "virtual calls": """
        struct Node {
          __device__ virtual unsigned value(unsigned x) const = 0;
          __device__ virtual void grow() {}
          __device__ virtual ~Node() {}
        };
        struct Named { __device__ virtual unsigned name() const { return 7; } };
        struct Leaf : Named, Node {
          unsigned k;
          __device__ Leaf(unsigned k) : k(k) {}
          __device__ unsigned value(unsigned x) const override { return k ^ x; }
          __device__ unsigned name() const override { return k + 1; }
          __device__ void grow() override { k *= 3; }
        };
        struct Sum : Node {
          Node *left, *right;
          __device__ Sum(Node *left, Node *right) : left(left), right(right) {}
          __device__ unsigned value(unsigned x) const override {
            return left->value(x) * 5 + right->value(x + 1); }
          __device__ void grow() override { left->grow(), right->grow(); }
        };
        struct Greedy : Node {
          __device__ unsigned value(unsigned x) const override { return (size_t)new unsigned[x]; }
        };
        __device__ unsigned run(unsigned i, unsigned *own, const unsigned *in) {
          Leaf a(i), b(in[i]);
          Sum low(&a, &b), high(i & 1 ? (Node *)&low : &a, &low);
          Greedy never;
          Named plain;
          Node *nodes[] = {&a, &b, &low, &high, &never};
          const Named *names[] = {&plain, &b};
          nodes[in[i] % 4]->grow();
          own[0] = names[i % 2]->name();
          return nodes[i % 4]->value(i);
        }""",
    "structs by value": """
        struct Mixed { char c; short h[3]; unsigned v[5]; double d; const unsigned *p; };
        struct Bytes { unsigned char b[7]; };
        struct Large { unsigned v[70]; };
        struct Empty {};
        union Either { unsigned long long whole; unsigned short parts[4]; float real; };
        struct alignas(16) Quad { float x, y, z, w; };
        APART Mixed bump(Mixed m, unsigned k) { m.v[k % 5] += m.p[k] + m.c; m.h[k % 3] = m.d; return m; }
        APART unsigned through(const Mixed *m, unsigned k) { return m->v[k % 5] + m->h[k % 3]; }
        APART unsigned lend(Empty, Mixed m, unsigned k) { return through(&m, k); }
        APART Bytes spin(Bytes x, unsigned n) {
          if (n == 0) return x;
          x.b[n % 7] += x.b[0] + n;
          Bytes inner = spin(x, n - 1);
          inner.b[n % 5] ^= x.b[n % 7];
          return inner;
        }
        APART Large scale(Large x, unsigned k) { x.v[k % 70] *= 3; return x; }
        APART Either choose(unsigned k) {
          Either e;
          if (k & 1) { e.whole = k * 0x100010001ull; return e; }
          for (int j = 0; j < 4; ++j) e.parts[j] = k + j;
          return e;
        }
        APART Quad turn(Quad q) { return {q.w, q.x, q.y, q.z}; }
        __device__ unsigned run(unsigned i, unsigned *own, const unsigned *in) {
          Mixed m = bump(bump({-3, {1, 2, 3}, {i, 5, 6, 7, in[i]}, i + 0.5, in}, i), i / 2);
          Bytes bytes = spin({{(unsigned char)i, 2, 3, 4, 5, 6, 7}}, i % 9);
          for (int k = 0; k < 7; ++k) own[k] = bytes.b[k];
          Large large;
          for (int k = 0; k < 70; ++k) large.v[k] = i + k;
          own[7] = scale(large, i).v[i * 3 % 70], own[8] = choose(i).parts[i / 2 % 4];
          own[9] = choose(i).whole >> 24, own[10] = turn({1, 2, 3, (float)i}).x;
          return lend({}, m, in[i]);
        }""",
    "a tree of calls too large to inline": """
        template <int N> APART unsigned level(unsigned x, const unsigned *in) {
          if constexpr (N == 0) return x * 33 + in[x % 64];
          else return x % 8 ? level<N - 1>(x * 5 + N, in) ^ x : level<N - 1>(x / 8, in) + N;
        }
        __device__ unsigned run(unsigned i, unsigned *own, const unsigned *in) {
          return level<30>(in[i], in); }""",
}
THREADS = 150
KERNEL = """
__global__ void k(unsigned *out, unsigned *own, const unsigned *in) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = run(i, own + 16 * i, in);
}"""
APART = "#define APART __device__ __attribute__((noinline))\n"


@pytest.fixture(scope="module")
def cu():
    with outspan.connect() as context:
        yield context


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    library = tmp_path_factory.mktemp("host") / "calls.so"
    source = f"#define __device__\n{APART}using size_t = unsigned long;\n"
    for number, program in enumerate(PROGRAMS.values()):
        source += f"""namespace n{number} {{ {program} }}
            extern "C" void run{number}(unsigned *out, unsigned *own, const unsigned *in) {{
              for (unsigned i = 0; i < {THREADS}; ++i) out[i] = n{number}::run(i, own + 16 * i, in); }}"""
    command = ["c++", "-std=c++17", "-w", "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    return ctypes.CDLL(str(library))


@needs_compiler
@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_the_host_compiler(cu, host, name):
    data = np.random.default_rng(0).integers(0, 2**32, THREADS + 16, np.uint32)
    expected = np.zeros(THREADS, np.uint32), np.zeros(16 * THREADS, np.uint32)
    actual = [cu.array(zeros) for zeros in expected]
    host[f"run{list(PROGRAMS).index(name)}"](expected[0].ctypes, expected[1].ctypes, data.ctypes)
    cu.buildkernel(APART + PROGRAMS[name] + KERNEL, "k")(2, THREADS // 2)(*actual, cu.array(data))
    for array, values in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(array, values)


def test_recursion_with_barriers(cu):
    source = """
    __device__ int fold(int *part, int width) {
      if (width == 0) return 0;
      int own = part[threadIdx.x];
      __syncthreads();
      if (threadIdx.x < width) part[threadIdx.x] += part[threadIdx.x + width];
      __syncthreads();
      return fold(part, width / 2) * 2 + own;
    }
    __global__ void k(int *out) {
      __shared__ int part[128];
      part[threadIdx.x] = threadIdx.x;
      out[threadIdx.x] = fold(part, 64);
    }"""
    part, expected = np.arange(128), 0
    for level in range(7):
        expected, width = expected + (part << level), 64 >> level
        part[:width] += part[width : 2 * width]
    out = cu.zeros(128, np.int32)
    cu.buildkernel(source, "k")(1, 128)(out)
    np.testing.assert_array_equal(out, expected)


def test_calls_do_not_keep_a_launch_whole():
    source = """
    __device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
    __device__ int sum(const int *x, int n) {
      return n == 1 ? *x : sum(x, n / 2) + sum(x + n / 2, n - n / 2); }
    __device__ int twice(int x) { return 2 * x; }
    __global__ void k(int *x, const int *table, int n) {
      for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        x[i] = (i % 3 ? fibonacci : twice)(x[i]) + sum(table, x[i] + 1);
    }"""
    values, table = np.arange(50_000, dtype=np.int32) % 7, np.arange(1, 8, dtype=np.int32)
    with outspan.connect(device_memory="64KiB") as cu:
        x = cu.array(values)
        cu.buildkernel(source, "k")(2, 64)(x, cu.array(table), len(x))
        called = np.where(np.arange(len(x)) % 3, np.array([0, 1, 1, 2, 3, 5, 8])[values], 2 * values)
        np.testing.assert_array_equal(x, called + table.cumsum()[values])
        assert cu.stats()["pieces"] > 3


def test_a_recursion_is_not_cut_between_its_levels():
    source = """
    __device__ int fill(int *x, int n) {
      x[n] = n;
      return n == 0 ? 0 : fill(x, n - 1) * 3 + n;
    }
    __global__ void k(int *x, int depth) {
      int i = blockIdx.x * blockDim.x + threadIdx.x, sum = fill(x + 100 * i, depth);
      if (sum == 12345) __trap();
    }"""
    with outspan.connect(device_memory="64KiB") as cu:
        x = cu.zeros(100 * 512, np.int32)
        cu.buildkernel(source, "k")(blocks(512, 32), 32)(x, 99)
        np.testing.assert_array_equal(x, np.arange(len(x)) % 100)


DESCENT = """
__device__ unsigned descend(unsigned n) { return n == 0 ? 1 : descend(n - 1) * 3 ^ n; }
__global__ void k(unsigned *x) { x[threadIdx.x] = descend(x[threadIdx.x]); }
"""


def test_a_full_stack_is_an_error_with_a_cure_that_works(cu):
    depths, expected = np.array([3, 2000], np.uint32), [1]
    for n in range(1, 2001):
        expected.append((expected[-1] * 3 ^ n) % 2**32)
    cu.buildkernel(DESCENT, "k")(1, 2)(cu.array(depths))
    with pytest.raises(KernelError, match=r"stack of 8192 bytes, at line 2.*__device__ int") as caught:
        cu.sync()
    x = cu.array(depths)
    cu.buildkernel(DESCENT + str(caught.value).rpartition(": ")[2], "k")(1, 2)(x)
    assert list(x) == [expected[3], expected[2000]]
    with pytest.raises(CompileError, match="outspan_stack_bytes is 1048576"):
        cu.buildkernel(DESCENT + "__device__ int outspan_stack_bytes = 1 << 20;", "k")


POINTERS = """
typedef int (*Step)(int);
__device__ int up(int x) { return x + 1; }
__device__ int down(int x) { return x - 1; }
__device__ int grab(int x) { return *(int *)malloc(x); }
__device__ int drop(int x) { free((void *)(size_t)(x - 10)); return 0; }
__device__ int other(int x, int y) { return x * y; }
__global__ void choose(Step *steps) {
  steps[0] = up, steps[1] = down, steps[2] = grab, steps[3] = drop, steps[4] = (Step)other;
}
__global__ void apply(int *x, Step *steps, int which) { *x = steps[which](*x); }
"""


def test_pointers_pass_between_kernels_and_bad_ones_are_errors(cu):
    steps, apply = cu.zeros(6, np.uint64), cu.buildkernel(POINTERS, "apply")(1, 1)
    cu.buildkernel(POINTERS, "choose")(1, 1)(steps)
    for which, expected in [(0, 11), (1, 9), (3, 0)]:
        apply(x := cu.array([10], np.int32), steps, which)
        assert x[0] == expected
    for which, message in [
        (2, "called malloc, .* at line 5.*no heap"),
        (3, "called malloc, free.* at line 6"),
        (4, "no function of the right type, at line 11"),
        (5, "no function of the right type, at line 11"),
    ]:
        apply(cu.array([20], np.int32), steps, which)
        with pytest.raises(KernelError, match=message):
            cu.sync()


@pytest.mark.parametrize("allocation", ["(int *)malloc(*x)", "new int[*x]"])
def test_the_heap_is_refused_by_name(cu, allocation):
    with pytest.raises(CompileError, match="Line 2 calls malloc or new"):
        cu.buildkernel(f"__global__ void k(size_t *x) {{\n *x = (size_t){allocation}; }}", "k")


def test_large_kernel_parameters_and_generic_addresses(cu):
    source = """
    struct Table { char tag; double scale; int entries[900]; };
    __constant__ int fixed[2] = {70, 80};
    __device__ __noinline__ int get(const int *p, int k) { return p[k]; }
    __device__ __noinline__ void put(int *p, int value) { *p += value; }
    __global__ void k(int *out, const __grid_constant__ Table table, int2 pair) {
      __shared__ int common[64][2];
      int t = threadIdx.x, own[2] = {t, -t};
      common[t][0] = common[t][1] = 3 * t;
      int *places[] = {own, common[t], out + 2 * t};
      put(places[t % 3] + 1, 1000);
      const int *sources[] = {own, common[t], out + 2 * t, fixed, table.entries + 14 * t, &pair.x};
      out[2 * t] = get(sources[t / 2 % 6], 1) * table.scale + table.tag;
    }"""
    table = np.zeros((), np.dtype([("tag", "i1"), ("scale", "f8"), ("entries", "i4", 900)], align=True))
    table["tag"], table["scale"], table["entries"] = -2, 2, np.arange(900) * 7
    pair, out, t = np.array((5, 6), "i4, i4")[()], cu.zeros((64, 2), np.int32), np.arange(64)
    cu.buildkernel(source, "k")(1, 64)(out, table[()], pair)
    written = [start + 1000 * (t % 3 == place) for place, start in enumerate([-t, 3 * t, 0])]
    read = np.choose(t // 2 % 6, [*written, 80, (14 * t + 1) * 7, 6])
    np.testing.assert_array_equal(out, np.stack([2 * read - 2, written[2]], 1))


# What NVRTC rarely or never writes.
PTX = """
.version 7.3
.target sm_70
.address_size 64
.func (.reg .b32 %sum) triangle(.reg .b32 %n, .reg .b32 %step) {
  .reg .pred %more;
  .reg .b32 %less;
  .reg .b64 %size, %room, %mark;
  stacksave.u64 %mark;
  mad.wide.u32 %size, %n, 4, 4;
  alloca.u64 %room, %size, 8;
  add.u64 %room, %room, %size;
  st.local.u32 [%room+-4], %n;
  mov.b32 %sum, 0;
  setp.ne.u32 %more, %n, 0;
  sub.u32 %less, %n, 1;
  @%more call (%sum), triangle, (%less, %step);
  ld.local.u32 %less, [%room+-4];
  mad.lo.u32 %sum, %less, %step, %sum;
  stackrestore.u64 %mark;
  ret;
}
.func (.param .align 4 .b8 result[8]) pick(.param .align 4 .b8 words[16], .param .b32 which) {
  .reg .b32 %k, %word;
  .reg .b64 %at, %offset;
  .reg .pred %is_odd;
  ld.param.b32 %k, [which];
  st.param.b32 [result+4], 0x11223344;
  and.b32 %word, %k, 1;
  setp.eq.u32 %is_odd, %word, 1;
  @%is_odd st.param.b8 [result+5], 0xff;
  mov.u64 %at, words;
  mul.wide.u32 %offset, %k, 4;
  add.u64 %at, %at, %offset;
  ld.local.b32 %word, [%at];
  ld.param.b32 %k, [words+12];
  add.u32 %word, %word, %k;
  st.param.b32 [result], %word;
  ret;
}
.func (.param .align 4 .b8 result[8]) select(.param .align 4 .b8 words[16], .param .b32 which);
.alias select, pick;
.entry k(.param .u64 .ptr out) {
  .reg .b32 %t, %a, %b, %c;
  .reg .b64 %p, %q;
  mov.u32 %t, %tid.x;
  call (%a), triangle, (%t, 3);
  and.b32 %b, %t, 3;
  {
    .param .align 4 .b8 words[16];
    .param .b32 which;
    .param .align 4 .b8 result[8];
    st.param.b32 [words], 100;
    st.param.b16 [words+4], 200;
    st.param.b16 [words+6], 0;
    st.param.b32 [words+8], %t;
    st.param.b32 [words+12], 5;
    st.param.b32 [which], %b;
    call (result), select, (words, which);
    ld.param.b32 %b, [result];
    ld.param.b32 %c, [result+4];
  }
  ld.param.u64 %p, [out];
  mul.wide.u32 %q, %t, 12;
  add.u64 %p, %p, %q;
  st.global.u32 [%p], %a;
  st.global.u32 [%p+4], %b;
  st.global.u32 [%p+8], %c;
  ret;
}
"""


def test_alloca_aliases_and_other_ways_to_pass_values(cu, tmp_path):
    (tmp_path / "k.ptx").write_text(PTX)
    out, t = cu.zeros((40, 3), np.int32), np.arange(40)
    cu.bindkernel(tmp_path / "k.ptx", "k", "pointer")(1, 40)(out)
    expected = [3 * t * (t + 1) // 2, np.choose(t % 4, [100, 200, t, 5]) + 5, 0x11223344 | t % 2 * 0xFF00]
    np.testing.assert_array_equal(out, np.stack(expected, 1))
