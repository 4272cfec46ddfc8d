"""Where a series of simulated times changed. Levels are logarithms, so that ratios add."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from farm.compare.pairs import SLOWER

STEP = math.log(SLOWER)
CREEP = math.log(1.02)


class Change(NamedTuple):
    """From the level at `start` to that at `end`: a `step`, or the `creep` of many small ones."""

    kind: str
    start: int
    end: int
    ratio: float


def exact_changes(levels: Sequence[float]) -> list[Change]:
    """For simulated times, which have no noise: each step of 1%, and creep of 2% that is still there."""
    changes = []
    start = end = 0
    drift = 0.0
    for at, (before, level) in enumerate(pairwise(levels), 1):
        step = level - before
        if abs(step) >= STEP:
            changes.append(Change("step", at - 1, at, math.exp(step)))
        else:
            drift, end = drift + step, at if step > 0 else end
        # A large gain pays off creep only as far as it goes below where the creep began.
        drift = min(drift, level - levels[start])
        if drift <= 0:
            start, drift = at, 0.0
    return [*changes, Change("creep", start, end, math.exp(drift))] if drift >= CREEP else changes
