"""The normal distribution function from a table, at twice scipy's speed and without its slow import."""

import math
from functools import cache

import numpy as np

from cases.dtypes import Array
from cases.references.plain import looked_up

# Beyond these ends float64 holds only 0 and 1.
_LOW, _HIGH, _STEPS = -39, 9, 512


@cache
def _table() -> tuple[Array, Array]:
    """The function and its slope at every step."""
    x = np.arange(_LOW * _STEPS, _HIGH * _STEPS + 1) / _STEPS
    values = np.array([math.erfc(one) / 2 for one in (x / -math.sqrt(2)).tolist()])
    return values, np.exp(x * x / -2) / math.sqrt(2 * math.pi)


def tabled_cdf(x: Array) -> Array:
    """Within 2e-9 of the value wherever float32 holds that, which is a sixtieth of its last place."""
    values, slopes = _table()
    x = np.clip(x, _LOW, _HIGH)
    steps = np.rint(x * _STEPS)
    rows, near = steps.astype(np.intp) - _LOW * _STEPS, steps / _STEPS
    h = x - near
    # Taylor's series to the third order, which a NaN passes through by way of h.
    series = ((near * near - 1) * (h / 6) - near / 2) * h + 1
    return looked_up(values, rows) + looked_up(slopes, rows) * h * series  # type: ignore[no-any-return]
