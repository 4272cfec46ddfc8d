"""Rounding to whole numbers."""

from npu import RoundMode
from opsnn.dtypes import NUMBERS
from opsnn.elementwise import Value, elementwise


@elementwise(takes=NUMBERS)
def floor(x: Value) -> Value:
    return x.round(RoundMode.FLOOR)


@elementwise(takes=NUMBERS)
def ceil(x: Value) -> Value:
    return x.round(RoundMode.CEIL)


@elementwise(takes=NUMBERS)
def trunc(x: Value) -> Value:
    return x.round(RoundMode.TRUNC)


@elementwise(takes=NUMBERS)
def round_(x: Value) -> Value:
    return x.round(RoundMode.RINT)


@elementwise()
def frac(x: Value) -> Value:
    return x - trunc(x)
