"""How far the errors of an output reach: their kinds, their number, their size and their places."""

from typing import Any

import numpy as np

from cases.dtypes import Array, is_float
from cases.judging.check_result import CheckResult
from cases.judging.rules import JudgedStretch, as_shown
from cases.rule import Rule
from cases.tensor import Shape

_ROUNDING_SIZED = 2.0**-7  # of the output's scale: what 16-bit arithmetic loses
_REGIONS = 64
_LEAST_REGION = 8  # elements
_SAMPLED = 256  # wrong elements of each stretch of a very large output


def elements(rule: Rule, shape: Shape, stretch: JudgedStretch, places: Array) -> list[dict[str, Any]]:
    """For people: some elements of a stretch, each with its tolerance under the rule."""
    expected = as_shown(rule, stretch.expected)
    number = float if is_float(expected.dtype) else int
    return [
        {
            "index": [int(i) for i in np.unravel_index(stretch.start + at, shape)],
            "expected": number(expected.value[at]),
            "actual": number(stretch.actual[at]),
            "bound": 0.0 if expected.bound is None else float(expected.bound[at]),
            "share": float(stretch.ratios[at]),
        }
        for at in places.tolist()
    ]


def _sample(got: Array, wanted: Array, gross: Array) -> Array:
    """The places of a few elements, with one of each kind and the extremes, so that they show what all do."""
    traits = (np.isnan(got), np.isinf(got), got == 0, np.isnan(wanted), np.isinf(wanted), wanted > 0, gross)
    kinds = sum(trait.view(np.uint8) << bit for bit, trait in enumerate(traits))
    places = [np.argmax(kinds == kind) for kind in np.bincount(kinds).nonzero()[0]]
    for measure in (got - wanted, got / wanted):
        finite = np.isfinite(measure)
        places += [np.where(finite, measure, np.inf).argmin(), np.where(finite, measure, -np.inf).argmax()]
    return np.union1d(places, np.arange(0, got.size, got.size // _SAMPLED + 1))


class WrongElements:
    """Those of one output, gathered from its stretches in order."""

    def __init__(self, rule: Rule, shape: Shape, size: int) -> None:
        self.rule, self.shape, self.size = rule, shape, size
        self.error_ratio = 0.0  # of the whole, which may pass with some elements off
        self.count = self.last = self.regions = self.gross_regions = 0
        self.first = self.first_column = size
        self.worst: dict[str, Any] = {}
        self.kept_specials = np.empty(0)  # the NaN and infinities that are expected, and right
        self._found: list[tuple[Array, Array, Array]] = []

    def add(self, stretch: JudgedStretch) -> None:
        start, expected, actual, ratio, ratios = stretch
        self.error_ratio = max(self.error_ratio, ratio)
        if ratio <= 1 and actual.size == self.size:
            return
        bad = (ratios >= min(ratios.max(), np.nextafter(1, 2))) & (ratio > 1)
        self.kept_specials = np.union1d(
            self.kept_specials, expected.value[~(bad | np.isfinite(expected.value))]
        )
        if ratio <= 1:
            return
        own, gross = bad.nonzero()[0], ~expected.near(actual, _ROUNDING_SIZED)[bad]
        places = own + start
        self.count += places.size
        self.first, self.last = min(self.first, int(places[0])), int(places[-1])
        self.first_column = min(self.first_column, int((places % (self.shape or (1,))[-1]).min()))
        self.regions |= self._regions(places)
        self.gross_regions |= self._regions(places[gross])
        if not self.worst or ratios.max() > self.worst["share"]:
            [self.worst] = elements(self.rule, self.shape, stretch, np.array([ratios.argmax()]))
        got, wanted = actual[own].astype(np.float64), expected.value[own].astype(np.float64)
        kept = slice(None) if actual.size == self.size else _sample(got, wanted, gross)
        self._found.append((got[kept], wanted[kept], gross[kept]))

    def _regions(self, places: Array) -> int:
        size = max(_LEAST_REGION, -(-self.size // _REGIONS))
        hit = np.diff(places.searchsorted(np.arange(_REGIONS + 1) * size)) > 0
        return int.from_bytes(np.packbits(hit, bitorder="little").tobytes(), "little")

    def values(self) -> list[Array]:
        """What they are, what was expected, and a mask of those off by more than rounding."""
        return [np.concatenate(column) for column in zip(*self._found, strict=True)]

    def with_extent(self, result: CheckResult) -> CheckResult:
        got, wanted, gross = self.values()
        finite, errors = np.isfinite(got) & np.isfinite(wanted), np.abs(got - wanted)
        ways = {
            "NaN": np.isnan(got).any(),
            "Inf": np.isinf(got).any(),
            "lost NaN or Inf": (np.isfinite(got) & ~np.isfinite(wanted)).any(),
            # Zeros among other wrong values are chance, so they are a kind only where there is nothing else.
            "values" if got[finite & gross].any() else "zeros": (finite & gross).any(),
        }
        return result._replace(
            ways=tuple(way for way, present in ways.items() if present),
            occurrences=self.count,
            largest_error=float(errors.max(where=np.isfinite(errors), initial=0)),
            regions=self.regions,
            gross_regions=self.gross_regions,
        )
