"""Random divergent programs give on the device what they give as host C++, a thread at a time.

OUTSPAN_TEST_SEEDS sets how many.
"""

import ctypes
import os
import random
import subprocess

import numpy as np
import pytest
from kernels import needs_compiler

pytestmark = needs_compiler

SEEDS = range(int(os.environ.get("OUTSPAN_TEST_SEEDS", "60")))
SIZE = 1024
PARAMETERS = "unsigned *out, const unsigned *in, unsigned p, unsigned q"
BLOCKS = [
    (32, 1, 1),
    (64, 1, 1),
    (100, 1, 1),
    (16, 4, 1),
    (8, 3, 2),
    (5, 7, 1),
    (2, 9, 2),
    (48, 2, 1),
    (8, 8, 2),
    (1, 1, 1),
]
HOST_PRELUDE = """
void __syncthreads() {}
struct Dim { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim = {3, 1, 1};
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
#define RUN(k) extern "C" void run_##k(unsigned *out, unsigned *in, unsigned p, unsigned q, Dim *block) { \\
  blockDim = *block; \\
  for (blockIdx.x = 0; blockIdx.x < 3; ++blockIdx.x) \\
  for (threadIdx.z = 0; threadIdx.z < block->z; ++threadIdx.z) \\
  for (threadIdx.y = 0; threadIdx.y < block->y; ++threadIdx.y) \\
  for (threadIdx.x = 0; threadIdx.x < block->x; ++threadIdx.x) k(out, in, p, q); }
"""


class Program:
    """All arithmetic is unsigned or cannot overflow, so the two compilers must agree."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0
        start = "".join(f"unsigned {name} = {self.expression(2, ['i'])};\n" for name in "abc")
        self.body = f"""unsigned i = blockIdx.x * blockDim.z + threadIdx.z;
            i = (i * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
            {start} {self.phases() if seed % 2 else self.statements(3, list("iabc"), False)}
            out[4 * i] = a; out[4 * i + 1] = b; out[4 * i + 2] = c;"""

    def phases(self):
        """Barriers change nothing here, but values must survive them."""
        first, second, third, last = (self.statements(2, list("iabc"), False) for _ in range(4))
        loop = f"for (unsigned r = 0; r < p % 4; ++r) {{ {second} __syncthreads(); {third} }}"
        return f"{first} {loop} if (q & 1) __syncthreads(); {last}"

    def constant(self):
        return self.random.choice(
            [0, 1, 2, 3, 4, 7, 8, 16, 31, 32, 33, 100, 255, 2**31 - 9, 2**31, 2**32 - 5, 2**32 - 1]
        )

    def expression(self, depth, names):
        pick = self.random.choice
        if depth == 0 or self.random.random() < 0.15:
            return pick(
                [*names, *names, "threadIdx.x", "threadIdx.y", "blockIdx.x", "p", "q", f"{self.constant()}u"]
            )
        x, y = self.expression(depth - 1, names), self.expression(depth - 1, names)
        shift, divisor = pick([1, 2, 3, 5, 6, 31]), pick([2, 3, 10, 32, 64, 100])
        forms = [
            f"{x} {pick('++--*&|^')} {y}",
            f"{x} {pick('+-*&|^')} {self.constant()}u",
            f"{x} {pick(['<<', '>>'])} {shift}",
            f"{x} {pick('/%')} {pick([f'{divisor}u', '(q | 1)'])}",
            f"(int){x} {pick([f'>> {shift}', f'/ {divisor}', f'% {divisor}'])}",
            f"{pick(['min', 'max'])}({x}, {y})",
            f"{pick(['min', 'max'])}((int){x}, (int){y})",
            f"({pick(['signed char', 'unsigned char', 'short', 'unsigned short'])}){x}",
            f"((long long){pick(['', '(int)'])}{x} * 5 + {y}) >> {pick([1, 32])}",
            f"{self.condition(depth - 1, names)} ? {x} : {y}",
            f"in[{x} % {pick([SIZE, 1000])}]",
            f"in[min({x}, {SIZE - 1}u)]",
        ]
        return f"(unsigned)({pick(forms)})"

    def condition(self, depth, names):
        x, y = self.expression(depth, names), self.expression(depth, names)
        relation, cast = self.random.choice(["<", "<=", ">", "==", "!="]), self.random.choice(["", "(int)"])
        return self.random.choice(
            [f"{cast}{x} {relation} {cast}{y}", f"({x} & {self.random.choice([1, 3, 8, 32])})"]
        )

    def statements(self, depth, names, in_loop):
        return "\n".join(self.statement(depth, names, in_loop) for _ in range(self.random.randint(1, 4)))

    def statement(self, depth, names, in_loop):
        pick, kind = self.random.choice, self.random.random()
        if depth == 0 or kind < 0.35:
            target = pick(["a", "b", "c", "out[4 * i + 3]"])
            return f"{target} {pick(['=', '+=', '^='])} {self.expression(3, names)};"
        test = f" {pick(['&&', '||'])} ".join(self.condition(1, names) for _ in range(pick([1, 1, 2])))
        if kind < 0.5:
            return (
                f"if ({test}) {pick(['break;', 'continue;'] * 2 * in_loop + ['{ out[4 * i] = a; return; }'])}"
            )
        if kind < 0.75:
            branches = [self.statements(depth - 1, names, in_loop) for _ in range(pick([1, 2]))]
            return f"if ({test}) {{ {'} else {'.join(branches)} }}"
        self.loops += 1
        j, first, step = f"j{self.loops}", pick(["0", "threadIdx.x % 4"]), pick([1, 1, 2, "gridDim.x"])
        head = f"unsigned {j} = {first}; {j} < {self.expression(1, names)} % 7; {j} += {step}"
        return f"for ({head}) {{ {self.statements(depth - 1, [*names, j], True)} }}"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    library = tmp_path_factory.mktemp("host") / "programs.so"
    kernels = [f"void k{seed}({PARAMETERS}) {{ {Program(seed).body} }} RUN(k{seed})" for seed in SEEDS]
    command = ["c++", "-w", "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
    subprocess.run(command, input="\n".join([HOST_PRELUDE, *kernels]), text=True, check=True)
    return ctypes.CDLL(str(library))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(cu, host, seed):
    program = Program(seed)
    kernel = cu.buildkernel(f"__global__ void k({PARAMETERS}) {{ {program.body} }}", "k")
    data = np.random.default_rng(seed).integers(0, 2**32, SIZE, np.uint32)
    for block in program.random.sample(BLOCKS, 2):
        p, q = program.constant(), program.constant()
        expected, size = np.zeros(12 * np.prod(block), np.uint32), np.array(block, np.uint32)
        host[f"run_k{seed}"](expected.ctypes, data.ctypes, ctypes.c_uint(p), ctypes.c_uint(q), size.ctypes)
        out = cu.zeros(len(expected), np.uint32)
        kernel(3, block)(out, cu.array(data), p, q)
        np.testing.assert_array_equal(out.numpy(), expected, program.body)
