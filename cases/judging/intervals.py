"""An expected output as plain intervals, for a test that runs without the farm."""

from typing import NamedTuple

import numpy as np

from cases.dtypes import NUMPY, Array, is_float, limits
from cases.evaluating.expected_output import ExpectedOutput
from cases.judging.evidence import uses_derived_bound
from cases.judging.rules import tolerances
from cases.rule import Rule


class Intervals(NamedTuple):
    """An element is right from `low` to `high`. It may also be NaN or zero where those masks are set."""

    dtype: str
    low: Array
    high: Array
    nan: Array
    zero: Array


def _whole(expected: ExpectedOutput, rule: Rule) -> tuple[Array, Array]:
    least, most = limits(expected.dtype)[:2]
    reach = np.zeros(expected.value.shape) if expected.bound is None else np.floor(expected.bound)
    reach = np.maximum(reach, rule.name == "quant")
    free = ~(reach < 2**31) | bool(expected.accepts)
    value, steps = expected.value.astype(object), np.where(free, 0, reach).astype(np.int64).astype(object)
    low = np.where(free, least, np.maximum(value - steps, least))
    high = np.where(free, most, np.minimum(value + steps, most))
    return low.astype(NUMPY[expected.dtype]), high.astype(NUMPY[expected.dtype])


def intervals(expected: ExpectedOutput, rule: Rule) -> Intervals:
    """What a rule asks of each element. Its demands on the whole, and choices among ties, are left out."""
    if expected.bound is None or not is_float(expected.dtype):
        low, high = _whole(expected, rule)
        nan = zero = np.zeros(low.shape, bool)
    else:
        value, reach = expected.value, tolerances(rule, expected)
        ends = [value - reach, value + reach, *expected.roundings()]
        low, high = np.min(ends, axis=0), np.max(ends, axis=0)
        for extreme in (-np.inf, np.inf):
            admitted = expected.always_right(np.full(value.shape, extreme), value, expected.bound)
            low = np.where(admitted, np.fmin(low, extreme), low)
            high = np.where(admitted, np.fmax(high, extreme), high)
        nan = np.isnan(value) | np.isnan(expected.bound)
        zero = expected.always_right(np.zeros(value.shape), value, expected.bound)
        zero &= uses_derived_bound(rule, expected.dtype)
        if expected.accepts:
            low, high = np.full(value.shape, -np.inf), np.full(value.shape, np.inf)
    return Intervals(expected.dtype, *(array.reshape(expected.shape) for array in (low, high, nan, zero)))
