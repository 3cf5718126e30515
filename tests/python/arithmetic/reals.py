"""IEEE 754 arithmetic in exact fractions. Operands and results are bit patterns."""

import math
import random
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

ROUNDINGS = ["rn", "rz", "rm", "rp"]


@dataclass(frozen=True)
class AnyNan:
    """A result that the ISA only promises to be some NaN."""

    real: "Real"

    def __eq__(self, bits):
        return math.isnan(self.real.value(bits))


def to_integer(number, mode):
    return {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode](number)


def is_negative(number):
    return math.copysign(1, number) < 0


class Real:
    def __init__(self, exponent_bits, fraction_bits):
        self.bits = 1 + exponent_bits + fraction_bits
        self.fraction_bits = fraction_bits
        self.sign = 1 << (self.bits - 1)
        self.infinity = self.sign - (1 << fraction_bits)
        self.least = 2 - 2 ** (exponent_bits - 1) - fraction_bits
        self.nan = self.sign - 1 if self.bits <= 16 else AnyNan(self)
        self.value = cache(self._value)

    def _value(self, bits):
        exponent, fraction = divmod(bits % self.sign, 1 << self.fraction_bits)
        if bits % self.sign >= self.infinity:
            size = math.nan if fraction else math.inf
        else:
            digits = fraction + (min(exponent, 1) << self.fraction_bits)
            size = math.ldexp(digits, self.least + max(exponent - 1, 0))
        return -size if bits & self.sign else size

    def rounded(self, number, mode="rn"):
        """Of a float, an integer or a Fraction."""
        if isinstance(number, float) and (number == 0 or not math.isfinite(number)):
            sign = self.sign * is_negative(number)
            return self.nan if math.isnan(number) else sign | (self.infinity if number else 0)
        top, bottom = number.as_integer_ratio()
        sign, top = self.sign * (top < 0), abs(top)
        first = top.bit_length() - bottom.bit_length()
        first -= top << max(-first, 0) < bottom << max(first, 0)
        last = max(first - self.fraction_bits, self.least) if top else self.least
        top, bottom = top << max(-last, 0), bottom << max(last, 0)
        digits, rest = divmod(top, bottom)
        is_outwards = mode == ("rm" if sign else "rp")
        if mode == "rn":
            digits += 2 * rest + digits % 2 > bottom
        elif is_outwards:
            digits += rest > 0
        largest = self.infinity if mode == "rn" or is_outwards else self.infinity - 1
        return sign | min(((last - self.least) << self.fraction_bits) + digits, largest)

    def flushed(self, bits):
        return bits if isinstance(bits, AnyNan) or bits & self.infinity else bits & self.sign

    def saturated(self, bits):
        number = math.nan if isinstance(bits, AnyNan) else self.value(bits)
        return self.rounded(min(number, 1) if number > 0 else 0)

    def fma(self, a, b, c, mode="rn"):
        x, y, z = map(self.value, (a, b, c))
        if not (math.isfinite(x) and math.isfinite(y)):
            return self.rounded(x * y + z)
        if not math.isfinite(z):
            return self.rounded(z)
        if exact := Fraction(x) * Fraction(y) + Fraction(z):
            return self.rounded(exact, mode)
        return (a ^ b | c if mode == "rm" else (a ^ b) & c) & self.sign

    def add(self, a, b, mode="rn"):
        return self.fma(a, self.rounded(1), b, mode)

    def sub(self, a, b, mode="rn"):
        return self.add(a, b ^ self.sign, mode)

    def mul(self, a, b, mode="rn"):
        return self.fma(a, b, (a ^ b) & self.sign, mode)

    def div(self, a, b, mode="rn"):
        x, y = self.value(a), self.value(b)
        if y == 0:
            return self.rounded(x * math.copysign(math.inf, y))
        is_ordinary = x != 0 and math.isfinite(x) and math.isfinite(y)
        return self.rounded(Fraction(x) / Fraction(y) if is_ordinary else x / y, mode)

    def rcp(self, a, mode="rn"):
        return self.div(self.rounded(1), a, mode)

    def sqrt(self, a, mode="rn"):
        x = self.value(a)
        if not 0 < x < math.inf:
            return self.rounded(math.nan if x < 0 else x)
        square = int(Fraction(x) * 4**700)
        root = math.isqrt(square)
        return self.rounded(Fraction(2 * root + (root * root < square), 2**701), mode)

    def extreme(self, choose, *operands):
        """`choose` is min or max."""
        numbers = [x for x in map(self.value, operands) if not math.isnan(x)]
        return self.rounded(choose(numbers, key=lambda x: (x, not is_negative(x)), default=math.nan))

    def edges(self):
        one, normal = self.rounded(1), 1 << self.fraction_bits
        sizes = [
            0,
            1,
            normal - 1,
            normal,
            one - 1,
            one,
            one + 1,
            self.rounded(2.5),
            self.infinity - 1,
            self.infinity,
        ]
        return [*sizes, *(size | self.sign for size in sizes), self.infinity + 1, self.sign - 1]

    def sample(self, rng: random.Random):
        """Most are of like size and many have few digits, so that they cancel and tie."""
        bits = rng.getrandbits(self.bits)
        if rng.random() < 0.7:
            exponent = rng.choice([rng.randint(-3, 3), rng.randint(-26, 66)])
            bits = bits & ~self.infinity | self.rounded(2.0**exponent) & self.infinity
        return bits & -(1 << rng.choice([0, rng.randint(0, self.fraction_bits)]))


REALS = {"f16": Real(5, 10), "bf16": Real(8, 7), "f32": Real(8, 23), "f64": Real(11, 52)}
F16, BF16, F32, F64 = REALS.values()
