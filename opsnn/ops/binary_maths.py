"""Functions of two real arguments, signs, closeness and shifts."""

import math
import operator
from collections.abc import Callable

from npu import DType, bool_, float32, int64
from opsnn.checks import require, require_dtype
from opsnn.dtypes import EVERY, INTEGERS, truth
from opsnn.elementwise import Value, elementwise, maximum, minimum, where
from opsnn.ops.exponential import exp2, log1p, real_function
from opsnn.tensor import Tensor


@elementwise()
def logaddexp(x: Value, y: Value) -> Value:
    top = maximum(x, y)
    return where(abs(top) == math.inf, top, top + log1p((-abs(x - y)).exp()))


@elementwise()
def logaddexp2(x: Value, y: Value) -> Value:
    top = maximum(x, y)
    return where(abs(top) == math.inf, top, top + log1p(exp2(-abs(x - y))) / math.log(2))


@real_function
def xlogy(x: Value, y: Value) -> Value:
    return where((x == 0) & (y == y), 0.0, x * y.log())


@elementwise()
def hypot(x: Value, y: Value) -> Value:
    long, short = maximum(abs(x), abs(y)), minimum(abs(x), abs(y))
    ratio = where(long == 0, 0.0, short / long)
    has_infinity = (abs(x) == math.inf) | (abs(y) == math.inf)
    return where(has_infinity, math.inf, long * (ratio * ratio + 1).sqrt())


@elementwise(takes=EVERY, result=truth)
def signbit(x: Value) -> Value:
    return x.to(float32).sign_bit()


@real_function
def copysign(x: Value, y: Value) -> Value:
    return where(y.sign_bit(), -abs(x), abs(x))


def _close_dtype(x: Tensor, y: Tensor, *, rtol: float, atol: float, equal_nan: bool) -> DType:
    require_dtype(y, "y", [x.dtype])
    require(rtol >= 0 and atol >= 0, "rtol and atol must not be negative")
    return bool_


@elementwise(result=_close_dtype)
def isclose(x: Value, y: Value, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Value:
    gap = abs(x - y)
    close = (x == y) | ((gap < math.inf) & (gap <= abs(y) * rtol + atol))
    return close | ((x != x) & (y != y)) if equal_nan else close


def _shifted(x: Value, count: Value, shift: Callable[[Value, int], Value]) -> Value:
    """The chip shifts all lanes alike, so each bit of the count selects one shift."""
    for bits in (1, 2, 4, 8, 16, 32)[: 6 if x.dtype is int64 else 5]:
        x = where(count & bits != 0, shift(x, bits), x)
    return x


@elementwise(takes=INTEGERS)
def bitwise_left_shift(x: Value, y: Value) -> Value:
    return _shifted(x, y, operator.lshift)


@elementwise(takes=INTEGERS)
def bitwise_right_shift(x: Value, y: Value) -> Value:
    return _shifted(x, y, operator.rshift)
