"""Value classes: the kinds of numbers that fill a tensor. Each returns a flat float64 or int64 array."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from cases.cells import portable
from cases.dtypes import Array, is_float, limits
from cases.tensor import Number, Tensor

Fill = Callable[[Generator, Tensor], Array]

# How often each class is generated, for floats and for integers.
_REAL_CLASSES = {
    "ordinary": 6,
    "exact": 3,
    "special": 3,
    "wide": 2,
    "large_mean": 2,
    "spikes": 2,
    "negative": 1,
    "constant_rows": 1,
    "tiny": 1,
    "huge": 1,
    "limits": 1,
}
_WHOLE_CLASSES = {"ordinary": 4, "exact": 1, "negative": 1, "constant_rows": 1, "huge": 2, "limits": 2}
_TRUTH_CLASSES = {"ordinary": 3, "constant_rows": 1}
NONFINITE = (math.nan, math.inf, -math.inf)
_MILDEST = {"negative": -1.0, "tiny": 0.01}
_SMALL_WHOLE = np.array([-3, -2, -1, 1, 2, 3])
_SPECIALS = (
    (math.nan,),
    (math.nan,),
    (math.nan, 0.0, -0.0, 1.0),
    (math.inf,),
    (-math.inf,),
    (0.0, -0.0),
    (math.nan, math.inf, -math.inf, 0.0, -0.0),
    (math.inf, -math.inf, 0.0, 1.0, -1.0),
)


@cache
def classes_for(dtype: str) -> dict[str, int]:
    if is_float(dtype):
        return _REAL_CLASSES
    if dtype == "bool":
        return _TRUTH_CLASSES
    return {
        name: weight for name, weight in _WHOLE_CLASSES.items() if name != "negative" or limits(dtype).low
    }


def anchors(value_class: str, dtype: str, within: tuple[Number, Number] | None) -> tuple[Number, ...]:
    """The mildest value of a class whose others may all give results that can be flushed to zero.

    Among the inputs of an element-wise operator it shows that the output was computed at all.
    """
    mildest = _MILDEST.get(value_class) if is_float(dtype) and dtype != "float16" else None
    return () if mildest is None or (within and not within[0] <= mildest <= within[1]) else (mildest,)


def _pick(rng: Generator, *options: Any) -> Any:
    return options[int(rng.random() * len(options))]


def _indices(rng: Generator, extent: int, count: int) -> Array:
    return (rng.random(count) * extent).astype(np.intp)


def uniform(rng: Generator, dtype: str, count: int, low: Number, high: Number) -> Array:
    """Uniform over as much of [low, high] as the dtype holds."""
    least, most = limits(dtype)[:2]
    if not (least <= low <= most and least <= high <= most):
        low, high = (min(max(end, least), most) for end in (low, high))
    if not is_float(dtype):
        first, last = sorted((math.ceil(low), math.floor(high)))
        return rng.integers(first, last, count, np.uint64 if dtype == "uint64" else np.int64, endpoint=True)
    values = rng.random(count)
    if high - low == math.inf:
        return low * (1 - values) + high * values
    values *= high - low
    values += low
    return values


def ordinary(rng: Generator, tensor: Tensor) -> Array:
    reach = 4 if is_float(tensor.dtype) else 10
    return uniform(rng, tensor.dtype, tensor.size, -reach, reach)


def _sprinkled(rng: Generator, tensor: Tensor, extras: tuple[Number, ...]) -> Array:
    """Ordinary values with `extras` among them: one, so that a reduction keeps some rows, or many."""
    values = ordinary(rng, tensor)
    count = _pick(rng, 1, 2, 1 + values.size // 50, 1 + values.size // 3)
    places = _indices(rng, values.size, count)
    places[0] = _pick(rng, places[0], 0, -1)
    values[places] = np.array(extras, values.dtype)[_indices(rng, len(extras), count)]
    values[places[0]] = _pick(rng, extras[0], values[places[0]])
    return values


def _magnitudes(rng: Generator, count: int, least: float, most: float) -> Array:
    """Of either sign, and uniform in the logarithm."""
    signed = rng.random(count)
    signed -= 0.5
    values = np.abs(signed)
    values *= 2 * (portable.log(most) - portable.log(least))
    values += portable.log(least)
    return np.copysign(portable.exp(values), signed, out=values)


def _exact(rng: Generator, tensor: Tensor) -> Array:
    """Small whole numbers, none zero: sums of them are exact in any order, and ties abound."""
    values = _SMALL_WHOLE[_indices(rng, len(_SMALL_WHOLE), tensor.size)]
    return values if limits(tensor.dtype).low else np.abs(values)


def _special(rng: Generator, tensor: Tensor) -> Array:
    return _sprinkled(rng, tensor, _pick(rng, *_SPECIALS))


def _wide(rng: Generator, tensor: Tensor) -> Array:
    return _magnitudes(rng, tensor.size, 1e-4, 120)


def _large_mean(rng: Generator, tensor: Tensor) -> Array:
    """A spread of about 1 around a mean as large as the dtype and a sound sum can bear."""
    eps = limits(tensor.dtype).eps
    terms = _pick(rng, tensor.size, *tensor.shape[-1:])
    bearable = min(1 / eps, max(0.04 / (min(eps, 2.0**-23) * terms), 8))
    mean = min(_pick(rng, 300, 3000, 30000, 1e9), bearable) * _pick(rng, 1, 1, -1)
    return uniform(rng, tensor.dtype, tensor.size, mean - 2, mean + 2)


def _spikes(rng: Generator, tensor: Tensor) -> Array:
    """Small values but for a few, the last among them, that outweigh any length of the rest."""
    values = uniform(rng, tensor.dtype, tensor.size, -0.1, 0.1)
    places = _indices(rng, tensor.size, 3)
    places[0] = -1
    values[places] = 12 + _pick(rng, 4, 200) * rng.random(3)
    return values


def _negative(rng: Generator, tensor: Tensor) -> Array:
    """All below zero, so that padding with zeros shows in a maximum."""
    return uniform(rng, tensor.dtype, tensor.size, *_pick(rng, (-8, -1), (-120, -90)))


def _constant_rows(rng: Generator, tensor: Tensor) -> Array:
    row = _pick(rng, tensor.size, *tensor.shape[-1:] * 2)
    levels = uniform(rng, tensor.dtype, tensor.size // row, -2, 2)
    levels[0] *= _pick(rng, 0, 1, 1)
    return np.repeat(levels, row)


def _tiny(rng: Generator, tensor: Tensor) -> Array:
    """Subnormals and their neighbours, or numbers small enough for an `eps` to matter."""
    bounds = limits(tensor.dtype)
    span = _pick(rng, (bounds.subnormal, bounds.tiny * 1024), (1e-5, 1e-2))
    return _magnitudes(rng, tensor.size, *span)


def _huge(rng: Generator, tensor: Tensor) -> Array:
    """Floats whose squares float32 (or float64) still holds; integers of the whole range."""
    if not is_float(tensor.dtype):
        return uniform(rng, tensor.dtype, tensor.size, -math.inf, math.inf)
    most = min(limits(tensor.dtype).high, _pick(rng, 1e3, 1e5, 1e60 if tensor.dtype == "float64" else 1e12))
    return _magnitudes(rng, tensor.size, most / 100, most)


def _limits(rng: Generator, tensor: Tensor) -> Array:
    low, high, eps, tiny, _ = limits(tensor.dtype)
    if not is_float(tensor.dtype):
        past_floats = (n for n in (2**11 + 1, 2**24 + 1, 2**31, 2**53 + 1) if n < high)
        return _sprinkled(rng, tensor, (low, high, min(low + 1, high), high - 1, 0, *past_floats))
    high = min(high, 1e100)  # the float64 reference needs room above its inputs
    return _sprinkled(rng, tensor, (high, -high, high / 2, -high / 2, tiny, -tiny, 1 + eps, 1 - eps / 2))


def _distinct(rng: Generator, tensor: Tensor) -> Array:
    """Whole numbers of the range, in random order, none repeated until all are used."""
    low, high = map(int, tensor.range or (0, tensor.size - 1))
    extent = min(high - low + 1, 2**62)
    return np.resize(rng.choice(extent, min(extent, tensor.size), replace=False), tensor.size) + low


def _ascending(rng: Generator, tensor: Tensor) -> Array:
    return np.sort(uniform(rng, tensor.dtype, tensor.size, *(tensor.range or (-10, 10))))


FILLS: dict[str, Fill] = {
    "ordinary": ordinary,
    "exact": _exact,
    "special": _special,
    "wide": _wide,
    "large_mean": _large_mean,
    "spikes": _spikes,
    "negative": _negative,
    "constant_rows": _constant_rows,
    "tiny": _tiny,
    "huge": _huge,
    "limits": _limits,
    "distinct": _distinct,
    "ascending": _ascending,
}
DRAWN_IN_ORDER = ("ordinary", "exact", "wide")  # each element from the next random numbers, and nothing else
ANY_DTYPE_FILLS = ("distinct", "ascending")  # for indices and offsets; no coverage cells of their own
