"""An expected output as plain intervals, for a test that runs without the farm."""

from typing import NamedTuple

import numpy as np

from cases.dtypes import NUMPY, Array, is_float, limits
from cases.judging.rules import tolerances
from cases.rule import Rule
from cases.target import Target


class Intervals(NamedTuple):
    """An element is right if it lies from `low` to `high`, or if it is NaN where `nan` is set."""

    dtype: str
    low: Array
    high: Array
    nan: Array


def _whole(target: Target, rule: Rule) -> tuple[Array, Array]:
    least, most = limits(target.dtype)[:2]
    reach = np.zeros(target.value.shape) if target.bound is None else np.floor(target.bound)
    reach = np.maximum(reach, rule.name == "quant")
    free = ~(reach < 2**31) | bool(target.accepts)
    value, steps = target.value.astype(object), np.where(free, 0, reach).astype(np.int64).astype(object)
    low = np.where(free, least, np.maximum(value - steps, least))
    high = np.where(free, most, np.minimum(value + steps, most))
    return low.astype(NUMPY[target.dtype]), high.astype(NUMPY[target.dtype])


def intervals(target: Target, rule: Rule) -> Intervals:
    """What a rule asks of each element. Its demands on the whole, and choices among ties, are left out."""
    if target.bound is None or not is_float(target.dtype):
        low, high = _whole(target, rule)
        nan = np.zeros(low.shape, bool)
    else:
        value, reach = target.value, tolerances(rule, target)
        ends = [value - reach, value + reach, *target.roundings()]
        low, high = np.min(ends, axis=0), np.max(ends, axis=0)
        for extreme in (-np.inf, np.inf, *[0.0] * (rule.name == "default")):
            admitted = target.excused(np.full(value.shape, extreme), value, target.bound)
            low = np.where(admitted, np.fmin(low, extreme), low)
            high = np.where(admitted, np.fmax(high, extreme), high)
        nan = np.isnan(value) | np.isnan(target.bound)
        if target.accepts:
            low, high = np.full(value.shape, -np.inf), np.full(value.shape, np.inf)
    return Intervals(target.dtype, *(array.reshape(target.shape) for array in (low, high, nan)))
