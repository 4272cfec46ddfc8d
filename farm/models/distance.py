"""How far one tensor is from another."""

import math
from typing import NamedTuple

import numpy as np

from cases.dtypes import Array, is_float, limits

NOISE_FLOOR = 1e-5  # of a tensor's largest value: a smaller error is never a fault
# Attention masks are this low. They are measured apart, or they would dwarf any error in the other elements.
_MASK, _MASK_OVER_THE_REST = -1e4, 100
_FEWEST_FOR_A_FACTOR = 4


class Distance(NamedTuple):
    cosine: float
    largest_error: float
    relative_error: float  # the largest error, as a share of the largest expected magnitude


UNRELATED = Distance(0.0, math.inf, math.inf)


def distance(actual: Array, expected: Array) -> Distance:
    """NaN and Inf must match by position, and then count for nothing."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return UNRELATED
    got, wanted = actual.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
    if not (finite := np.isfinite(got) & np.isfinite(wanted)).all():
        if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True):
            return UNRELATED
        got, wanted = got[finite], wanted[finite]
    masks = wanted <= _MASK
    rest = np.abs(wanted[~masks]).max(initial=0) if masks.any() else 0
    if 0 < rest * _MASK_OVER_THE_REST < -wanted[masks].max(initial=-math.inf):
        return worst([_between(got[part], wanted[part]) for part in (masks, ~masks)])
    return _between(got, wanted)


def _between(got: Array, wanted: Array) -> Distance:
    error, scale = float(np.abs(got - wanted).max(initial=0)), float(np.abs(wanted).max(initial=0))
    if not error:
        return Distance(1.0, 0.0, 0.0)
    if not (scale and got.any()):
        return Distance(0.0, error, 1.0)
    got, wanted = got / np.abs(got).max(), wanted / scale
    return Distance(
        min(float(got @ wanted / math.sqrt((got @ got) * (wanted @ wanted))), 1.0), error, error / scale
    )


def common_factor(actual: Array, expected: Array) -> float:
    """The factor that accounts for nearly all of the difference, as noise never does; else 1."""
    got, wanted = (array.astype(np.float64).ravel() for array in (actual, expected))
    if got.shape != wanted.shape or not (
        wanted.size and np.isfinite(got).all() and np.isfinite(wanted).all()
    ):
        return 1.0
    squares = (wanted - wanted.mean()) ** 2
    # Of a constant tensor, or one with a few large elements, any error looks like a factor.
    if not squares.sum() ** 2 > _FEWEST_FOR_A_FACTOR * (squares @ squares):
        return 1.0
    factor = float(got @ wanted / (wanted @ wanted))
    return factor if 3 * np.linalg.norm(got - factor * wanted) < np.linalg.norm(got - wanted) else 1.0


def worst(distances: list[Distance]) -> Distance:
    cosines, errors, shares = zip(Distance(1.0, 0.0, 0.0), *distances, strict=True)
    return Distance(min(cosines), max(errors), max(shares))


def rounding_of(dtype: str) -> float:
    return limits(dtype).eps if is_float(dtype) else 0.0
