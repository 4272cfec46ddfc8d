"""Arithmetic on operands that broadcast."""

from opsnn.checks import require
from opsnn.dtypes import EVERY
from opsnn.elementwise import Value, elementwise, fma


@elementwise(takes=EVERY)
def add(x: Value, y: Value, *, alpha: float = 1) -> Value:
    require(x.is_float or isinstance(alpha, int), "alpha must be an integer for integer inputs")
    if alpha == 1:
        return x + y
    return fma(y, alpha, x) if x.is_float else x + y * alpha


@elementwise(takes=EVERY)
def mul(x: Value, y: Value) -> Value:
    return x * y
