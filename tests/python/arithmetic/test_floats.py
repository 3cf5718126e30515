"""Floating-point instructions whose results the PTX ISA fixes to the bit."""

import math
import operator
from functools import partial

import pytest
from assembly import Case, check, clamp, on_pairs, pack, parts, width
from reals import F16, F32, REALS, ROUNDINGS, AnyNan, Real, to_integer

ARITIES = {"add": 2, "sub": 2, "mul": 2, "fma": 3, "div": 2, "sqrt": 1, "rcp": 1}


def instruction(spelling, arity, rule):
    """Adds to `rule`, which is for one element, what .ftz, .sat, .relu and a packed type mean."""
    *modifiers, t = spelling.split(".")
    real = REALS[t.removesuffix("x2")]
    flush = real.flushed if "ftz" in modifiers else lambda bits: bits

    def reference(*operands):
        result = flush(rule(*map(flush, operands)))
        if "relu" in modifiers and result & real.sign:
            return 0
        return real.saturated(result) if "sat" in modifiers else result

    text = f"{spelling} {', '.join('dabc'[: arity + 1])}"
    return Case(text, " ".join([t] * (arity + 1)), on_pairs(reference) if t.endswith("x2") else reference)


def arithmetic(spelling):
    name, mode, *_, t = spelling.split(".")
    return instruction(
        spelling, ARITIES[name], partial(getattr(REALS[t.removesuffix("x2")], name), mode=mode)
    )


def extreme(spelling, arity=2):
    real = REALS[spelling.split(".")[-1].removesuffix("x2")]

    def rule(*operands):
        if "NaN" in spelling and any(math.isnan(real.value(x)) for x in operands):
            return real.sign - 1
        sizes = [x & ~real.sign if "abs" in spelling else x for x in operands]
        result = real.extreme(min if spelling.startswith("min") else max, *sizes)
        has_sign = "xorsign" in spelling and result is not real.nan
        return result | (operands[0] ^ operands[1]) & real.sign if has_sign else result

    return instruction(spelling, arity, rule)


def signs(t):
    real = REALS[t.removesuffix("x2")]
    for name, rule in {"abs": lambda a: a & ~real.sign, "neg": lambda a: a ^ real.sign}.items():
        for flush in ["", ".ftz"] if real in (F16, F32) else [""]:
            case = instruction(f"{name}{flush}.{t}", 1, rule)

            def has_nan(a):
                return any(math.isnan(real.value(x)) for x in parts(a, real.bits, 2))

            yield Case(
                case.text,
                case.types,
                lambda a, case=case, has_nan=has_nan: None if has_nan(a) else case.reference(a),
            )


def holds(name, x, y):
    if math.isnan(x) or math.isnan(y):
        return name == "nan" or name.endswith("u")
    return name == "num" if name in ("num", "nan") else getattr(operator, name[:2])(x, y)


RELATIONS = ["eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan"]


def comparisons(t, names):
    real = REALS[t]
    for name in names:

        def test(a, b, name=name):
            return holds(name, real.value(a), real.value(b))

        yield Case(f"set.{name}.u32.{t} d, a, b", f"u32 {t} {t}", lambda a, b, test=test: -test(a, b))
    if real in (F16, F32):
        yield Case(
            f"setp.lt.ftz.{t} p, a, b; selp.u32 d, 1, 0, p",
            f"u32 {t} {t}",
            lambda a, b: int(real.value(real.flushed(a)) < real.value(real.flushed(b))),
        )
    if real.bits > 16:
        return
    less, pairs = lambda a, b: real.value(a) < real.value(b), f"u32 {t}x2 {t}x2"
    yield Case(
        f"set.lt.{t}.f32 d, a, b", "u16 f32 f32", lambda a, b: real.rounded(int(F32.value(a) < F32.value(b)))
    )
    yield Case(f"set.lt.{t}x2.{t}x2 d, a, b", pairs, on_pairs(lambda a, b: real.rounded(int(less(a, b)))))
    yield Case(f"set.lt.u32.{t}x2 d, a, b", pairs, on_pairs(lambda a, b: -less(a, b)))
    yield Case(
        f"setp.lt.{t}x2 p|q, a, b; selp.u32 d, 1, 0, p; @q or.b32 d, d, 0x10000", pairs, on_pairs(less)
    )


def single_and_double(t):
    real = REALS[t]
    yield from (arithmetic(f"{name}.{mode}.{t}") for name in ARITIES for mode in ROUNDINGS)
    yield from (extreme(f"{name}.{t}") for name in ("min", "max"))
    for name, choose in {"min": min, "max": max}.items():
        for bits in (0, real.sign, real.rounded(1)):
            literal = f"0f{bits:08X}" if t == "f32" else f"0d{bits:016X}"
            yield Case(f"{name}.{t} d, {literal}, a", f"{t} {t}", partial(real.extreme, choose, bits))
    yield from signs(t)
    yield Case(f"copysign.{t} d, a, b", f"{t} {t} {t}", lambda a, b: a & real.sign | b & ~real.sign)
    yield from comparisons(t, RELATIONS if t == "f32" else ["lt", "geu"])

    def is_subnormal(x):
        return 0 < abs(x) < real.value(1 << real.fraction_bits)

    classes = {
        "finite": math.isfinite,
        "infinite": math.isinf,
        "number": lambda x: x == x,
        "notanumber": math.isnan,
        "subnormal": is_subnormal,
        "normal": lambda x: math.isfinite(x) and not is_subnormal(x),
    }
    for name, test in classes.items():
        yield Case(
            f"testp.{name}.{t} p, a; selp.u32 d, 1, 0, p",
            f"u32 {t}",
            lambda a, test=test: int(test(real.value(a))),
        )
    if t == "f64":
        return
    yield from (arithmetic(f"{name}.rn.ftz.f32") for name in ARITIES)
    yield from map(arithmetic, ["add.rn.sat.f32", "mul.rz.sat.f32", "fma.rp.ftz.sat.f32"])
    yield extreme("max.ftz.f32")
    flush, one, huge, tiny = F32.flushed, F32.rounded(1), F32.rounded(2.0**120), F32.rounded(2.0**-126) + 1
    beside_constants = {  # Some of these need no flush, and their neighbours do.
        f"add.rn.ftz.f32 d, a, 0f{one:08X}": lambda a: F32.add(a, one),
        f"add.rp.ftz.f32 d, a, 0f{one:08X}": lambda a: F32.add(a, one, "rp"),
        f"sub.rn.ftz.f32 d, a, 0f{tiny:08X}": lambda a: F32.sub(a, tiny),
        f"fma.rn.ftz.f32 d, a, 0f{huge:08X}, 0f{one:08X}": lambda a: F32.fma(a, huge, one),
        "mul.rn.ftz.f32 d, a, 0f3F000000": lambda a: F32.mul(a, F32.rounded(0.5)),
        "mul.ftz.f32 d, a, a; sub.ftz.f32 d, d, a": lambda a: F32.fma(a, a, a ^ F32.sign),
    }
    for text, rule in beside_constants.items():
        yield Case(text, "f32 f32", lambda a, rule=rule: flush(rule(flush(a))))
    yield Case(
        "slct.ftz.u32.f32 d, a, b, c",
        "u32 u32 u32 f32",
        lambda a, b, c: a if F32.value(F32.flushed(c)) >= 0 else b,
    )
    for mode, start in [("rm", 0x4B400001), ("rp", 0xCB400001), ("rz", 0x44000000)]:  # as in expf
        yield Case(
            f"cvt.sat.f32.f32 d, a; fma.{mode}.f32 d, d, 0f437C0000, 0f{start:X}",
            "f32 f32",
            lambda a, mode=mode, start=start: F32.fma(F32.saturated(a), 0x437C0000, start, mode),
        )


def narrow(t):
    real = REALS[t]
    for each in (t, f"{t}x2"):
        yield from (arithmetic(f"{name}.rn.{each}") for name in ("add", "sub", "mul", "fma"))
        yield from signs(each)
    yield from comparisons(t, ["eq", "ne", "le", "gtu", "nan"])
    # A product that ties, and a term that is lost in a float beside it.
    a, b = real.rounded(1.5), real.rounded(1) + 3
    yield Case(
        f"mov.b16 a, {a}; mov.b16 b, {b}; and.b16 c, c, 0x8001; fma.rn.{t} d, a, b, c",
        f"{t} {t} {t} {t}",
        lambda _a, _b, c: real.fma(real.rounded(1.5), b, c & 0x8001),
    )
    if t == "f16":
        yield from map(arithmetic, ["add.rn.ftz.f16", "sub.rn.sat.f16x2", "fma.rn.ftz.sat.f16x2"])
        yield Case(
            "mul.f16x2 d, a, b; sub.f16x2 d, c, d",
            "u32 f16x2 f16x2 f16x2",
            on_pairs(lambda a, b, c: F16.fma(a ^ F16.sign, b, c)),
        )


def conversion(spelling):
    *modifiers, to, t = spelling.split(".")
    mode = next((name[:2] for name in modifiers if name[:2] in ROUNDINGS), "rn")
    real = REALS.get(to.removesuffix("x2"))

    def reference(a):
        x = REALS[t].value(F32.flushed(a) if "ftz" in modifiers and t == "f32" else a) if t in REALS else a
        if real is None:
            if math.isnan(x):
                return clamp(2 ** (width(to) - 1) * (-1 if to[0] == "s" else 1), to) if "64" in t + to else 0
            return clamp(x if math.isinf(x) else to_integer(x, mode), to)
        if f"{mode}i" in modifiers and math.isfinite(x):
            x = math.copysign(to_integer(x, mode), x)
        result = real.rounded(0 if "relu" in modifiers and x <= 0 else x, mode)
        if "satfinite" in modifiers and math.isinf(real.value(result)):
            result -= 1
        result = F32.flushed(result) if "ftz" in modifiers and to == "f32" else result
        return real.saturated(result) if "sat" in modifiers else result

    if to.endswith("x2"):
        return Case(
            f"cvt.{spelling} d, a, b", f"{to} {t} {t}", lambda a, b: pack([reference(b), reference(a)], 16)
        )
    if width(to) == 8 and t == "bf16":  # The assembler takes no wider register here.
        return Case(f".reg .b8 n; cvt.{spelling} n, a; cvt.{to[0]}16.{to} d, n", "u16 bf16", reference)
    return Case(f"cvt.{spelling} d, a", f"{to if width(to) > 8 else 'u16'} {t}", reference)


def conversions(t):
    spellings = [f"{mode}i.{t}.{t}" for mode in ROUNDINGS] + [f"{mode}i.s32.{t}" for mode in ROUNDINGS]
    spellings += [f"rzi.{to}.{t}" for to in ["s8", "u8", "s16", "u16", "u32", "s64", "u64"]]
    spellings += [
        f"{mode}.{t}.{source}" for mode in ROUNDINGS for source in ["s16", "s32", "u32", "s64", "u64"]
    ]
    for other in ("f32", "f64"):
        if width(other) > width(t):
            spellings += [f"{other}.{t}", *(f"{mode}.{t}.{other}" for mode in ROUNDINGS)]
    spellings += {
        "f16": ["rn.sat.f16.f32", "rp.ftz.f16.f32", "sat.f32.f16"],
        "bf16": ["rn.bf16.f16", "rz.f16.bf16"],
        "f32": [
            "ftz.f32.f32",
            "sat.f32.f32",
            "rpi.ftz.s32.f32",
            "rn.ftz.f32.f64",
            "ftz.f64.f32",
            "rn.sat.f32.s32",
        ],
        "f64": ["sat.f64.f64"],
    }[t]
    return map(conversion, spellings)


def newer_gpus():
    for t in ("f16", "bf16"):
        yield from map(conversion, [f"rn.{t}x2.f32", f"rz.relu.{t}x2.f32", f"rn.relu.satfinite.{t}.f32"])
        yield from map(arithmetic, [f"fma.rn.relu.{t}", f"fma.rn.relu.{t}x2"])
        yield from map(
            extreme,
            [
                f"min.{t}",
                f"max.{t}x2",
                f"min.NaN.{t}x2",
                f"max.NaN.xorsign.abs.{t}",
                f"min.xorsign.abs.{t}x2",
            ],
        )
    yield from map(extreme, ["min.NaN.f32", "max.ftz.NaN.f32", "max.xorsign.abs.f32", "min.ftz.f16"])

    tf32 = Real(8, 10)

    def to_tf32(a, mode, is_finite):
        x = F32.value(a)
        if math.isnan(x):
            return AnyNan(F32)
        ties_away = mode == "rna" and a & 0x1FFF == 0x1000
        result = tf32.rounded(x, ("rp" if x > 0 else "rm") if ties_away else mode[:2])
        return result - (is_finite and math.isinf(tf32.value(result))) << 13

    for mode in ("rna", "rna.satfinite", "rn", "rz"):
        yield Case(
            f"cvt.{mode}.tf32.f32 d, a",
            "f32 f32",
            partial(to_tf32, mode=mode.split(".")[0], is_finite="." in mode),
        )

    e4m3 = [math.ldexp(code % 8 + 8 * (code >= 8), max(code // 8, 1) - 10) for code in range(127)]
    for name, sizes in {"e4m3x2": e4m3, "e5m2x2": [F16.value(code << 8) for code in range(124)]}.items():

        def to_byte(x, sizes=sizes):
            size = min(abs(x), sizes[-1])
            nearest = min(range(len(sizes)), key=lambda at: (abs(sizes[at] - size), at % 2))
            return 0x7F if math.isnan(x) else nearest | 0x80 * (math.copysign(1, x) < 0)

        def to_half(byte, name=name):
            if name == "e5m2x2":
                return F16.rounded(F16.value(byte << 8))
            return F16.nan if byte % 128 == 127 else F16.rounded(e4m3[byte % 128]) | byte >> 7 << 15

        yield Case(
            f"cvt.rn.satfinite.{name}.f32 d, 0f00000000, a",
            "u16 f32",
            lambda a, to_byte=to_byte: to_byte(F32.value(a)),
        )
        yield Case(
            f"cvt.rn.satfinite.{name}.f16x2 d, a",
            "u16 f16x2",
            lambda a, to_byte=to_byte: pack([to_byte(F16.value(x)) for x in parts(a, 16, 2)], 8),
        )
        yield Case(
            f"cvt.rn.f16x2.{name} d, a",
            "u32 u16",
            lambda a, to_half=to_half: pack(map(to_half, parts(a, 8, 2)), 16),
        )


FAMILIES = {
    "f32": ([*single_and_double("f32"), *conversions("f32")], None),
    "f64": ([*single_and_double("f64"), *conversions("f64")], None),
    "f16": ([*narrow("f16"), *conversions("f16")], None),
    "bf16": ([*narrow("bf16"), *conversions("bf16")], 90),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_family(each_cu, family):
    check(each_cu, *FAMILIES[family])


def test_forms_of_newer_gpus(cu):
    check(cu, list(newer_gpus()), 90)


def test_extremes_of_three(cu):
    check(cu, [extreme(spelling, 3) for spelling in ("min.f32", "max.NaN.f32", "max.abs.f32")], 100)
