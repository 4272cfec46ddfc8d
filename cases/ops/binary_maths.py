"""Functions of two real arguments, signs, closeness and shifts."""

import math

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import elementwise
from cases.dtypes import EVERY, INTEGERS, NUMPY, is_float
from cases.errors import require
from cases.ops.elementary import exp2
from cases.ops.logic import isfinite, isinf, isnan, logical_not
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output, promoted, promoted_to_float, same_dtype, truth_values
from cases.tensor import Tensor

_LN2 = math.log(2)


@elementwise("maths")
def logaddexp(x: Approx, y: Approx) -> Approx:
    """log(exp(x) + exp(y))"""
    top = maths.maximum(x, y)
    return maths.where(isinf(top), top, top + maths.log1p(maths.exp(-abs(x - y))))


@elementwise("maths")
def logaddexp2(x: Approx, y: Approx) -> Approx:
    """log2(2^x + 2^y)"""
    top = maths.maximum(x, y)
    return maths.where(isinf(top), top, top + maths.log1p(exp2(-abs(x - y))) / _LN2)


@elementwise("maths", dtypes=EVERY, outputs=promoted_to_float, usual={"y": (0, 8)})
def xlogy(x: Approx, y: Approx) -> Approx:
    """x * log(y), and 0 where x is 0 unless y is NaN"""
    return maths.where(logical_not(x) & ~isnan(y), 0.0, x * maths.log(y))


@elementwise("maths")
def hypot(x: Approx, y: Approx) -> Approx:
    """sqrt(x^2 + y^2), without overflow in the squares"""
    return x.like(np.hypot(x.value, y.value), x.reach + y.reach, ulps=4)


@elementwise("logic", dtypes=EVERY, outputs=truth_values, without=("tiny",))
def signbit(x: Approx) -> Approx:
    """Whether x is negative or -0"""
    return x.like(np.signbit(x.value), np.isnan(x.value).astype(np.float64))


@elementwise("arithmetic", dtypes=EVERY, outputs=promoted_to_float)
def copysign(x: Approx, y: Approx) -> Approx:
    """The size of x with the sign of y"""
    size = abs(x.real())
    return maths.where(signbit(y), -size, size)


def _draw_close(d: Draw) -> Call:
    """Independent values are hardly ever close, so both often lie in a span of a few tolerances."""
    shapes = d.broadcasting(d.shape(), 2)
    if d.cell.values == "ordinary" and d.chance(0.5):
        return d.call(*[Tensor(d.dtype, shape, range=(20, 24)) for shape in shapes])
    return d.call(*map(d.tensor, shapes))


def _close_output(x: Tensor, y: Tensor, *, rtol: float, atol: float, equal_nan: bool) -> Output:
    same_dtype(x, y)
    require(rtol >= 0 and atol >= 0, "the tolerances must not be negative")
    return truth_values(x, y)


@elementwise(
    "logic",
    outputs=_close_output,
    draw=_draw_close,
    choices={"rtol": (1e-5, 0.05, 0.25), "atol": (1e-8, 0.5, 2.0)},
)
def isclose(
    x: Approx, y: Approx, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Approx:
    """Whether |x - y| is at most atol + rtol * |y|, or both are the same infinity"""
    allowed = ((abs(y) * rtol).stored(x.dtype) + atol).stored(x.dtype)
    near = maths.where(isfinite(x) & isfinite(y), abs(x - y).stored(x.dtype) <= allowed, False) > 0
    close = near | x.compare(np.equal, y)
    return close | (isnan(x) & isnan(y)) if equal_nan else close


def _bits_of(dtype: str) -> int:
    return 8 * NUMPY[dtype].itemsize


def _draw_shift(d: Draw) -> Call:
    first, second = d.broadcasting(d.shape(), 2)
    return d.call(d.tensor(first), d.plain(second, within=(0, _bits_of(d.dtype) - 1)))


def _shift_output(x: Tensor, y: Tensor) -> Output:
    require(not is_float(y.dtype), "the inputs must be integers")
    return promoted(x, y)


_shift = elementwise("logic", dtypes=INTEGERS, outputs=_shift_output, draw=_draw_shift)


def _shifted(shift: np.ufunc, x: Approx, y: Approx) -> Approx:
    """Libraries differ on a count that is negative, or as large as the dtype."""
    return x.like(shift(x.value, y.value)).undefined((y.value < 0) | (y.value >= _bits_of(x.dtype)))


@_shift
def bitwise_left_shift(x: Approx, y: Approx) -> Approx:
    """x << y"""
    return _shifted(np.left_shift, x, y)


@_shift
def bitwise_right_shift(x: Approx, y: Approx) -> Approx:
    """x >> y, which keeps the sign"""
    return _shifted(np.right_shift, x, y)
