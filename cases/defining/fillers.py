"""A number that an operator writes into a tensor, such as the value of `pad` or `masked_fill`."""

import math

import numpy as np

from cases.defining.draw import Draw
from cases.dtypes import NUMPY, is_float, limits
from cases.errors import NotCoveredError
from cases.references.approx import Approx
from cases.tensor import Number, Shape


def draw_filler(d: Draw) -> Number:
    if is_float(d.dtype):
        return d.choice((0.0, 1.5, -0.1, -math.inf, 1000.0))
    return d.choice((0, 1, min(limits(d.dtype).high, 2**24 + 1), max(limits(d.dtype).low, -7)))


def require_fits(number: Number, dtype: str) -> None:
    """Libraries differ on one that does not: some refuse it, some wrap it and some saturate."""
    low, high = limits(dtype)[:2]
    if not (low <= number <= high or (is_float(dtype) and not math.isfinite(number))):
        raise NotCoveredError(f"a value that {dtype} does not hold")


def filled_like(x: Approx, number: Number, shape: Shape) -> Approx:
    """The number as the input's dtype holds it, in an array of this shape."""
    return Approx.of_input(np.array(number).astype(NUMPY[x.dtype]), x.dtype, x.precision).broadcast_to(shape)
