"""Runs PTX instructions on edge values and random ones, and compares them with a function in Python."""

import itertools
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
import toolkit
from kernels import ON_GPU
from reals import REALS

SAMPLES = 640
REGISTERS = {16: ("unsigned short", "h"), 32: ("unsigned", "r"), 64: ("unsigned long long", "l")}


@dataclass(frozen=True)
class Case:
    """`text` computes d from a, b and c, and may use the predicates p and q.

    `types` names the type of d and then those of the sources. The reference gets signed types as signed
    numbers and all others as their bits, and gives None where the result is undefined. A `count` is a
    u32 that is mostly small.
    """

    text: str
    types: str
    reference: Callable


def width(name):
    bits = 32 if name == "count" else int(re.search(r"\d+", name)[0])
    return 2 * bits if name.endswith("x2") else bits


def signed(number, bits):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def clamp(number, name):
    bits = width(name)
    lowest = -(2 ** (bits - 1)) if name[0] == "s" else 0
    return min(max(number, lowest), lowest + 2**bits - 1)


def parts(number, bits, count, is_signed=False):
    fields = [number >> (bits * i) & (2**bits - 1) for i in range(count)]
    return [signed(field, bits) for field in fields] if is_signed else fields


def pack(numbers, bits):
    return sum(number % 2**bits << (bits * i) for i, number in enumerate(numbers))


def on_pairs(reference):
    return lambda *words: pack(map(reference, *(parts(word, 16, 2) for word in words)), 16)


def edges_of(name):
    if name in REALS:
        return REALS[name].edges()
    if name.endswith("x2"):
        edges = edges_of(name[:-2])
        return [pack(pair, 16) for pair in zip(edges, edges[3:] + edges[:3], strict=True)]
    if name == "count":
        return [0, 1, 7, 15, 16, 31, 32, 33, 63, 64, 65, 255, 256, 2**32 - 1]
    top = 2 ** width(name)
    half_way = 2 ** (width(name) // 2)
    return [
        0,
        1,
        2,
        3,
        127,
        128,
        half_way - 1,
        half_way,
        top // 2 - 1,
        top // 2,
        top // 2 + 1,
        top - 2,
        top - 1,
    ]


def sample_of(name, rng):
    if name in REALS:
        return REALS[name].sample(rng)
    if name.endswith("x2"):
        return pack([sample_of(name[:-2], rng) for _ in range(2)], 16)
    if name == "count":
        return rng.randrange(40)
    bits = width(name)
    number = rng.getrandbits(rng.choice([bits, rng.randint(1, bits)]))
    return rng.choice([number, -number]) % 2**bits


@cache
def inputs_for(names):
    """Each pair of edge values is there for the first two operands."""
    rng = random.Random(0)
    rows = [
        (*row, *(rng.choice(edges_of(name)) for name in names[2:]))
        for row in itertools.product(*map(edges_of, names[:2]))
    ]
    if len(names) == 1:
        rows += [(number,) for number in NEAR_LIMITS.get(names[0], [])]
    return rows + [tuple(sample_of(name, rng) for name in names) for _ in range(SAMPLES - len(rows))]


def near_limits(real):
    """Where a conversion to some other type overflows, underflows or ties."""
    limits = [2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64, -10, -14, -17, -24, -25, -126, -134, -150)]
    limits += [0.5, 1.5, 464, 61440, 65520, 1 + 2**-8, 1 + 2**-11, 1 + 2**-24, 2.0**128 - 2.0**103]
    return [
        (real.rounded(sign * limit) + step) % 2**real.bits
        for limit in limits
        for sign in (1, -1)
        for step in (-1, 0, 1)
    ]


NEAR_LIMITS = {name: near_limits(real) for name, real in REALS.items()}
NEAR_LIMITS |= {
    f"{kind}{bits}": [2 ** (bits - 2) + 2 ** (bits - 10) + step for step in (-1, 0, 1)]
    for kind in "su"
    for bits in (32, 64)
}


@cache
def expected_of(case):
    names = tuple(case.types.split()[1:])
    columns = zip(names, zip(*inputs_for(names), strict=True), strict=True)
    columns = [
        [signed(x, width(name)) for x in column] if name[0] == "s" else column for name, column in columns
    ]
    results = map(case.reference, *columns)
    return [x % 2 ** width(case.types.split()[0]) if isinstance(x, int) else x for x in results]


def statement(case, values):
    """Leaves the result in the C++ variable d."""
    bits = [width(name) for name in case.types.split()]
    declarations = "".join(f".reg .b{size} {name}; " for name, size in zip("dabc", bits, strict=False))
    moves = "".join(f"mov.b{size} {'dabc'[i]}, %{i}; " for i, size in enumerate(bits) if i > 0)
    operands = ", ".join(
        f'"{REGISTERS[size][1]}"(({REGISTERS[size][0]}){value})'
        for size, value in zip(bits[1:], values, strict=True)
    )
    text = f"{{ .reg .pred p, q; {declarations}{moves}{case.text}; mov.b{bits[0]} %0, d; }}"
    return f'{REGISTERS[bits[0]][0]} d; asm("{text}" : "={REGISTERS[bits[0]][1]}"(d) : {operands});'


def build(cu, source, architecture=None, options=()):
    """Skips the test on a GPU that is too old for it."""
    if architecture is not None:
        if ON_GPU and architecture > toolkit.architecture():
            pytest.skip(f"the GPU is older than sm_{architecture}")
        options = [*options, f"-arch=compute_{architecture}"]
    return cu.buildkernel(source, "k", options=options)


def compare(case, rows, results, expected):
    for row, result, wanted in zip(rows, results, expected, strict=True):
        assert wanted is None or wanted == result, (
            f"{case.text} of {[hex(x) for x in row]} is {result:#x}, "
            f"not {hex(wanted) if isinstance(wanted, int) else 'NaN'}"
        )


def check(cu, cases, architecture=None):
    """As the lanes of vectors, and in blocks of one thread, where every value is a scalar."""
    signatures = list(dict.fromkeys(tuple(case.types.split()[1:]) for case in cases))
    columns, lines = [], []
    for names in signatures:
        values = [f"x{len(columns) + i}" for i in range(len(names))]
        lines += [f"auto {value} = in[{value[1:]} * {SAMPLES} + i];" for value in values]
        columns += zip(*inputs_for(names), strict=True)
        for row, case in enumerate(cases):
            if tuple(case.types.split()[1:]) == names:
                lines.append(f"{{ {statement(case, values)} out[{row} * {SAMPLES} + i] = d; }}")
    source = (
        """__global__ void k(unsigned long long *out, const unsigned long long *in) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;\n"""
        + "\n".join(lines)
        + "}"
    )
    kernel, inputs = build(cu, source, architecture), cu.array(np.array(columns, np.uint64))
    for block in [32] if ON_GPU else [32, 1]:
        out = cu.zeros((len(cases), SAMPLES), np.uint64)
        kernel(SAMPLES // block, block)(out, inputs)
        for case, results in zip(cases, out.numpy().tolist(), strict=True):
            compare(case, inputs_for(tuple(case.types.split()[1:])), results, expected_of(case))
