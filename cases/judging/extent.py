"""How far the errors of an output reach: their kinds, their number, their size and their places."""

import numpy as np

from cases.dtypes import Array
from cases.judging.check_result import CheckResult

_REGIONS = 64
_LEAST_REGION = 8  # elements


def _regions(mask: Array) -> int:
    size = max(_LEAST_REGION, -(-mask.size // _REGIONS))
    hit = np.logical_or.reduceat(mask, np.arange(0, mask.size, size))
    return int.from_bytes(np.packbits(hit, bitorder="little").tobytes(), "little")


def _kinds(got: Array, expected: Array, gross: Array) -> tuple[str, ...]:
    finite = np.isfinite(got) & np.isfinite(expected)
    found = {
        "NaN": np.isnan(got).any(),
        "Inf": np.isinf(got).any(),
        "lost NaN or Inf": (np.isfinite(got) & ~np.isfinite(expected)).any(),
        # Zeros among other wrong values are chance, so they are a kind only where there is nothing else.
        "values" if got[finite & gross].any() else "zeros": (finite & gross).any(),
    }
    return tuple(kind for kind, present in found.items() if present)


def with_extent(result: CheckResult, expected: Array, actual: Array, bad: Array, gross: Array) -> CheckResult:
    """`bad` marks the wrong elements of a flat output, `gross` those off by more than rounding."""
    got, expected = actual[bad].astype(np.float64), expected[bad].astype(np.float64)
    errors = np.abs(got - expected)
    return result._replace(
        ways=_kinds(got, expected, gross[bad]),
        occurrences=got.size,
        largest_error=float(errors.max(where=np.isfinite(errors), initial=0)),
        regions=_regions(bad),
        gross_regions=_regions(gross),
    )
