"""Division, remainders and powers. The chip divides only reals, so integers correct a real quotient."""

import math
from typing import Literal

from npu import DType, RoundMode, float32, int32
from opsnn.checks import require
from opsnn.dtypes import EVERY, NUMBERS, floating, promoted, with_numbers
from opsnn.elementwise import Value, constant, elementwise, fma, where
from opsnn.ops.arithmetic import one_of
from opsnn.tensor import Tensor

Rounding = Literal["trunc", "floor"] | None
_STEPS_FOR_128_BITS = 6  # each takes 24 bits off the quotient
_MOST_MULTIPLICATIONS = 4  # a real's whole power up to this is multiplied out


def _nearest_division(x: Value, y: Value) -> tuple[Value, Value]:
    """For integers: q and r with x = q y + r and |r| < |y|, where r may have either sign."""
    estimate = (x / y).to(int32)
    rest = x - estimate * y
    correction = (rest / y).round().to(int32)
    return estimate + correction, rest - correction * y


def _nearest_remainder(x: Value, y: Value) -> Value:
    """The exact x - q y that is smaller than y. Reducing by a multiple of y first keeps q finite."""
    if not x.is_float:
        return _nearest_division(x, y)[1]
    rest = x
    for modulus in (where(abs(y) < 1, y * 2.0**127, y), y):
        opposite = -modulus
        for _ in range(_STEPS_FOR_128_BITS):
            rest = fma((rest / modulus).round(), opposite, rest)
    return where(abs(x) < abs(y), x, rest)


def _overshot(rest: Value, like: Value) -> Value:
    """Whether a remainder lacks the sign of `like`."""
    return where(like < 0, -rest, rest) < 0 if rest.is_float else (rest != 0) & ((rest ^ like) < 0)


def _div_dtype(x: Tensor, y: Tensor, *, rounding_mode: Rounding) -> DType:
    return promoted(x, y) if rounding_mode else floating(x, y)


@elementwise(takes=EVERY, result=_div_dtype)
def div(x: Value, y: Value, *, rounding_mode: Rounding = None) -> Value:
    if rounding_mode is None:
        return x / y
    if x.is_float:
        return (x / y).round(RoundMode[rounding_mode.upper()])
    quotient, rest = _nearest_division(x, y)
    if rounding_mode == "floor":
        return quotient - _overshot(rest, y)
    return quotient - where(_overshot(rest, x), (x ^ y) >> 31 | 1, 0)


@elementwise(takes=NUMBERS)
def floor_divide(x: Value, y: Value) -> Value:
    return div(x, y, rounding_mode="floor")


@elementwise(takes=NUMBERS)
def remainder(x: Value, y: Value) -> Value:
    rest = _nearest_remainder(x, y)
    return where(_overshot(rest, y), rest + y, rest)


@elementwise(takes=NUMBERS)
def fmod(x: Value, y: Value) -> Value:
    rest = _nearest_remainder(x, y)
    return where(_overshot(rest, x), rest + where(x < 0, -abs(y), abs(y)), rest)


def _multiplied_out(x: Value, exponent: int) -> Value:
    if exponent < 2:
        return x if exponent else x.alike(1)
    power = _multiplied_out(x * x, exponent // 2)
    return power * x if exponent % 2 else power


def _integer_power(x: Value, y: Value) -> Value:
    """By squaring, a bit of the exponent at a time. A negative power is 0, except of 1 and -1."""
    power, squared = constant(1, int32), x
    for bit in range(8 * y.dtype.size - 1):
        power *= where(y & 1 << bit == 0, 1, squared)
        squared *= squared
    return where((y < 0) & (abs(x) != 1), 0, power)


def _real_power(x: Value, y: Value) -> Value:
    size, half = abs(x), y * 0.5
    power = where((size != 1) & (y != 0), y * size.log(), 0).exp()
    whole = y.round() == y
    flips = whole & (half.round() != half) & x.sign_bit()
    has_none = ~whole & (x < 0) & (x > -math.inf)
    return where(~has_none, where(flips, -power, power), math.nan)


def _pow_dtype(x: Tensor, y: Tensor | None, *, exponent: float | None) -> DType:
    return with_numbers(promoted(x, y), exponent)


@elementwise(takes=NUMBERS, result=_pow_dtype)
def pow_(x: Value, y: Value | None = None, *, exponent: float | None = None) -> Value:
    power = one_of(y, exponent, "exponent")
    if isinstance(power, Value):
        return _real_power(x, power) if x.is_float else _integer_power(x, power)
    require(x.is_float or power >= 0, "exponent must not be a negative integer for integer inputs")
    if not x.is_float or power in range(_MOST_MULTIPLICATIONS + 1):
        return _multiplied_out(x, int(power))
    return x.sqrt() if power == 0.5 else _real_power(x, constant(power, float32))
