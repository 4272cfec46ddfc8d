"""Whether a pass would be evidence that an output is right.

It is not if the output could be all zeros, or a quarter too large, and pass as well. Nor is it if most
elements could be almost anything.
"""

import numpy as np

from cases.dtypes import NUMPY, Array, is_float, limits
from cases.evaluating.expected_output import ExpectedOutput
from cases.references.plain import rounded
from cases.references.tiles import CHUNK
from cases.rule import Rule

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


def decisive(expected: ExpectedOutput, part: slice | int = slice(None)) -> Array:
    """A mask of the elements that are plainly evidence, each by itself. A quick test that misses some."""
    assert expected.bound is not None
    size, bound, dtype = abs(expected.value[part] * 1.0), expected.bound[part], limits(expected.dtype)
    return (size > _DECISIVE * bound + expected.flush_limit) & (size * _TOO_LARGE < dtype.high)  # type: ignore[no-any-return]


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
        return expected.worst_error_ratio(values.astype(NUMPY[dtype])) <= 1

    if right.any() and passes(np.zeros(right.size)):
        return ZEROS_PASS
    differs = np.isfinite(right) & (_scaled(right, dtype) != right)
    if differs.any() and passes(np.where(differs, _scaled(_least_passing(expected, right), dtype), right)):
        return SCALED_PASSES
    return None


def _has_decisive_element(expected: ExpectedOutput) -> bool:
    if expected.bound is None or expected.accepts or not expected.value.size:
        return False
    if decisive(expected, 0) or decisive(expected, -1):
        return True
    return any(decisive(expected, slice(at, at + CHUNK)).any() for at in range(0, expected.value.size, CHUNK))


def why_no_evidence(expected: ExpectedOutput, rule: Rule) -> str | None:
    """Why this output may fail but not pass; None if a pass would be evidence."""
    if expected.bound is None and not expected.accepts:
        return None
    derived, unchecked = uses_derived_bound(rule, expected.dtype), expected.ill_conditioned
    if unchecked and not derived and expected.bound is not None:
        unchecked = int(np.count_nonzero(np.isnan(expected.bound)))
    if 2 * unchecked > expected.value.size:
        return ILL_CONDITIONED
    return None if not derived or _has_decisive_element(expected) else _wrong_output_that_passes(expected)
