"""Trigonometric functions and their inverses, by the polynomials of scripts/fit_polynomials.py."""

import math
from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np

from npu import float32
from opsnn.elementwise import Value, constant, fma, maximum, minimum, polynomial, where
from opsnn.ops.exponential import odd_polynomial, real_function, with_sign_of

# Of angles in turns: within 0.3 of zero, and for the tangent within 0.175.
_SINE = (38.68087, -76.43203, 81.59601, -41.34159, 6.283185)
_TAN_ABOVE, _TAN_BELOW = (0.42707083, -1.1051348, 0.25081494), (1.0, -0.7011932, 0.039918438)
_ATAN_ABOVE, _ATAN_BELOW = (-0.010580761, -0.67456996, -1.2076877), (1.0, 4.197149, 3.6230843)
_ASIN = (0.042635635, 0.023858173, 0.045550186, 0.07494435, 0.16666791, 1.0)
_LEAST_FLOAT32 = 2.0**-149
_TURNS_IN_A_RADIAN = Fraction(0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410, 2**192)
_SHIFTS = (84, 63, 42, 21, 0)
# From this shift up, the pieces would underflow unless x gave them a factor.
_FIRST_SCALED, _SCALE = 42, 2**84


@cache
def _pieces(shift: int) -> list[float]:
    """Four float32s that add up to 1 / (2 pi), less its nearest multiple of 2^-shift."""
    rest = _TURNS_IN_A_RADIAN - Fraction(round(_TURNS_IN_A_RADIAN * 2**shift), 2**shift)
    rest *= _SCALE if shift >= _FIRST_SCALED else 1
    pieces = []
    for _ in range(4):
        pieces.append(float(np.float32(float(rest))))
        rest -= Fraction(pieces[-1])
    return pieces


def _reduce(x: Value, parts: int, offset: float = 0.0) -> tuple[Value, Value]:
    """A whole k and a small r such that x, in turns, is (k - offset) / parts + r plus whole turns.

    This is Payne and Hanek's method, so r is precise for any x. An x from 2^(24 + shift) up is a multiple
    of 2^shift, so the bits of 1 / (2 pi) above 2^-shift give only whole turns, and are left out.
    """
    size = abs(x)
    reaches = {shift: size >= 2.0 ** (24 + shift) for shift in _SHIFTS[:-1]}
    pieces = [constant(piece, float32) for piece in _pieces(_SHIFTS[0])]
    for above, shift in pairwise(_SHIFTS):
        pieces = [where(reaches[above], *pair) for pair in zip(pieces, _pieces(shift), strict=True)]
    first, *others = pieces
    x = where(reaches[_FIRST_SCALED], x * (1 / _SCALE), x)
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
    rise, run = polynomial(square, _TAN_ABOVE) * rest, polynomial(square, _TAN_BELOW)
    return where(is_even, rise, run) / where(is_even, run, -rise)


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
    square = slope * slope
    angle = fma(polynomial(square, _ATAN_ABOVE) / polynomial(square, _ATAN_BELOW) * square, slope, slope)
    return where(is_steep, math.pi / 2 - angle, angle)


@real_function
def atan(x: Value) -> Value:
    size = abs(x)
    return with_sign_of(x, _first_quadrant(minimum(size, 1 / size), size > 1))


@real_function
def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    # Two zeros lie along the axis, and two infinities along the diagonal.
    low, high = minimum(rise, run), maximum(maximum(rise, run), _LEAST_FLOAT32)
    slope = where(low != high, low / high, 1.0)
    angle = _first_quadrant(slope, rise > run)
    angle = where(x.sign_bit(), math.pi - angle, angle)
    return where(y.sign_bit(), -angle, angle)
