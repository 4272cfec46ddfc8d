"""Comparisons, logic and bitwise operators."""

import math

from npu import bool_
from opsnn.dtypes import EVERY, INTEGERS, truth
from opsnn.elementwise import Value, elementwise

_comparison = elementwise(takes=EVERY, result=truth)
_on_truth_values = elementwise(takes=EVERY, result=truth, promotes=False)
_bitwise = elementwise(takes=(*INTEGERS, bool_))


@_comparison
def eq(x: Value, y: Value) -> Value:
    return x == y


@_comparison
def ne(x: Value, y: Value) -> Value:
    return x != y


@_comparison
def lt(x: Value, y: Value) -> Value:
    return x < y


@_comparison
def le(x: Value, y: Value) -> Value:
    return x <= y


@_comparison
def gt(x: Value, y: Value) -> Value:
    return x > y


@_comparison
def ge(x: Value, y: Value) -> Value:
    return x >= y


@_comparison
def isnan(x: Value) -> Value:
    return x != x


@_comparison
def isinf(x: Value) -> Value:
    return abs(x) == math.inf


@_comparison
def isfinite(x: Value) -> Value:
    return abs(x) < math.inf


@_on_truth_values
def logical_not(x: Value) -> Value:
    return ~x.to(bool_)


@_on_truth_values
def logical_and(x: Value, y: Value) -> Value:
    return x.to(bool_) & y.to(bool_)


@_on_truth_values
def logical_or(x: Value, y: Value) -> Value:
    return x.to(bool_) | y.to(bool_)


@_on_truth_values
def logical_xor(x: Value, y: Value) -> Value:
    return x.to(bool_) ^ y.to(bool_)


@_bitwise
def bitwise_not(x: Value) -> Value:
    return ~x


@_bitwise
def bitwise_and(x: Value, y: Value) -> Value:
    return x & y


@_bitwise
def bitwise_or(x: Value, y: Value) -> Value:
    return x | y


@_bitwise
def bitwise_xor(x: Value, y: Value) -> Value:
    return x ^ y
