"""What a row formula has beyond an element-wise one: reductions, and a row's length and positions."""

import math
from collections.abc import Callable
from typing import NamedTuple

import npu
from npu import bool_, float32, int32
from opsnn.elementwise import Value


class Reducer(NamedTuple):
    combine: Callable[..., None]  # two tiles, lane by lane
    along_row: Callable[..., None] | None  # the instruction for whole rows of floats, if the chip has one
    identity: float  # the result for no elements


class Reduction(Value):
    """One number for each row of a float32 or int32 tile. Integers wrap."""

    __slots__ = ("reducer",)

    def __init__(self, reducer: Reducer, x: Value) -> None:
        x = x.to(int32) if x.dtype is bool_ else x
        super().__init__(x.dtype, reducer.combine, x)
        self.reducer = reducer


_SUM = Reducer(npu.add, npu.reduce_sum, 0)
_PRODUCT = Reducer(npu.mul, None, 1)
_LARGEST = Reducer(npu.maximum, npu.reduce_max, -math.inf)
_SMALLEST = Reducer(npu.minimum, npu.reduce_min, math.inf)

# The kernel fills these in: the number of elements in a row, and each element's place in it.
LENGTH = Value(float32, npu.duplicate)
POSITION = Value(int32, npu.arange)


def total(x: Value) -> Value:
    return Reduction(_SUM, x)


def product(x: Value) -> Value:
    return Reduction(_PRODUCT, x)


def largest(x: Value) -> Value:
    """NaN if the row has one."""
    return Reduction(_LARGEST, x)


def smallest(x: Value) -> Value:
    return Reduction(_SMALLEST, x)


def mean(x: Value) -> Value:
    return total(x.to(float32)) / LENGTH
