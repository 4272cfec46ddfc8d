"""Division, remainders and powers."""

import math
from typing import Literal

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.operands import draw_pair, number_operand, number_tensor, promoted_numbers
from cases.defining.registry import elementwise
from cases.dtypes import EVERY, NUMBERS, Array, is_float, limits, promote
from cases.errors import require
from cases.references import maths, plain
from cases.references.approx import Approx
from cases.references.precision import DOUBLE
from cases.shapes import Output, promoted, promoted_to_float
from cases.tensor import Tensor

Rounding = Literal["trunc", "floor"] | None
EXPONENTS = (2, 3, 0, 1, 5, 0.5, -0.5, -1.0, -2.0, 2.0, 1.5, -0.3, 7.0)


def _draw_division(d: Draw, **attrs: Rounding) -> Call:
    """Integers are never divided by zero, which has no result."""
    x, y = draw_pair(d)
    common = promote([x, y])
    if not is_float(common) and attrs != {"rounding_mode": None}:
        low, high = (
            max(limits(y.dtype).low, limits(common).low),
            min(limits(y.dtype).high, limits(common).high),
        )
        spans = [(1, min(high, 9)), (1, high), *([(-9, -2), (low, -2)] if low else [])]
        y = d.plain(y.shape, y.dtype, d.choice(spans))
    return d.call(x, y, **attrs)


def _whole_division(x: Approx, y: Approx, *, floor: bool) -> tuple[Approx, Approx]:
    """The quotient and the remainder of integers."""
    a, b = x.paired(y)
    require(bool(np.all(b.value)) or not a.size, "an integer cannot be divided by zero")
    rest = (np.remainder if floor else np.fmod)(a.value, b.value)
    return x.like(a.value // b.value if floor else (a.value - rest) // b.value), x.like(rest)


def _div_output(x: Tensor, y: Tensor, *, rounding_mode: Rounding) -> Output:
    return promoted_numbers(x, y) if rounding_mode else promoted_to_float(x, y)


def _draw_div(d: Draw) -> Call:
    modes: tuple[Rounding, ...] = (None, None, None, "trunc", "floor")
    return _draw_division(d, rounding_mode=d.choice(modes))


@elementwise("arithmetic", dtypes=EVERY, outputs=_div_output, draw=_draw_div)
def div(x: Approx, y: Approx, *, rounding_mode: Rounding = None) -> Approx:
    """x / y, rounded to a whole number if asked"""
    if rounding_mode is None:
        return x / y
    if not (x.is_real or y.is_real):
        return _whole_division(x, y, floor=rounding_mode == "floor")[0]
    quotient = x / y
    whole = maths.step(np.floor if rounding_mode == "floor" else np.trunc, quotient)
    # Python's rule and the plain floor of the quotient differ at infinities.
    return whole.undefined(np.isinf(x.value) | np.isinf(y.value)) if rounding_mode == "floor" else whole


@elementwise("arithmetic", dtypes=NUMBERS, outputs=promoted_numbers, draw=_draw_division)
def floor_divide(x: Approx, y: Approx) -> Approx:
    """x / y, rounded down"""
    return div(x, y, rounding_mode="floor")


def _rest(x: Approx, y: Approx, *, floor: bool) -> Approx:
    if not (x.is_real or y.is_real):
        return _whole_division(x, y, floor=floor)[1]
    a, b = x.paired(y)
    rest = x.like(
        plain.remainder(a.value, b.value, floor=floor, single=a.precision is not DOUBLE), ulps=floor
    )
    rounded = (a.reach != 0) | (b.reach != 0)  # any change of an operand may wrap the remainder round
    quotient_overflows = (b.magnitude > 0) & (a.magnitude > b.magnitude * (a.precision.largest / 4))
    # Before y is added, such a remainder is subnormal. If that is taken for zero, y is never added.
    wrapped = floor & (np.signbit(a.value) != np.signbit(b.value))
    barely_wrapped = wrapped & (np.abs(b.value - rest.value) < a.precision.tiny) & (b.value != rest.value)
    return rest.undefined(rounded | quotient_overflows | barely_wrapped)


@elementwise("arithmetic", dtypes=NUMBERS, outputs=promoted_numbers, draw=_draw_division)
def remainder(x: Approx, y: Approx) -> Approx:
    """The remainder of x / y, with the sign of y"""
    return _rest(x, y, floor=True)


@elementwise("arithmetic", dtypes=NUMBERS, outputs=promoted_numbers, draw=_draw_division)
def fmod(x: Approx, y: Approx) -> Approx:
    """The remainder of x / y, with the sign of x"""
    return _rest(x, y, floor=False)


def _whole_power(base: Array, exponent: Array) -> Array:
    """Wraps as integers do. A negative power is 0, except of 1 and -1."""
    inverse = plain.select(exponent & 1 == 1, base, 1) * (np.abs(base) == 1)
    return plain.select(exponent < 0, inverse, np.power(base, np.maximum(exponent, 0)))


def _real_power(base: Array, exponent: Array) -> Array:
    """`np.power`, which takes up to forty times as long on negative bases."""
    half = exponent / 2
    odd, fraction = np.abs(half - np.trunc(half)) == 0.5, exponent != np.trunc(exponent)
    size = np.power(np.abs(base), exponent)
    signed = plain.select(odd, np.copysign(size, base), size)
    return plain.select(fraction & (base < 0) & (base > -math.inf), math.nan, signed)


def power(x: Approx, y: Approx) -> Approx:
    """Allows for exp(y * log |x|), whose error grows with its argument."""
    base, exponent = x.paired(y)
    if not base.is_real:
        return x.like(_whole_power(base.value, exponent.value))
    whole = exponent.value.item() if exponent.is_exact and not exponent.ndim else 0.0
    if not base.is_exact and whole >= 1 and whole.is_integer():  # smooth, also across zero
        spread = (base.magnitude + base.error) ** whole - base.magnitude**whole
        return power(base.like(base.value), exponent).give_or_take(spread)
    result = x.like(maths.quick_form(_real_power, base)(base.value, exponent.value), ulps=3)
    regular = base.magnitude > 0
    drift = plain.select(regular & (result.magnitude > 0), (exponent * maths.log(abs(base))).errors, 0.0)
    # For a small drift this is just above expm1, and far quicker.
    growth = plain.patched(drift * (1 + drift), ~(drift <= 2.0**-10), np.expm1, drift)
    result.carried = result.magnitude * growth
    # Rounding an operand may take it across zero, or change whether a negative base has a power.
    unsure = base.may_be_zero() | ((exponent.reach != 0) & ~(regular & (base.value > 0)))
    return result.undefined(unsure | np.isnan(base.reach + exponent.reach))


def pow_output(x: Tensor, y: Tensor | None, *, exponent: float | None) -> Output:
    require((y is None) != (exponent is None), "exponent must be given once: as a tensor or as a number")
    if exponent is None:
        return promoted_numbers(x, y)
    whole = not is_float(x.dtype) and isinstance(exponent, int)
    require(not whole or exponent >= 0, "integers have no negative integer exponent")
    return promoted(x, number_tensor(x, exponent))


def _draw_pow(d: Draw) -> Call:
    if d.chance(0.4):
        return d.call(d.tensor(d.shape()), exponent=d.choice(EXPONENTS))
    first, second = d.broadcasting(d.shape(), 2)
    x, dtype = d.tensor(first, usual=d.choice(((0, 4), (0, 100), None))), d.partner_dtype()
    if is_float(dtype) and d.chance(0.25):  # whole exponents, at which negative bases have powers
        return d.call(x, Tensor(dtype, second, fill="exact"))
    return d.call(x, d.tensor(second, dtype, usual=(max(limits(dtype).low, -4), 6)))


@elementwise("arithmetic", dtypes=NUMBERS, outputs=pow_output, draw=_draw_pow)
def pow_(x: Approx, y: Approx | None = None, *, exponent: float | None = None) -> Approx:
    """x to the power of the tensor y, or of the number exponent"""
    if y is not None:
        return power(x, y)
    # A square root is sound for an exponent of a half, and differs from pow at minus infinity and -0.
    as_root = abs(exponent or 0) == 0.5 and np.signbit(x.value) & (np.isinf(x.value) | (x.value == 0))
    return power(x, number_operand(x, 0 if exponent is None else exponent)).undefined(as_root)
