"""Exponentials, logarithms, roots and hyperbolic functions, in float32 from the chip's exp, ln and sqrt.

Where a formula would cancel, a polynomial takes over. scripts/fit_polynomials.py fits them.
"""

import math

import numpy as np

from opsnn.dtypes import EVERY, floating
from opsnn.elementwise import Value, between, elementwise, fma, polynomial, where

_EXPM1 = (0.0001984119, 0.0013997324, 0.008333635, 0.04166532, 0.16666663, 0.50000006, 1.0)
_SINH = (0.0002039399, 0.008329912, 0.16666734, 1.0)
_TANH = (-0.005088336, 0.020024458, -0.05352601, 0.13328415, -0.33333132, 1.0)
_LN2 = math.log(2)
_LN2_REST = _LN2 - float(np.float32(_LN2))
_HUGE = 2.0**24  # from here on, adding 1 changes nothing

real_function = elementwise(takes=EVERY, result=floating)


def odd_polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    return polynomial(x * x, coefficients) * x


def with_sign_of(x: Value, size: Value) -> Value:
    return where(x < 0, -size, size)


@real_function
def exp(x: Value) -> Value:
    return x.exp()


@real_function
def exp2(x: Value) -> Value:
    """exp(x ln 2), corrected for what rounding that product loses."""
    x = between(x, -200, 200)
    product = x * _LN2
    lost = fma(x, _LN2_REST, fma(x, _LN2, -product))
    return product.exp() * (lost + 1)


@real_function
def expm1(x: Value) -> Value:
    return where(abs(x) < 0.5, polynomial(x, _EXPM1) * x, x.exp() - 1)


@real_function
def log(x: Value) -> Value:
    return x.log()


@real_function
def log2(x: Value) -> Value:
    return x.log() / _LN2


@real_function
def log10(x: Value) -> Value:
    return x.log() * math.log10(math.e)


@real_function
def log1p(x: Value) -> Value:
    """log(1 + x), corrected for what rounding that sum loses."""
    total = x + 1
    return total.log() + where(abs(x) < 1, (x - (total - 1)) / total, 0)


@real_function
def sqrt(x: Value) -> Value:
    return x.sqrt()


@real_function
def rsqrt(x: Value) -> Value:
    return 1 / x.sqrt()


@real_function
def logit(x: Value, *, eps: float | None = None) -> Value:
    if eps is not None and eps >= 0:
        x = between(x, eps, 1 - eps)
    return (x / (1 - x)).log()


def _half_exps(x: Value) -> tuple[Value, Value]:
    """exp(|x|) / 2 and exp(-|x|) / 2. The first overflows no sooner than it must."""
    root = (abs(x) * 0.5).exp()
    rising = root * 0.5 * root
    return rising, 0.25 / rising


@real_function
def sinh(x: Value) -> Value:
    rising, falling = _half_exps(x)
    return where(abs(x) < 1, odd_polynomial(x, _SINH), with_sign_of(x, rising - falling))


@real_function
def cosh(x: Value) -> Value:
    rising, falling = _half_exps(x)
    return rising + falling


@real_function
def tanh(x: Value) -> Value:
    return where(abs(x) < 0.7, odd_polynomial(x, _TANH), -2 / ((x * 2).exp() + 1) + 1)


@real_function
def asinh(x: Value) -> Value:
    size, square = abs(x), x * x
    moderate = log1p(size + square / ((square + 1).sqrt() + 1))
    return with_sign_of(x, where(size < _HUGE, moderate, size.log() + _LN2))


@real_function
def acosh(x: Value) -> Value:
    excess = x - 1
    return where(x < _HUGE, log1p(excess + excess.sqrt() * (x + 1).sqrt()), x.log() + _LN2)


@real_function
def atanh(x: Value) -> Value:
    size = abs(x)
    return with_sign_of(x, log1p(size * 2 / (1 - size)) * 0.5)
