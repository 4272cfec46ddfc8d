"""Functions of arrays without errors, recorded or not. Most give what numpy does, without its slow paths."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from cases.dtypes import NUMPY, Array, limits
from cases.references.compiled.recorded import is_recorded, recorded, step, tiles_of
from cases.references.compiled.tile_functions import patch_step

_FEW = 2048  # elements, up to which one call of numpy beats several quicker ones
_EXPONENT_BITS = 0x7FF << 52
_EXACT_QUOTIENT = 2.0**26  # times a float32, it still fits a float64


def peak(array: Any) -> float:
    """The largest element, NaN if there is one, 0 if empty. Quicker than `max` on small arrays."""
    if is_recorded(array):
        return peak(np.array([part.max() for [part] in tiles_of(array)]))
    return array.item(array.argmax()) if array.size else 0.0


def upper_limit(array: Any) -> float:
    """For a test that only skips work: the `peak`, or infinity if finding that is more work than it skips."""
    if is_recorded(array):
        return math.inf
    return peak(array) if isinstance(array, np.ndarray) else float(array)


def lower_limit(array: Any) -> float:
    """Likewise the smallest element, NaN if there is one, infinity if empty."""
    if is_recorded(array):
        return -math.inf
    return array.item(array.argmin()) if array.size else math.inf


def may_hold_below(floats: Array, size: float) -> bool:
    """False if every element is zero, or surely has at least this size. It reads only their bits."""
    if type(floats) is np.ndarray and floats.size > _FEW:  # each element once, as they lie in memory
        floats = floats[tuple(slice(None if stride else 1) for stride in floats.strides)]
        floats = floats.transpose(np.argsort(floats.strides)[::-1])
    bits, limit = recorded(floats.view(f"u{floats.itemsize}")), _doubled_bits(size, floats.dtype)
    # Doubling drops the sign, and a zero then wraps round to the top.
    return bool((np.subtract(np.add(bits, bits), 1) < limit).any())


@cache
def _doubled_bits(size: float, dtype: np.dtype[Any]) -> int:
    return 2 * int(np.array(size).astype(dtype).view(f"u{dtype.itemsize}"))


def same(first: Any, second: Any) -> Array:
    """A mask of the elements that are equal, or both NaN."""
    mask: Array = (first == second) | ((first != first) & (second != second))
    return mask if is_recorded(mask) else np.asarray(mask)


def select(mask: Any, chosen: Any, otherwise: Any) -> Array:
    """`np.where`, which spends most of its time on mispredicted branches."""
    is_long = type(mask) is np.ndarray and mask.size > _FEW and mask.dtype == bool
    if not is_long or is_recorded(chosen) or is_recorded(otherwise):
        return np.where(mask, chosen, otherwise)  # type: ignore[no-any-return]
    dtype = np.result_type(chosen, otherwise)
    first, second = (np.asarray(side, dtype).view(f"i{dtype.itemsize}") for side in (chosen, otherwise))
    bits: Array = (first ^ second) & np.negative(mask.view(np.int8)).astype(first.dtype)
    bits ^= second
    return bits.view(dtype)


def patched(result: Any, where: Any, f: Callable[..., Array], *operands: Any) -> Array:
    """Overwrite the elements of `result` under a mask with `f` of the operands' elements there."""
    if any(map(is_recorded, (result, where, *operands))):
        return patch_step(result, where, f, operands)
    result = np.asarray(result)
    mask, *whole = (
        each if each.shape == result.shape else np.broadcast_to(each, result.shape)
        for each in map(np.asarray, (where, *operands))
    )
    places = mask.ravel().nonzero()[0]
    result.put(places, f(*[each.take(places) for each in whole]))
    return result  # type: ignore[no-any-return]


def looked_up(table: Array, rows: Array) -> Array:
    """`table` must never change. A row outside it is its nearest end."""
    take = partial(table.take, mode="clip")
    return step(take, table.dtype, [rows]) if is_recorded(rows) else take(rows)  # type: ignore[no-any-return]


@cache
def _every_float16() -> Array:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float64)


def as_float64(array: Array) -> Array:
    """A row-major copy. numpy widens float16 several times more slowly among zeros and subnormals."""
    if array.size <= _FEW or array.dtype != np.float16 or is_recorded(array):
        return array.astype(np.float64, order="C")
    return _every_float16().take(array.view(np.uint16))


def binade(values: Array) -> Array:
    """The largest power of two that is not above a normal float64's size."""
    return (values.view(np.int64) & _EXPONENT_BITS).view(np.float64)


def rounded(values: Array, dtype: str) -> Array:
    """`dtypes.rounded` of float64s. numpy takes 80 ns for each that underflows or overflows float16."""
    if dtype != "float16" or values.size <= _FEW or is_recorded(values):
        return values.astype(NUMPY[dtype]).astype(np.float64)
    half = limits(dtype)
    # Adding a number whose spacing is that of float16 at the value, and taking it away, rounds to even.
    shift = binade(values).clip(half.tiny, 2 * half.high) * (1.5 * 2.0**52 * half.eps)
    result: Array = values + shift - shift
    if not peak(size := np.abs(result)) <= half.high:
        result = select(size > half.high, math.inf, result)
    return np.copysign(result, values)


def remainder(a: Array, b: Array, *, floor: bool, single: bool) -> Array:
    """`np.remainder` or `np.fmod`, but for the sign of zero. `single`: float32 holds the operands."""
    slow = np.remainder if floor else np.fmod
    if not single or max(a.size, b.size) <= _FEW:
        return slow(a, b)
    quotient = (np.floor if floor else np.trunc)(a / b)
    rest = a - quotient * b
    return patched(rest, (np.abs(quotient) > _EXACT_QUOTIENT) | np.isnan(rest), slow, a, b)
