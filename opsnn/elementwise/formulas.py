"""Small formulas that operators of every family are made of."""

from collections.abc import Sequence

import numpy as np

from npu import DType
from opsnn.elementwise.value import Operand, Saturated, Value, maximum, minimum


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """By Horner's rule, from the highest power down."""
    total = (x if coefficients[0] == 1 else x * coefficients[0]) + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


def between(x: Value, low: "Operand | None", high: "Operand | None") -> Value:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def scaled(x: Value, weight: Value | None, bias: Value | None = None) -> Value:
    """`x * weight + bias`, without whichever is absent."""
    if weight is not None:
        x = x * weight
    return x if bias is None else x + bias


def same(x: Value) -> Value:
    """The formula of a cast: conversion happens on the way in and out."""
    return x


def plus(a: Value, b: Value) -> Value:
    return a + b


def times(a: Value, b: Value) -> Value:
    return a * b


def saturated(x: Value, dtype: DType) -> Value:
    """The nearest whole number that an integer type holds."""
    bounds = np.iinfo(dtype.numpy)
    clamped = between(x.round(), bounds.min, bounds.max)
    return Saturated(clamped, x, dtype) if x.is_float else clamped


def from_bytes(*sums: Value, places: Sequence[int]) -> Value:
    """An integer from sums of its digits in base 256. Each has its place, and the first has place 0."""
    number = sums[0]
    for digits, place in zip(sums[1:], places[1:], strict=True):
        number = number + (digits << 8 * place)
    return number
