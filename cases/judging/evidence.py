"""Whether a pass would be evidence that an output is right.

It is not if the output could be all zeros, or a quarter too large, and pass as well. Nor is it if most
elements could be almost anything.
"""

import math
from typing import NamedTuple

import numpy as np

from cases.dtypes import NUMPY, Array, is_float, limits
from cases.evaluating.expected_output import ExpectedOutput
from cases.references.compiled.recorded import recorded, tiles_of
from cases.references.plain import peak, rounded
from cases.rule import Rule

_ILL_CONDITIONED = 0.25  # of a value, or of 1 if the value is smaller: a bound beyond this checks nothing
_TOO_LARGE = 1.25
# Within a ninth of the value, even the least result that passes fails when it is a quarter larger.
# A twelfth leaves room for rounding that larger result.
_DECISIVE = 12

ILL_CONDITIONED = "ill-conditioned: sound implementations may give almost anything"
ZEROS_PASS = "ill-conditioned: all zeros would pass as well"
SCALED_PASSES = "ill-conditioned: values a quarter too large would pass as well"


def uses_derived_bound(rule: Rule, dtype: str) -> bool:
    """A named rule has tolerances of its own, but `quant` has none for floats."""
    return rule.name == "default" or (rule.name == "quant" and is_float(dtype))


def unchecked(expected: ExpectedOutput, rule: Rule) -> Array:
    """A mask of the elements that may be almost anything. An integer may be off by one."""
    assert expected.bound is not None
    if not uses_derived_bound(rule, expected.dtype):
        return np.isnan(expected.bound)
    bound = expected.bound if expected.dtype == "bool" or is_float(expected.dtype) else expected.bound - 1
    return np.isnan(bound) | (bound > _ILL_CONDITIONED * np.maximum(np.abs(expected.value), 1))


def decisive(expected: ExpectedOutput, place: int | None = None) -> Array:
    """A mask of the elements that are plainly evidence, each by itself. A quick test that misses some."""
    assert expected.bound is not None
    value, bound = expected.value, expected.bound
    if place is not None:
        value, bound = value[place], bound[place]
    size = abs(value if is_float(expected.dtype) else value.astype(np.float64))
    fits: Array = size * _TOO_LARGE < limits(expected.dtype).high
    return fits & (size > _DECISIVE * bound + expected.flush_limit)  # type: ignore[no-any-return]


class Survey(NamedTuple):
    """What one pass over an output finds."""

    worst_ratio: float
    unchecked: int
    has_decisive_element: bool


def survey(expected: ExpectedOutput, rule: Rule, ratios: Array | None = None) -> Survey:
    """The evidence, and the largest of some error `ratios`, so that the reference is worked out only once."""
    given = [] if ratios is None else [ratios]
    if expected.bound is None or not expected.value.size:
        return Survey(max(map(peak, given), default=0.0), 0, False)
    worst, count, found = 0.0, 0, False
    for value, bound, *some in tiles_of(expected.value, expected.bound, *given):
        tile = expected if value is expected.value else expected._replace(value=value, bound=bound)
        if some and not (ratio := peak(some[0])) <= worst:
            worst = ratio if ratio == ratio else math.inf
        if not peak(bound) <= _ILL_CONDITIONED:
            count += int(np.count_nonzero(unchecked(tile, rule)))
        found = found or bool(decisive(tile, 0) or decisive(tile).any())
    return Survey(worst, count, found)


def _scaled(values: Array, dtype: str) -> Array:
    """A quarter larger, in the dtype. An integer moves by at least one."""
    if is_float(dtype):
        return rounded(values * _TOO_LARGE, dtype)
    larger = np.trunc(np.maximum(np.abs(values) * _TOO_LARGE, np.abs(values) + 1)) * np.sign(values)
    return larger.clip(*limits(dtype)[:2])  # type: ignore[no-any-return]


def _least_passing(expected: ExpectedOutput, right: Array) -> Array:
    """About the result nearest to zero that the bound admits."""
    if expected.bound is None:
        return right
    end = np.sign(right) * np.fmax(np.abs(expected.value * 1.0) - expected.bound, 0)
    end = rounded(end, expected.dtype) if is_float(expected.dtype) else np.rint(end)
    return np.where(np.abs(end - expected.value) <= expected.bound, end, right)


def _wrong_output_that_passes(expected: ExpectedOutput) -> str | None:
    dtype = expected.dtype
    right = rounded(expected.value, dtype) if is_float(dtype) else expected.value.astype(np.float64)

    def passes(values: Array) -> bool:
        return not (expected.error_ratios(values.astype(NUMPY[dtype])) > 1).any()

    if right.any() and passes(recorded(np.broadcast_to(0.0, right.shape))):
        return ZEROS_PASS
    differs = np.isfinite(right) & (_scaled(right, dtype) != right)
    if differs.any() and passes(np.where(differs, _scaled(_least_passing(expected, right), dtype), right)):
        return SCALED_PASSES
    return None


def why_no_evidence(expected: ExpectedOutput, rule: Rule, found: Survey | None = None) -> str | None:
    """Why this output may fail but not pass; None if a pass would be evidence."""
    if expected.bound is None and not expected.accepts:
        return None
    found = found or survey(expected, rule)
    if 2 * found.unchecked > expected.value.size:
        return ILL_CONDITIONED
    if not uses_derived_bound(rule, expected.dtype) or (found.has_decisive_element and not expected.accepts):
        return None
    return _wrong_output_that_passes(expected)
