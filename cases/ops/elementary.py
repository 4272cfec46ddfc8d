"""Elementary and special functions of one real argument. Integers give float32."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.defining.draw import Call, Draw, Range
from cases.defining.registry import elementwise
from cases.dtypes import EVERY, is_float
from cases.references import maths
from cases.references.approx import Approx
from cases.references.plain import select
from cases.shapes import promoted_to_float

Function = Callable[..., Approx]
_UNIT = (-1, 1)


def _function(*usual: Range, **options: Any) -> Callable[[Function], Function]:
    """Ordinary real arguments mostly lie in one of the `usual` ranges, where the function has values."""

    def draw(d: Draw) -> Call:
        return d.call(
            d.tensor(d.shape(), usual=d.choice((*usual, *usual, None)) if is_float(d.dtype) else None)
        )

    return elementwise("maths", dtypes=EVERY, outputs=promoted_to_float, draw=draw, **options)


_anywhere = _function()
_of_positives = _function((0, 2), (0, 1000))
_within_one = _function(_UNIT, (0.99, 1))


@_anywhere
def exp(x: Approx) -> Approx:
    """e to the power of x"""
    return maths.exp(x)


@_anywhere
def exp2(x: Approx) -> Approx:
    """2 to the power of x"""
    return maths.apply(np.exp2, x)


@_anywhere
def expm1(x: Approx) -> Approx:
    """exp(x) - 1, precise near zero"""
    return maths.expm1(x)


@_of_positives
def log(x: Approx) -> Approx:
    """The natural logarithm"""
    return maths.log(x)


@_of_positives
def log2(x: Approx) -> Approx:
    """The logarithm to base 2"""
    return maths.apply(np.log2, x, domain=maths.POSITIVE)


@_of_positives
def log10(x: Approx) -> Approx:
    """The logarithm to base 10"""
    return maths.apply(np.log10, x, domain=maths.POSITIVE)


@_function(_UNIT, (0, 1000))
def log1p(x: Approx) -> Approx:
    """log(1 + x), precise near zero"""
    return maths.log1p(x)


@_of_positives
def sqrt(x: Approx) -> Approx:
    """The square root"""
    return maths.sqrt(x)


@_of_positives
def rsqrt(x: Approx) -> Approx:
    """1 / sqrt(x)"""
    return maths.rsqrt(x)


def _periodic(f: maths.Plain, x: Approx, ulps: float) -> Approx:
    """An integer that the working precision rounds may land anywhere in the period."""
    if x.is_real:
        y = maths.apply(f, x, ulps)
        # The argument's error may reach over a crest, which its two ends do not show.
        return y if x.is_exact else y.give_or_take(x.error**2 / 2)
    whole = x.like(x.value.astype(np.float64))
    return maths.apply(f, whole, ulps).undefined(whole.magnitude * x.precision.ulp > 2)


@_anywhere
def sin(x: Approx) -> Approx:
    """The sine"""
    return _periodic(np.sin, x, 4)


@_anywhere
def cos(x: Approx) -> Approx:
    """The cosine"""
    return _periodic(np.cos, x, 4)


@_anywhere
def tan(x: Approx) -> Approx:
    """The tangent"""
    return _periodic(np.tan, x, 5)


@_within_one
def asin(x: Approx) -> Approx:
    """The inverse sine"""
    return maths.apply(np.arcsin, x, domain=_UNIT)


@_within_one
def acos(x: Approx) -> Approx:
    """The inverse cosine"""
    return maths.apply(np.arccos, x, domain=_UNIT)


@_anywhere
def atan(x: Approx) -> Approx:
    """The inverse tangent"""
    return maths.apply(np.arctan, x, 5)


@elementwise("maths", dtypes=EVERY, outputs=promoted_to_float)
def atan2(y: Approx, x: Approx) -> Approx:
    """The angle of the point (x, y), from -pi to pi"""
    y, x = y.real(), x.real()
    angle = y.like(np.arctan2(y.value, x.value), ulps=6)
    if y.is_exact and x.is_exact:
        return angle
    radius = np.hypot(x.value, y.value)
    swing = (y.errors * (x.magnitude / radius) + x.errors * (y.magnitude / radius)) / radius
    angle = angle.give_or_take(2 * np.where(radius > 0, swing, 0.0))
    return angle.undefined(x.may_be_zero() | y.may_be_zero())


def _from_exp(f: maths.Plain, x: Approx) -> Approx:
    """Admit that exp(|x|) overflows a little before its half does."""
    y = maths.apply(f, x)
    return y.undefined((y.magnitude > y.precision.largest / 3) & (y.magnitude < y.precision.largest))


@_anywhere
def sinh(x: Approx) -> Approx:
    """The hyperbolic sine"""
    return _from_exp(np.sinh, x)


@_anywhere
def cosh(x: Approx) -> Approx:
    """The hyperbolic cosine"""
    return _from_exp(np.cosh, x)


@_anywhere
def tanh(x: Approx) -> Approx:
    """The hyperbolic tangent"""
    return maths.tanh(x)


@_anywhere
def asinh(x: Approx) -> Approx:
    """The inverse hyperbolic sine"""
    return maths.apply(np.arcsinh, x)


@_function((1, 1.1), (1, 1000))
def acosh(x: Approx) -> Approx:
    """The inverse hyperbolic cosine"""
    return maths.apply(np.arccosh, x, domain=(1, math.inf))


@_within_one
def atanh(x: Approx) -> Approx:
    """The inverse hyperbolic tangent"""
    return maths.apply(np.arctanh, x, 5, _UNIT)


@_anywhere
def erf(x: Approx) -> Approx:
    """The error function"""
    return maths.erf(x)


@_anywhere
def erfc(x: Approx) -> Approx:
    """1 - erf(x), precise for large x"""
    from scipy import special

    y = maths.apply(special.erfc, x, 16)  # the limit that OpenCL sets
    square = np.minimum(x.real().magnitude, 30) ** 2
    return y.give_or_take(y.magnitude * square * 2.0**-52)  # what scipy loses in exp(-x * x)


@_within_one
def erfinv(x: Approx) -> Approx:
    """The inverse of the error function"""
    from scipy import special

    # scipy takes microseconds to report each argument beyond the domain, but not a NaN.
    return maths.apply(lambda value: special.erfinv(select(np.abs(value) > 1, np.nan, value)), x, 8, _UNIT)


@_function((0, 1), choices={"eps": (None, None, 1e-3, 0.25)})
def logit(x: Approx, *, eps: float | None = None) -> Approx:
    """log(x / (1 - x)), with x first kept within [eps, 1 - eps]"""
    x = x.real()
    if eps is not None and eps >= 0:
        x = maths.minimum(maths.maximum(x, eps), 1 - x.lift(float(eps)))
    odds = maths.log(x / (1 - x))
    at_an_end = ((x.value == 0) | (x.value == 1)) & (x.reach == 0)
    return maths.where(x.like(at_an_end), x.like(odds.value), odds)
