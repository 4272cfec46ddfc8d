"""Trigonometric functions and their inverses, by the polynomials of scripts/fit_polynomials.py."""

import math
from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np

from npu import float32
from opsnn.elementwise import Value, constant, fma, maximum, minimum, polynomial, where
from opsnn.ops.exponential import odd_polynomial, real_function, with_sign_of

# Of angles in turns: within 0.3 of zero, and the near ones within 0.175.
_SINE = (38.68087, -76.43203, 81.59601, -41.34159, 6.283185)
_NEAR_SINE = (-74.13714, 81.555466, -41.34139, 6.283185)
_NEAR_COSINE = (58.17508, -85.39892, 64.93872, -19.739206, 1.0)
_ASIN = (0.042635635, 0.023858173, 0.045550186, 0.07494435, 0.16666791, 1.0)
_ATAN = (
    0.0028498864,
    -0.016068615,
    0.0426915,
    -0.075042926,
    0.10640933,
    -0.14203644,
    0.1999262,
    -0.33333072,
    1.0,
)
_TURNS_IN_A_RADIAN = Fraction(0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410, 2**192)
_SHIFTS = (84, 63, 42, 21, 0)


@cache
def _factors(shift: int) -> list[float]:
    """2^-shift, then four float32s that add up to 2^shift / (2 pi), less its nearest whole number."""
    rest = _TURNS_IN_A_RADIAN * 2**shift
    rest -= round(rest)
    pieces = []
    for _ in range(4):
        pieces.append(float(np.float32(float(rest))))
        rest -= Fraction(pieces[-1])
    return [2.0**-shift, *pieces]


def _reduce(x: Value, parts: int, offset: float = 0.0) -> tuple[Value, Value]:
    """A whole k and a small r such that x, in turns, is (k - offset) / parts + r plus whole turns.

    This is Payne and Hanek's method, so r is precise for any x. An x from 2^(24 + shift) up is a multiple
    of 2^shift, so the bits of 1 / (2 pi) above 2^-shift give only whole turns, and are left out.
    """
    size = abs(x)
    factors = [constant(factor, float32) for factor in _factors(_SHIFTS[0])]
    for above, shift in pairwise(_SHIFTS):
        is_larger = size >= 2.0 ** (24 + above)
        factors = [where(is_larger, *pair) for pair in zip(factors, _factors(shift), strict=True)]
    scale, first, *others = factors
    x *= scale
    product = x * first
    fraction, lost = product - product.round(), fma(x, first, -product)
    rough = fma(x, others[0], fraction + lost) * parts
    steps = (rough + offset if offset else rough).round()
    rest = fma(steps - offset if offset else steps, -1 / parts, fraction) + lost
    for piece in others:
        rest = fma(x, piece, rest)
    return steps, rest


def _is_even(whole: Value) -> Value:
    half = whole * 0.5
    return half.round() == half


def _sine(half_turns: Value, rest: Value) -> Value:
    return odd_polynomial(where(_is_even(half_turns), rest, -rest), _SINE)


@real_function
def sin(x: Value) -> Value:
    return _sine(*_reduce(x, 2))


@real_function
def cos(x: Value) -> Value:
    return _sine(*_reduce(x, 2, 0.5))


@real_function
def tan(x: Value) -> Value:
    quarters, rest = _reduce(x, 4)
    square, is_even = rest * rest, _is_even(quarters)
    sine, cosine = polynomial(square, _NEAR_SINE) * rest, polynomial(square, _NEAR_COSINE)
    return where(is_even, sine, cosine) / where(is_even, cosine, -sine)


def _folded_asin(x: Value) -> tuple[Value, Value]:
    """Whether |x| is below a half; and there asin(x), elsewhere acos(|x|) / 2."""
    size = abs(x)
    is_small = size < 0.5
    return is_small, odd_polynomial(where(is_small, x, (size * -0.5 + 0.5).sqrt()), _ASIN)


@real_function
def asin(x: Value) -> Value:
    is_small, angle = _folded_asin(x)
    return where(is_small, angle, with_sign_of(x, angle * -2 + math.pi / 2))


@real_function
def acos(x: Value) -> Value:
    is_small, angle = _folded_asin(x)
    angle_twice = angle * 2
    return where(is_small, math.pi / 2 - angle, where(x < 0, math.pi - angle_twice, angle_twice))


def _first_quadrant(slope: Value, is_steep: Value) -> Value:
    """The angle of a slope of at most 1, measured from the other axis where it is steep."""
    angle = odd_polynomial(slope, _ATAN)
    return where(is_steep, math.pi / 2 - angle, angle)


@real_function
def atan(x: Value) -> Value:
    size = abs(x)
    return with_sign_of(x, _first_quadrant(minimum(size, 1 / size), size > 1))


@real_function
def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    # Two zeros lie along the axis, and two infinities along the diagonal.
    slope = where(rise == run, (rise > 0).to(float32), minimum(rise, run) / maximum(rise, run))
    angle = _first_quadrant(slope, rise > run)
    angle = where(x.bits() >> 31 == 0, angle, math.pi - angle)
    return where(y.bits() >> 31 == 0, angle, -angle)
