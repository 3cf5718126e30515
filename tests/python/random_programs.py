"""Seeded generators of kernels whose results are fully defined."""

import math
import random

import numpy as np

SIZE = 1024


class Program:
    """All arithmetic is unsigned or cannot overflow, so the two compilers must agree."""

    early_exit = "{ out[4 * i] = a; return; }"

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
            return f"if ({test}) {pick(['break;', 'continue;'] * 2 * in_loop + [self.early_exit])}"
        if kind < 0.75:
            branches = [self.statements(depth - 1, names, in_loop) for _ in range(pick([1, 2]))]
            return f"if ({test}) {{ {'} else {'.join(branches)} }}"
        self.loops += 1
        j, first, step = f"j{self.loops}", pick(["0", "threadIdx.x % 4"]), pick([1, 1, 2, "gridDim.x"])
        head = f"unsigned {j} = {first}; {j} < {self.expression(1, names)} % 7; {j} += {step}"
        return f"for ({head}) {{ {self.statements(depth - 1, [*names, j], True)} }}"


TYPES = {
    "uint8": "unsigned char",
    "int16": "short",
    "uint32": "unsigned",
    "uint64": "unsigned long long",
    "float32": "float",
    "float64": "double",
}
INTEGERS = list(TYPES)[:4]
BLOCKS = [
    *[(x, 1, 1) for x in (7, 32, 33, 64, 96, 100, 128, 128, 192, 250, 256, 256)],
    *[
        (x, y, 1)
        for x, y in ((16, 16), (16, 16), (32, 8), (32, 3), (8, 8), (64, 2), (4, 16), (12, 5), (40, 3))
    ],
    *[(8, 4, 4), (4, 4, 4), (16, 2, 3), (5, 3, 7), (1, 9, 2)],
]
ATOMICS = ["Add", "Min", "Max", "And", "Or", "Xor"]
BINS = 16


class CooperatingProgram(Program):
    """Its threads share memory and meet at barriers, but never race.

    Thread t of the n in a block is thread i of `total`. A cell of a global array that is written belongs to
    one thread for the whole kernel, or gets only one kind of commutative atomic. A cell of shared memory has
    one writer between two barriers, and then no other reader. Floats hold small integers, so sums are exact.

    It needs three macros: MEET(target, call) assigns the result of a call in which threads meet, LEAVE
    returns, and UNROLL may unroll a loop.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.seed, self.loops = seed, 0
        pick, some = (
            self.random.choice,
            lambda items, most: self.random.sample(items, self.random.randint(1, most)),
        )
        self.block, self.grid = pick(BLOCKS), pick([(1, 1), (3, 1), (5, 1), (2, 2), (11, 1)])
        self.threads = math.prod(self.block)
        self.total = self.threads * math.prod(self.grid)
        self.dtypes = {name: pick(INTEGERS) for name in ["table", "cells", "rows", "stream", "s", "own"]}
        self.cell_step = pick([1, 1, 1, 2, 3, 5, None])
        permuted = pick(["i", "i", "total - 1 - i", "i * 257 % total", "order[i]", "t * (total / n) + i / n"])
        self.cell = f"({permuted}) * {self.cell_step or 'pitch'}"
        self.row = pick(
            ["i * pitch + {}", "i * pitch + {}", "{} * total + i", "(size_t)order[i] * pitch + {}"]
        )

        # The code generator lays out a kernel by what it uses, so each uses only some things.
        self.effects = some([self.scatter, self.walk_row, self.stride, self.atomic, self.use_local], 4)
        self.meetings = some([self.exchange, self.tree, self.tiles, self.scan, self.count, self.compact], 3)
        if seed % 5 == 4:
            self.meetings = []
        has_warps = seed % 3 == 0
        self.meetings += [self.warp_step] * 2 * has_warps
        self.all_stay = has_warps or self.random.random() < 0.5
        self.early_exit = "a += 1;" if self.all_stay else "{ out[4 * i] = a; LEAVE; }"

        place = "(threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x"
        size = "blockDim.x * blockDim.y * blockDim.z"
        if self.threads == self.block[0]:
            place, size = "threadIdx.x", "blockDim.x"
        start = "".join(f"unsigned {name} = {self.expression(1, ['i', 't'])};\n" for name in "abc")
        self.body = f"""const unsigned t = {place}, n = {pick([size, self.threads])};
            const unsigned i = (blockIdx.y * gridDim.x + blockIdx.x) * n + t;
            const unsigned total = n * gridDim.x * gridDim.y;
            {start} {self.declarations()} {self.together(2, list("itabc"), 3)}
            out[4 * i] = a; out[4 * i + 1] = b; out[4 * i + 2] = c;"""

    def arguments(self, run):
        """By name: arrays with no room to spare, and unsigned scalars."""
        generator = np.random.default_rng([self.seed, run])

        def noise(count, dtype="uint32"):
            return np.frombuffer(generator.bytes(count * np.dtype(dtype).itemsize), dtype).copy()

        pitch = int(generator.choice([2, 3, 4, 8, 16, 17, 32, 40]))
        length = int(generator.integers(1, 4 * self.total))
        cells = (self.total - 1) * (self.cell_step or pitch) + 1
        counts = {"table": self.total * pitch, "cells": cells, "rows": self.total * pitch, "stream": length}
        return {
            "out": noise(4 * self.total),
            "in": noise(SIZE),
            "order": generator.permutation(self.total).astype(np.uint32),
            **{name: noise(count, self.dtypes[name]) for name, count in counts.items()},
            "bins": noise(BINS * len(ATOMICS)),
            "wide_bins": noise(BINS, "uint64"),
            "real_bins": np.zeros(BINS, np.float32),
            "pitch": pitch,
            "length": length,
            "p": int(generator.choice([0, 1, 2, 3, 7, 33, 2**31, 2**32 - 5])),
            "q": int(generator.integers(0, 2**32)),
        }

    def parameters(self):
        return ", ".join(
            f"unsigned {name}" if isinstance(value, int) else f"{TYPES[value.dtype.name]} *{name}"
            for name, value in self.arguments(0).items()
        )

    def declarations(self):
        text = ""
        if self.use_local in self.effects:
            text += f"{TYPES[self.dtypes['own']]} own[6] = {{1, 2, 3, 4, 5, 6}}; own[t % 6] = a;\n"
        if set(self.meetings) - {self.warp_step}:  # Threads that leave early leave defined values behind.
            text += f"""__shared__ {TYPES[self.dtypes["s"]]} s[{2 * self.threads}];
                s[t] = a; s[n + t] = b; __syncthreads();"""
        return text

    def counter(self):
        self.loops += 1
        return f"j{self.loops}"

    def update(self, target, names):
        return f"{target} {self.random.choice(['=', '+=', '^='])} {self.expression(2, names)};"

    def absorb(self, value):
        """Every bit of `value` reaches the result."""
        name, wide = self.random.choice("abc"), f"(unsigned long long)({value})"
        return f"{name} = {name} * 3 + (unsigned)({wide} + ({wide} >> 32));"

    # What a thread does on its own, under any control flow.

    def expression(self, depth, names):
        if depth == 0 or self.random.random() < 0.85:
            return super().expression(depth, names)
        index = self.random.choice(
            [
                *["i", "t", "i / 2", "2 * i + 1", "total - 1 - i", "order[i]", "i * pitch", "i + p % total"],
                *[
                    "i * pitch + q % pitch",
                    "threadIdx.x * pitch + threadIdx.y",
                    "(i ? i - 1 : 0)",
                    "blockIdx.x",
                ],
                f"{self.expression(depth - 1, names)} % (total * pitch)",
            ]
        )
        return f"(unsigned)(table[{index}]{' >> 29' * (self.dtypes['table'] == 'uint64')})"

    def statement(self, depth, names, in_loop):
        if self.random.random() < 0.35:
            return self.random.choice(self.effects)(names)
        return super().statement(depth, names, in_loop)

    def statements(self, depth, names, in_loop):
        return "\n".join(self.statement(depth, names, in_loop) for _ in range(self.random.randint(1, 2)))

    def scatter(self, names):
        cell = f"cells[{self.cell}]"
        return self.random.choice(["", self.absorb(cell)]) + self.update(cell, names)

    def walk_row(self, names):
        j, pick = self.counter(), self.random.choice
        end = pick(["pitch", "pitch", "pitch - 1", f"{self.expression(1, names)} % pitch"])
        place = self.row.format(j)
        step = pick([self.absorb(f"table[{place}] ^ in[{j}]"), self.update(f"rows[{place}]", [*names, j])])
        step += pick(["", self.absorb(f"rows[{place}]")])
        return f"for (unsigned {j} = 0; {j} < {end}; {j} += {pick([1, 1, 2])}) {{ {step} }}"

    def stride(self, names):
        j, kind = self.counter(), self.random.choice(["int", "unsigned", "size_t"])
        step = self.random.choice(["", self.absorb(f"stream[{j}]")])
        step += self.update(f"stream[{j}]", [*names, f"(unsigned){j}"])
        return f"for ({kind} {j} = i; {j} < ({kind})length; {j} += total) {{ {step} }}"

    def bin(self, names):
        return self.random.choice(
            ["0", f"t % {BINS}", f"t / 32 % {BINS}", f"{self.expression(1, names)} % {BINS}"]
        )

    def atomic(self, names):
        kind, value = self.random.randrange(len(ATOMICS)), self.expression(1, names)
        place = f"&bins[{kind * BINS} + {self.bin(names)}]"
        return self.random.choice(
            [
                f"atomic{ATOMICS[kind]}({place}, {value});",
                f"atomic{ATOMICS[kind]}({place}, {value});",
                f"atomicAdd(&wide_bins[{self.bin(names)}], {value} * 0x10001ull);",
                f"atomicAdd(&real_bins[{self.bin(names)}], (float)({value} % 3) - 1);",
            ]
        )

    def use_local(self, names):
        first, second = (
            self.random.choice(["2", "p % 6", f"{self.expression(1, names)} % 6"]) for _ in range(2)
        )
        return self.update(f"own[{first}]", names) + self.absorb(f"own[{second}]")

    # What all threads of a block do together.

    def uniform(self, names):
        counters = [name for name in names if name.startswith("r")]
        # The last is the same in all threads, though no compiler can tell.
        return self.random.choice(
            [*counters, "p", "q", "(q >> 4)", "(blockIdx.x + p)", "(q + order[i] / total)"]
        )

    def together(self, depth, names, count):
        return "\n".join(self.phase(depth, names) for _ in range(count))

    def phase(self, depth, names):
        kind, pick = self.random.random(), self.random.choice
        if kind < 0.25 or not self.meetings:
            return self.statements(2, names, False)
        if kind < 0.7 or depth == 0:
            return f"{{ {pick(self.meetings)(names)} }}"
        if kind < 0.82:
            branches = [self.together(depth - 1, names, pick([1, 2])) for _ in range(pick([1, 2]))]
            return f"if ({self.uniform(names)} % 3) {{ {'} else {'.join(branches)} }}"
        r = self.counter().replace("j", "r")
        inner = [*names, r]
        jump = pick(["", "", f"if ({self.uniform(inner)} % 4 == 1) {pick(['break', 'continue'])};"])
        body = f"{self.phase(depth - 1, inner)} {jump} {self.phase(depth - 1, inner)}"
        return f"for (unsigned {r} = 0; {r} < {self.uniform(names)} % 3 + 1; ++{r}) {{ {body} }}"

    def some_threads(self, names):
        return self.random.choice(
            [
                *["true", "true", "t == 0", "t < 32", "t >= 64", "t < n / 2", "t % 2", "threadIdx.y == 1"],
                *[
                    "threadIdx.x < 3",
                    f"t < {self.uniform(names)} % n",
                    "t == n - 1",
                    self.condition(1, names),
                ],
            ]
        )

    def exchange(self, names):
        pick = self.random.choice
        transposed = "threadIdx.x * (n / blockDim.x) + t / blockDim.x"
        written = pick(
            ["t", "t", "n + t", "n - 1 - t", "2 * t", "t * 257 % n", "(t + p % n) % n", transposed]
        )
        places = [
            "0",
            "t + 1",
            "t ^ 1",
            "n - 1 - t",
            "2 * t + 1",
            "t / 2",
            "threadIdx.y",
            "threadIdx.x",
            transposed,
        ]
        places += ["q % n", "t + q % n", f"{self.expression(1, names)} % (2 * n)"]
        return f"""if ({self.some_threads(names)}) {self.update(f"s[{written}]", names)}
            __syncthreads();
            if ({self.some_threads(names)}) {self.absorb(f"s[{pick(places)}]")}
            {self.statements(1, [*names, f"(unsigned)s[{pick(places)}]"], False)}
            __syncthreads();"""

    def tree(self, names):
        pick, operator = self.random.choice, self.random.choice(["+=", "^=", "-="])
        half = 1 << (self.threads - 1).bit_length() - 1
        guard = "" if 2 * half == self.threads else " && t + d < n"
        step = f"if (t < d{guard}) s[t] {operator} s[t + d]; __syncthreads();"
        kind, first = pick(["int", "unsigned"]), "n / 2" if guard == "" else half
        steps = pick(
            [
                f"for ({kind} d = {first}; d > 0; d {pick(['/= 2', '>>= 1'])}) {{ {step} }}",
                "".join(f"{{ const unsigned d = {half >> k}; {step} }}" for k in range(half.bit_length())),
                f"""for (unsigned d = 1; d < n; d *= 2) {{
                    if (t % (2 * d) == 0 && t + d < n) s[t] {operator} s[t + d];
                    __syncthreads(); }}""",
                f"""for (unsigned d = 1; d < n; d *= 2) {{
                    unsigned k = 2 * d * t;
                    if (k + d < n) s[k] {operator} s[k + d];
                    __syncthreads(); }}""",
            ]
        )
        return f"""s[t] = {self.expression(1, names)}; __syncthreads(); {steps}
            if ({pick(["t == 0", "true"])}) {self.absorb("s[0]")} __syncthreads();"""

    def scan(self, names):
        return f"""s[t] = {self.expression(1, names)}; __syncthreads();
            for (unsigned d = 1; d < n; d *= 2) {{
                auto before = t >= d ? s[t - d] : 0;
                __syncthreads(); s[t] += before; __syncthreads(); }}
            {self.absorb("s[t]")} __syncthreads();"""

    def tiles(self, names):
        if not self.all_stay:  # These tiles have no initial values.
            return self.exchange(names)
        pick = self.random.choice
        width, height = self.block[0], self.threads // self.block[0]
        kind, depth = pick(["float", "float", "double", "unsigned"]), min(width, height if height > 1 else 16)
        right = "right[j][threadIdx.x]" if height > 1 else "right[0][(threadIdx.x + j) % blockDim.x]"
        return f"""__shared__ {kind} left[{height}][{width + pick([0, 1])}], right[{height}][{width}];
            const unsigned y = {"threadIdx.z * blockDim.y + " * (self.block[2] > 1)} threadIdx.y;
            {kind} sum = 0;
            for (unsigned k = 0; k < {pick(["pitch % 5", "2"])}; ++k) {{
                left[y][threadIdx.x] = {self.expression(1, [*names, "k"])} % 16;
                right[y][threadIdx.x] = in[(k * n + t) % {SIZE}] % 16;
                __syncthreads();
                {pick(["", "UNROLL"])}
                for (int j = 0; j < {pick([depth, f"min(pitch, {depth}u)"])}; ++j)
                    sum += left[y][j] * {right};
                __syncthreads(); }}
            {self.absorb("sum")}"""

    def count(self, names):
        if not self.all_stay:
            return self.scan(names)
        kind, cast = self.random.choice(ATOMICS), self.random.choice(["int", "unsigned"])
        vote = self.random.choice(["count", "or", "and"])
        return f"""__shared__ {cast} tally[{BINS}];
            for (unsigned k = t; k < {BINS}; k += n) tally[k] = in[k];
            __syncthreads();
            if ({self.some_threads(names)})
                atomic{kind}(&tally[{self.bin(names)}], ({cast}){self.expression(2, names)});
            __syncthreads();
            {self.absorb(f"tally[t % {BINS}]")} unsigned votes;
            MEET(votes, __syncthreads_{vote}({self.some_threads(names)}));
            {self.absorb("votes")}"""

    def compact(self, names):
        """Tickets come in any order, but their holders' sum does not depend on it."""
        if not self.all_stay:
            return self.tree(names)
        return f"""__shared__ unsigned used, list[{self.threads}];
            if (t == 0) used = 0;
            __syncthreads();
            if ({self.some_threads(names)}) list[atomicAdd(&used, 1u)] = {self.expression(1, names)};
            __syncthreads();
            unsigned sum = used;
            for (unsigned k = 0; k < used; ++k) sum += list[k];
            {self.absorb("sum")} __syncthreads();"""

    def warp_step(self, names):
        """The last warp may be short, so what comes from beyond it is dropped."""
        pick, value = self.random.choice, self.expression(1, names)
        width, by = pick([32, 32, 16, 4]), pick(["1", "2", "3", "p % 4"])
        source, vote = f"{self.expression(1, names)} % lanes", pick(["ballot", "ballot", "any", "all"])
        steps = [
            f"MEET(got, __shfl_sync(mask, {value}, {pick(['0', 'q % lanes', source])}));",
            f"MEET(got, __shfl_up_sync(mask, {value}, {by}, {width}));",
            f"MEET(got, __shfl_down_sync(mask, {value}, {by}, {width})); got *= t % 32 + {by} < lanes;",
            f"MEET(got, __shfl_xor_sync(mask, {value}, {by})); if ((t % 32 ^ {by}) >= lanes) got = 0;",
            f"MEET(got, __{vote}_sync(mask, {self.some_threads(names)}));",
            f"""got = {value};
                for (unsigned d = 16, other; d > 0; d /= 2) {{
                    MEET(other, __shfl_down_sync(mask, got, d));
                    if (t % 32 + d < lanes) got += other; }}""",
        ]
        return f"""const unsigned lanes = min(32u, n - t / 32 * 32), mask = ~0u >> (32 - lanes);
            if ({pick(["true", "true", "t < 32", "t / 32 % 2", "in[t / 32] & 1"])}) {{
                unsigned got; {pick(steps)} {self.absorb("got")} }}"""
