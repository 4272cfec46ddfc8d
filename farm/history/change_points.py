"""Where a series of times changed. Levels are logarithms, so that ratios add."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from farm.compare.pairs import SLOWER

STEP = math.log(SLOWER)
CREEP = math.log(1.02)
# A shift in wall-clock time must be this large, this many standard errors, and last this many versions.
NOISY_SHIFT = math.log(1.08)
NOISY_SCORE = 6.0
NOISY_SPAN = 3
# The median of |a - b| for two normal samples, in standard deviations.
_MEDIAN_DIFFERENCE = 0.954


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


def noisy_changes(levels: Sequence[float]) -> list[Change]:
    """For wall-clock times: binary segmentation, with the noise judged from neighbouring versions."""
    if len(levels) < 2 * NOISY_SPAN:
        return []
    series = np.array(levels)
    noise = float(np.median(np.abs(np.diff(series)))) / _MEDIAN_DIFFERENCE

    def split(first: int, stop: int) -> Iterator[int]:
        size = stop - first
        if size < 2 * NOISY_SPAN:
            return
        sums, lengths = np.cumsum(series[first:stop]), np.arange(NOISY_SPAN, size - NOISY_SPAN + 1)
        shifts = (sums[-1] - sums[lengths - 1]) / (size - lengths) - sums[lengths - 1] / lengths
        scores = np.abs(shifts) * np.sqrt(lengths * (size - lengths) / size)
        if scores.max() > NOISY_SCORE * noise:
            at = first + int(lengths[scores.argmax()])
            yield from (*split(first, at), at, *split(at, stop))

    cuts = [0, *split(0, len(series)), len(series)]
    # Medians, so that one run on a busy machine is no change.
    medians = [float(np.median(series[first:stop])) for first, stop in pairwise(cuts)]
    return [
        Change("step", at - 1, at, math.exp(after - before))
        for at, (before, after) in zip(cuts[1:-1], pairwise(medians), strict=True)
        if abs(after - before) >= NOISY_SHIFT
    ]
