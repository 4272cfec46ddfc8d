"""An exponential and a logarithm that give the same bits on every processor.

numpy and the C library choose their code by processor, and the choices differ in the last bit.
These use only operations whose results IEEE 754 fixes, and decimal arithmetic.
"""

from decimal import Context, Decimal
from functools import cache

import numpy as np

from cases.dtypes import Array
from cases.references.plain import looked_up

_DIGITS = Context(prec=30)
_STEPS = 256  # of the table, for each unit of the argument
_REACH = 750  # beyond this, float64 holds only 0 and Inf


@cache
def log(x: float) -> float:
    return float(Decimal(x).ln(_DIGITS))


@cache
def _tables() -> tuple[Array, Array]:
    """The exponentials of whole numbers from -_REACH, and of the steps from 0 to 1."""

    def powers(exponent: Decimal, counts: range) -> Array:
        base = exponent.exp(_DIGITS)
        return np.array([float(_DIGITS.power(base, count)) for count in counts])

    return powers(Decimal(1), range(-_REACH, _REACH)), powers(_DIGITS.divide(1, _STEPS), range(_STEPS))


def exp(x: Array) -> Array:
    """Within a few units in the last place, for finite arguments."""
    wholes, steps = _tables()
    nearest = np.rint(x * _STEPS)
    rest, rows = x - nearest / _STEPS, nearest.astype(np.intp) + _REACH * _STEPS
    series: Array = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24))))
    return series * looked_up(steps, rows & (_STEPS - 1)) * looked_up(wholes, rows // _STEPS)  # type: ignore[no-any-return]
