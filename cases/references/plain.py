"""Functions of plain arrays. Most give what one of numpy's does, without its slow paths."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from cases.dtypes import Array, limits
from cases.dtypes import rounded as rounded_by_numpy

_FEW = 2048  # elements, up to which one call of numpy beats several quicker ones
_EXPONENT_BITS = 0x7FF << 52
_EXACT_QUOTIENT = 2.0**26  # times a float32, it still fits a float64


def peak(array: Any) -> float:
    """The largest element, NaN if there is one, 0 if empty. Quicker than `max` on small arrays."""
    return array.item(array.argmax()) if array.size else 0.0


def least(array: Any) -> float:
    """The smallest element, NaN if there is one, infinity if empty."""
    return array.item(array.argmin()) if array.size else math.inf


def same(first: Any, second: Any) -> Array:
    """A mask of the elements that are equal, or both NaN."""
    return np.asarray((first == second) | ((first != first) & (second != second)))


def select(mask: Array, chosen: Any, otherwise: Any) -> Array:
    """`np.where`, which spends most of its time on mispredicted branches."""
    if mask.size <= _FEW or mask.dtype != bool:
        return np.where(mask, chosen, otherwise)  # type: ignore[no-any-return]
    dtype = np.result_type(chosen, otherwise)
    first, second = (np.asarray(side, dtype).view(f"i{dtype.itemsize}") for side in (chosen, otherwise))
    bits: Array = (first ^ second) & np.negative(mask.view(np.int8)).astype(first.dtype)
    bits ^= second
    return bits.view(dtype)


def patched(result: Any, where: Any, f: Callable[..., Array], *operands: Any) -> Array:
    """Overwrite the elements of `result` under a mask with `f` of the operands' elements there."""
    result = np.asarray(result)
    mask, *whole = (
        each if each.shape == result.shape else np.broadcast_to(each, result.shape)
        for each in map(np.asarray, (where, *operands))
    )
    places = mask.ravel().nonzero()[0]
    result.put(places, f(*[each.take(places) for each in whole]))
    return result  # type: ignore[no-any-return]


@cache
def _every_float16() -> Array:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float64)


def as_float64(array: Array) -> Array:
    """A row-major copy. numpy widens float16 several times more slowly among zeros and subnormals."""
    if array.size <= _FEW or array.dtype != np.float16:
        return array.astype(np.float64, order="C")
    return _every_float16().take(array.view(np.uint16))


def rounded(values: Array, dtype: str) -> Array:
    """`dtypes.rounded` of float64s. numpy takes 80 ns for each that underflows or overflows float16."""
    if dtype != "float16" or values.size <= _FEW:
        return rounded_by_numpy(values, dtype)
    half = limits(dtype)
    # Adding a number whose spacing is that of float16 at the value, and taking it away, rounds to even.
    shift = (values.view(np.int64) & _EXPONENT_BITS).view(np.float64).clip(half.tiny, 2 * half.high)
    shift *= 1.5 * 2.0**52 * half.eps
    result: Array = values + shift
    result -= shift
    if not peak(size := np.abs(result)) <= half.high:
        result = select(size > half.high, math.inf, result)
    return np.copysign(result, values, out=result)


def remainder(a: Array, b: Array, *, floor: bool, single: bool) -> Array:
    """`np.remainder` or `np.fmod`, but for the sign of zero. `single`: float32 holds the operands."""
    slow = np.remainder if floor else np.fmod
    if not single or max(a.size, b.size) <= _FEW:
        return slow(a, b)
    quotient = (np.floor if floor else np.trunc)(a / b)
    rest = a - quotient * b
    return patched(rest, (np.abs(quotient) > _EXACT_QUOTIENT) | np.isnan(rest), slow, a, b)
