"""Integer instructions, against the definitions in the PTX ISA."""

import operator

import numpy as np
import pytest
from assembly import Case, build, check, clamp, pack, parts, signed, width

TYPES = ["s16", "u16", "s32", "u32", "s64", "u64"]
RELATIONS = {name: getattr(operator, name) for name in ["eq", "ne", "lt", "le", "gt", "ge"]}


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def bit(number, index):
    return number >> index & 1


def sums_and_products(t):
    bits = width(t)
    rules = {"add": operator.add, "sub": operator.sub, "mul.lo": operator.mul, "min": min, "max": max}
    for name, rule in rules.items():
        yield Case(f"{name}.{t} d, a, b", f"{t} {t} {t}", rule)
    yield Case(f"mad.hi.{t} d, a, b, c", f"{t} {t} {t} {t}", lambda a, b, c: (a * b >> bits) + c)
    yield Case(f"sad.{t} d, a, b, c", f"{t} {t} {t} {t}", lambda a, b, c: abs(a - b) + c)
    if bits < 64:
        wide = f"{t[0]}{2 * bits}"
        yield Case(f"mad.wide.{t} d, a, b, c", f"{wide} {t} {t} {wide}", lambda a, b, c: a * b + c)
    if bits == 32:

        def low_24(x):
            return parts(x, 24, 1, t == "s32")[0]

        yield Case(f"mul24.lo.{t} d, a, b", f"{t} {t} {t}", lambda a, b: low_24(a) * low_24(b))
        yield Case(
            f"mad24.hi.{t} d, a, b, c", f"{t} {t} {t} {t}", lambda a, b, c: (low_24(a) * low_24(b) >> 16) + c
        )
    if t[0] == "s":
        yield Case(f"abs.{t} d, a", f"{t} {t}", abs)
        yield Case(f"neg.{t} d, a", f"{t} {t}", operator.neg)
    if t == "s32":
        yield Case("add.sat.s32 d, a, b", "s32 s32 s32", lambda a, b: clamp(a + b, t))
        yield Case("sub.sat.s32 d, a, b", "s32 s32 s32", lambda a, b: clamp(a - b, t))
        yield Case(
            "mad.hi.sat.s32 d, a, b, c", "s32 s32 s32 s32", lambda a, b, c: clamp((a * b >> 32) + c, t)
        )


def carries(t):
    top, types = 2 ** width(t), f"{t} {t} {t} {t}"
    yield Case(f"add.cc.{t} d, a, b; addc.{t} d, c, 0", types, lambda a, b, c: c + (a + b) // top)
    yield Case(f"sub.cc.{t} d, a, b; subc.{t} d, c, 0", types, lambda a, b, c: c - (a < b))
    yield Case(
        f"add.cc.{t} d, c, c; addc.cc.{t} d, a, b; addc.{t} d, 0, 0",
        types,
        lambda a, b, c: (a + b + 2 * c // top) // top,
    )
    yield Case(
        f"sub.cc.{t} d, 0, c; subc.cc.{t} d, a, b; subc.{t} d, 0, 0",
        types,
        lambda a, b, c: -(a < b + (c > 0)),
    )
    yield Case(f"mad.lo.cc.{t} d, a, b, c; madc.hi.{t} d, a, b, 0", types, lambda a, b, c: (a * b + c) // top)
    yield Case(f"sub.cc.{t} d, a, b; addc.{t} d, c, 0", types, lambda a, b, c: c + (a >= b))


def quotients(t):
    yield Case(f"mul.hi.{t} d, a, b", f"{t} {t} {t}", lambda a, b: a * b >> width(t))
    yield Case(f"div.{t} d, a, b", f"{t} {t} {t}", lambda a, b: quotient(a, b) if b else None)
    yield Case(f"rem.{t} d, a, b", f"{t} {t} {t}", lambda a, b: a - b * quotient(a, b) if b else None)
    for b in (7, 16):
        yield Case(f"div.{t} d, a, {b}", f"{t} {t} {t}", lambda a, _, b=b: quotient(a, b))


def comparisons():
    for t, (name, rule) in zip(TYPES * 2, [*RELATIONS.items(), *reversed(RELATIONS.items())], strict=True):
        yield Case(f"set.{name}.u32.{t} d, a, b", f"u32 {t} {t}", lambda a, b, rule=rule: -rule(a, b))
    for name, alias in {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.items():
        yield Case(
            f"set.{name}.f32.u32 d, a, b",
            "u32 u32 u32",
            lambda a, b, rule=RELATIONS[alias]: 0x3F800000 * rule(a, b),
        )
    yield Case("set.lt.f16.s32 d, a, b", "u16 s32 s32", lambda a, b: 0x3C00 * (a < b))
    for name, join in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
        yield Case(
            f"setp.lt.s32 p, c, 0; setp.gt.{name}.s32 p|q, a, b, !p; selp.u32 d, 1, 0, p; @q add.u32 d, d, 2",
            "u32 s32 s32 s32",
            lambda a, b, c, join=join: join(a > b, c >= 0) + 2 * join(a <= b, c >= 0),
        )
    yield Case("slct.u64.s32 d, a, b, c", "u64 u64 u64 s32", lambda a, b, c: a if c >= 0 else b)


def conversions():
    for to in ["s8", "u8", *TYPES]:
        for t in ["s16", "u32", "s64", "u64"]:

            def read(x, to=to):
                return parts(x, width(to), 1, to[0] == "s")[0]

            yield Case(f"cvt.{to}.{t} d, a", f"u64 {t}", read)
            if any(clamp(limit, to) != limit for limit in (clamp(-(2**64), t), clamp(2**64, t))):
                yield Case(f"cvt.sat.{to}.{t} d, a", f"u64 {t}", lambda a, to=to: clamp(a, to))
    yield Case("cvt.s32.s8 d, a", "s32 u32", lambda a: signed(a, 8))


def nth_set_bit(mask, base, offset):
    if offset == 0:
        return base if bit(mask, base) else -1
    found = [i for i in (range(base, 32) if offset > 0 else range(base, -1, -1)) if bit(mask, i)]
    return found[abs(offset) - 1] if abs(offset) <= len(found) else -1


def bit_fields(t):
    bits, raw = width(t), f"b{width(t)}"

    def extract(a, position, length):
        position, length = position & 255, length & 255
        fill = bit(a, min(position + length, bits) - 1) if t[0] == "s" and length else 0
        return pack(
            [bit(a, position + i) if i < length and position + i < bits else fill for i in range(bits)], 1
        )

    def insert(a, position, length):
        position, length = position & 255, length & 255
        return pack(
            [
                bit(a, i - position) if position <= i < position + length else 1 - bit(a, i)
                for i in range(bits)
            ],
            1,
        )

    def highest(a):
        return (~a if a < 0 else a).bit_length() - 1

    yield Case(f"shr.{t} d, a, b", f"{t} {t} count", operator.rshift)
    if t[0] == "u":
        yield Case(f"shl.{raw} d, a, b", f"{t} {t} count", lambda a, b: a << min(b, 64))
        yield Case(f"cnot.{raw} d, a", f"{t} {t}", lambda a: int(a == 0))
    if bits == 16:
        return
    yield Case(f"bfe.{t} d, a, b, c", f"{t} {t} count count", extract)
    yield Case(f"bfind.{t} d, a", f"u32 {t}", highest)
    yield Case(
        f"bfind.shiftamt.{t} d, a", f"u32 {t}", lambda a: bits - 1 - highest(a) if highest(a) >= 0 else -1
    )
    if t[0] == "u":
        yield Case(f"not.{raw} d, a; bfi.{raw} d, a, d, b, c", f"{t} {t} count count", insert)
        yield Case(f"popc.{raw} d, a", f"u32 {t}", int.bit_count)
        yield Case(f"clz.{raw} d, a", f"u32 {t}", lambda a: bits - a.bit_length())
        yield Case(f"brev.{raw} d, a", f"{t} {t}", lambda a: pack(parts(a, 1, bits)[::-1], 1))


def word_operations():
    for mode, count in {"clamp": lambda n: min(n, 32), "wrap": lambda n: n % 32}.items():
        yield Case(
            f"shf.l.{mode}.b32 d, a, b, c",
            "u32 u32 u32 count",
            lambda a, b, c, n=count: (b << 32 | a) << n(c) >> 32,
        )
        yield Case(
            f"shf.r.{mode}.b32 d, a, b, c",
            "u32 u32 u32 count",
            lambda a, b, c, n=count: (b << 32 | a) >> n(c),
        )
        yield Case(
            f"bmsk.{mode}.b32 d, a, b",
            "u32 count count",
            lambda a, b, n=count: pack([n(a) <= i < n(a) + n(b) for i in range(32)], 1),
        )
        for t in ("s32", "u32"):
            yield Case(
                f"szext.{mode}.{t} d, a, b",
                "u32 u32 count",
                lambda a, b, n=count, t=t: n(b) and parts(a, n(b), 1, t == "s32")[0],
            )
    yield Case(
        "sub.s32 c, c, 16; fns.b32 d, a, b, c",
        "u32 u32 count count",
        lambda a, b, c: nth_set_bit(a, b, signed(c - 16, 32)) if b < 32 else None,
    )
    yield Case("lop3.b32 d, a, b, c, 0x1A", "u32 u32 u32 u32", lambda a, b, c: (a & b | c) ^ a)
    yield Case(
        "setp.lt.u32 q, a, b; lop3.and.b32 d|p, a, b, c, 0x80, q; @p not.b32 d, d",
        "u32 u32 u32 u32",
        lambda a, b, c: ~(a & b & c) if a & b & c and a < b else a & b & c,
    )

    def permute(a, b, selectors):
        chosen = [(parts(b << 32 | a, 8, 8)[s % 8], s >= 8) for s in selectors]
        return pack([-bit(byte, 7) if spreads_sign else byte for byte, spreads_sign in chosen], 8)

    yield Case("prmt.b32 d, a, b, c", "u32 u32 u32 u32", lambda a, b, c: permute(a, b, parts(c, 4, 4)))
    modes = {
        "f4e": lambda c, i: c + i,
        "b4e": lambda c, i: (c - i) % 8,
        "rc8": lambda c, i: c,
        "ecl": max,
        "ecr": min,
        "rc16": lambda c, i: c % 2 * 2 + i % 2,
    }
    for mode, source in modes.items():
        yield Case(
            f"prmt.b32.{mode} d, a, b, c",
            "u32 u32 u32 u32",
            lambda a, b, c, source=source: permute(a, b, [source(c % 4, i) for i in range(4)]),
        )
    yield Case(
        "{ .reg .b16 w, x, y, z; mov.b64 {w, x, y, z}, a; mov.b64 d, {z, w, y, x}; }",
        "u64 u64",
        lambda a: pack([parts(a, 16, 4)[i] for i in (3, 0, 2, 1)], 16),
    )
    yield Case(
        "{ .reg .b128 w, x; mov.b128 w, {a, b}; mov.b128 x, w; mov.b128 {b, a}, x; sub.u64 d, a, b; }",
        "u64 u64 u64",
        lambda a, b: b - a,
    )


VIDEO = {
    "vadd": operator.add,
    "vsub": operator.sub,
    "vabsdiff": lambda a, b: abs(a - b),
    "vmin": min,
    "vmax": max,
    "vavrg": lambda a, b: (a + b + (a + b >= 0)) >> 1,
}
WORDS = "u32 u32 u32 u32"


def packed_video(count, name, rule, t):
    bits, letter = 32 // count, "b" if count == 4 else "h"

    def results(a, b):
        return list(map(rule, parts(a, bits, count, t == "s32"), parts(b, bits, count, t == "s32")))

    if name in RELATIONS:
        yield Case(f"vset{count}.{t}.{t}.{name} d, a, b, c", WORDS, lambda a, b, c: pack(results(a, b), bits))
        return
    stem = f"{name}{count}.{t}.{t}.{t}"
    yield Case(
        f"{stem}.sat d, a, b, c",
        WORDS,
        lambda a, b, c: pack([clamp(x, f"{t[0]}{bits}") for x in results(a, b)], bits),
    )
    yield Case(f"{stem}.add d, a, b, c", WORDS, lambda a, b, c: c + sum(results(a, b)))
    if name == "vsub":
        swapped = "a.b7654, b.b3210" if count == 4 else "a.h32, b.h10"
        yield Case(
            f"{stem} d.{letter}1, {swapped}, c",
            WORDS,
            lambda a, b, c: pack(
                [results(b, a)[i] if i == 1 else old for i, old in enumerate(parts(c, bits, count))], bits
            ),
        )


def video():
    for count in (2, 4):
        for i, (name, rule) in enumerate((VIDEO | RELATIONS).items()):
            yield from packed_video(count, name, rule, "s32" if (i + count // 2) % 2 else "u32")
    for name in ["vadd", "vsub", "vabsdiff", "vmin", "vmax"]:
        yield Case(
            f"{name}.s32.u32.s32.sat d, a, b",
            "s32 u32 s32",
            lambda a, b, rule=VIDEO[name]: clamp(rule(a, b), "s32"),
        )
    yield Case(
        "vsub.s32.s32.u32.min d, a.h1, b.b2, c",
        "s32 s32 u32 s32",
        lambda a, b, c: min((a >> 16) - (b >> 16 & 255), c),
    )
    yield Case(
        "vadd.u32.u32.u32.sat d.b1, a.b0, b.b3, c",
        WORDS,
        lambda a, b, c: c & ~0xFF00 | min((a & 255) + (b >> 24), 255) << 8,
    )
    yield Case(
        "vshl.u32.u32.u32.clamp.add d, a, b, c", "u32 u32 count u32", lambda a, b, c: (a << min(b, 32)) + c
    )
    yield Case("vshr.s32.s32.u32.wrap d, a, b", "s32 s32 count", lambda a, b: a >> b % 32)
    yield Case("vset.s32.u32.lt.add d, a, b, c", "u32 s32 u32 u32", lambda a, b, c: (a < b) + c)
    yield Case("vmad.s32.s32.s32.sat d, a, b, c", "s32 s32 s32 s32", lambda a, b, c: clamp(a * b + c, "s32"))
    yield Case(
        "vmad.u32.u32.u32.po.shr7 d, a.h0, b.b1, c",
        WORDS,
        lambda a, b, c: (a % 65536 * (b >> 8 & 255) + c + 1) >> 7,
    )


def dot_products():
    for s, t in [("s32", "u32"), ("u32", "s32")]:

        def dot(a, b, c, count, first, s=s, t=t):
            return c + sum(
                map(
                    operator.mul, parts(a, 32 // count, count, s == "s32"), parts(b, 8, 4, t == "s32")[first:]
                )
            )

        for name, shape in {"dp4a": (4, 0), "dp2a.lo": (2, 0), "dp2a.hi": (2, 2)}.items():
            yield Case(
                f"{name}.{s}.{t} d, a, b, c",
                WORDS,
                lambda a, b, c, dot=dot, shape=shape: dot(a, b, c, *shape),
            )


def packing():
    for t in ["u16", "s16"]:
        yield Case(
            f"cvt.pack.sat.{t}.s32 d, a, b",
            "u32 s32 s32",
            lambda a, b, t=t: pack([clamp(b, t), clamp(a, t)], 16),
        )
    for t in ["u8", "s8", "s4", "u2"]:
        yield Case(
            f"cvt.pack.sat.{t}.s32.b32 d, a, b, c",
            "u32 s32 s32 u32",
            lambda a, b, c, t=t: pack([clamp(b, t), clamp(a, t)], width(t)) | c << 2 * width(t),
        )


def pairs():
    rules = {"add": operator.add, "min": min, "max": max}
    for name, t in [(name, t) for name in rules for t in "su"] + [("min.relu", "s"), ("max.relu", "s")]:

        def reference(a, b, name=name, t=t):
            results = map(rules[name[:3]], parts(a, 16, 2, t == "s"), parts(b, 16, 2, t == "s"))
            return pack([max(x, 0) if "relu" in name else x for x in results], 16)

        yield Case(f"{name}.{t}16x2 d, a, b", "u32 u16x2 u16x2", reference)
    yield Case("min.relu.s32 d, a, b", "s32 s32 s32", lambda a, b: max(min(a, b), 0))


FAMILIES = {
    "sums": (
        [case for t in TYPES for case in sums_and_products(t)] + [*carries("u32"), *carries("u64")],
        None,
    ),
    "comparisons": ([*comparisons(), *conversions()], None),
    "bits": ([case for t in TYPES for case in bit_fields(t)] + [*word_operations()], None),
    "video": ([*video(), *dot_products()], None),
    "packing": ([*packing()], 75),
    "pairs": ([*pairs()], 90),
}
QUOTIENTS = [case for t in TYPES for case in quotients(t)]


@pytest.mark.parametrize("family", FAMILIES)
def test_family(cu, family):
    check(cu, *FAMILIES[family])


def test_quotients_and_high_products(each_cu):
    check(each_cu, QUOTIENTS)


def test_integers_of_128_bits(cu):
    rules = {
        "a + b": operator.add,
        "a - b": operator.sub,
        "a * b": operator.mul,
        "a / b": quotient,
        "(unsigned __int128)a % b": lambda a, b: a % 2**128 % (b % 2**128),
        "a >> (b & 127)": lambda a, b: a >> (b & 127),
        "a < b ? a : ~b": lambda a, b: a if a < b else ~b,
        "(double)a": lambda a, b: int(float(a)),
        "copied(in + i)": lambda a, b: a,
    }
    lines = "".join(f"out[{row} * 64 + i] = {text};" for row, text in enumerate(rules))
    source = f"""__device__ __int128 copied(const __int128 *from) {{
          __int128 value;
          asm("ld.b128 %0, [%1];" : "=q"(value) : "l"(from));
          return value; }}
        __global__ void k(__int128 *out, const __int128 *in) {{
          int i = threadIdx.x; __int128 a = in[i], b = in[64 + i]; {lines} }}"""
    words = np.random.default_rng(0).integers(1, 2**64, (128, 2), np.uint64)
    words[64::2, 1] = 0
    out = cu.zeros((len(rules), 64, 2), np.uint64)
    build(cu, source, options=["--device-int128"])(1, 64)(out, cu.array(words))
    numbers = [signed(pack(pair, 64), 128) for pair in words.tolist()]
    for (text, rule), results in zip(rules.items(), out.numpy().tolist(), strict=True):
        expected = [x % 2**128 for x in map(rule, numbers[:64], numbers[64:])]
        assert [pack(pair, 64) for pair in results] == expected, text
