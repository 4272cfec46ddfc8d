"""Small changes to a call's float inputs, which are given in float64."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from cases.dtypes import Array
from cases.goldens.calling import Arguments, arrays_of, has_floats, map_floats

Change = Callable[[float], Arguments]  # the arguments, each moved by up to this share of itself

_PATTERN_LENGTH = 65_537  # a prime, so that no row length repeats the pattern


@cache
def _patterns() -> Array:
    """Factors from -1 to 1. The second row mirrors the first, so each element moves both ways."""
    raw = np.random.PCG64(0).random_raw((3, _PATTERN_LENGTH))
    rows = np.where(raw & 1, 1, -1) * (0.5 + (raw >> 11) * 2.0**-54)
    return np.tile([rows[0], -rows[0], rows[1], rows[2]], 2)  # twice, so that it may start anywhere


def _one_input_scaled(arguments: Arguments, position: int, sign: int, step: float) -> Arguments:
    moved = map_floats([arguments[position]], lambda x: x * (1 + sign * step))
    return [*arguments[:position], *moved, *arguments[position + 1 :]]


def _every_element_moved(arguments: Arguments, pattern: Array, step: float) -> Arguments:
    used = 0

    def moved(x: Array) -> Array:
        nonlocal used
        first, used = used % _PATTERN_LENGTH, used + x.size
        factors = pattern[first : first + min(x.size, _PATTERN_LENGTH)] * step + 1
        flat, result = x.reshape(-1), np.empty(x.size)
        for start in range(0, x.size, _PATTERN_LENGTH):
            part = slice(start, start + _PATTERN_LENGTH)
            np.multiply(flat[part], factors[: x.size - start], out=result[part])
        return result.reshape(x.shape)

    return map_floats(arguments, moved)


def changes_of(arguments: Arguments, terms: int) -> Iterator[list[Change]]:
    """Groups of changes. The largest effect within each group counts, and the groups' effects add up.

    Where a result has several terms of one input, they must move apart, or their changes could cancel.
    """
    if terms > 1:
        yield [partial(_every_element_moved, arguments, pattern) for pattern in _patterns()]
        return
    for position, item in enumerate(arguments):
        if any(map(has_floats, arrays_of([item]))):
            yield [partial(_one_input_scaled, arguments, position, sign) for sign in (1, -1)]
