"""How far one tensor is from another."""

import math
from typing import NamedTuple

import numpy as np

from cases.dtypes import Array, is_float, limits

NOISE_FLOOR = 1e-5  # of a tensor's largest value: a smaller error is never a fault


class Distance(NamedTuple):
    cosine: float
    largest_error: float
    relative_error: float  # the largest error, as a share of the largest expected magnitude


UNRELATED = Distance(0.0, math.inf, math.inf)


def distance(actual: Array, expected: Array) -> Distance:
    """NaN and Inf must match by position, and then count for nothing."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return UNRELATED
    got, due = actual.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
    if not (finite := np.isfinite(got) & np.isfinite(due)).all():
        if not np.array_equal(got[~finite], due[~finite], equal_nan=True):
            return UNRELATED
        got, due = got[finite], due[finite]
    error, scale = float(np.abs(got - due).max(initial=0)), float(np.abs(due).max(initial=0))
    if not error:
        return Distance(1.0, 0.0, 0.0)
    if not (scale and got.any()):
        return Distance(0.0, error, 1.0)
    got, due = got / np.abs(got).max(), due / scale
    return Distance(min(float(got @ due / math.sqrt((got @ got) * (due @ due))), 1.0), error, error / scale)


def worst(distances: list[Distance]) -> Distance:
    cosines, errors, shares = zip(Distance(1.0, 0.0, 0.0), *distances, strict=True)
    return Distance(min(cosines), max(errors), max(shares))


def rounding_of(dtype: str) -> float:
    return limits(dtype).eps if is_float(dtype) else 0.0
