"""Value classes: the kinds of numbers that fill a tensor. Each returns a flat array.

It is of float64 or int64, but a large one is drawn a tile at a time, straight into the tensor's dtype.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from cases.cells import portable
from cases.dtypes import NUMPY, Array, is_float, limits
from cases.references import tiles
from cases.references.compiled.tile_functions import TileFunction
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


def _is_narrowed(tensor: Tensor, count: int) -> bool:
    """A class's values are held against a range, or sorted, before they are rounded."""
    return tiles.is_large(count) and not (tensor.fill and (tensor.range or tensor.fill == "ascending"))


def _in_tiles(draw: Callable[[int], Array], count: int, dtype: Any) -> Array:
    values = np.empty(count, dtype)
    for start in range(0, count, tiles.CHUNK):
        values[start : start + tiles.CHUNK] = draw(min(tiles.CHUNK, count - start))
    return values


def _of_shares(rng: Generator, tensor: Tensor, count: int, f: Callable[[Array], Array]) -> Array:
    """An element-wise function of numbers that are uniform from 0 to 1."""
    if not tiles.is_large(count):
        return f(rng.random(count))
    dtype = NUMPY[tensor.dtype] if _is_narrowed(tensor, count) else np.dtype(float)
    function = TileFunction(lambda shares: f(shares).astype(dtype), [float], count)
    return _in_tiles(lambda size: function(rng.random(out=function.arguments[0][:size]).size), count, dtype)


def uniform(rng: Generator, tensor: Tensor, count: int, low: Number, high: Number) -> Array:
    """Uniform over as much of [low, high] as the tensor's dtype holds."""
    least, most = limits(dtype := tensor.dtype)[:2]
    if not (least <= low <= most and least <= high <= most):
        low, high = (min(max(end, least), most) for end in (low, high))
    if not is_float(dtype):
        first, last = sorted((math.ceil(low), math.floor(high)))
        draw: Any = partial(
            rng.integers, first, last, dtype=np.uint64 if dtype == "uint64" else np.int64, endpoint=True
        )
        return _in_tiles(draw, count, dtype) if _is_narrowed(tensor, count) else draw(count)
    if high - low == math.inf:
        return _of_shares(rng, tensor, count, lambda shares: low * (1 - shares) + high * shares)
    return _of_shares(rng, tensor, count, lambda shares: shares * (high - low) + low)


def ordinary(rng: Generator, tensor: Tensor) -> Array:
    reach = 4 if is_float(tensor.dtype) else 10
    return uniform(rng, tensor, tensor.size, -reach, reach)


def _sprinkled(rng: Generator, tensor: Tensor, extras: tuple[Number, ...]) -> Array:
    """Ordinary values with `extras` among them: one, so that a reduction keeps some rows, or many."""
    values = ordinary(rng, tensor)
    count = _pick(rng, 1, 2, 1 + values.size // 50, 1 + values.size // 3)
    places = _indices(rng, values.size, count)
    places[0] = _pick(rng, places[0], 0, -1)
    values[places] = np.array(extras, values.dtype)[_indices(rng, len(extras), count)]
    values[places[0]] = _pick(rng, extras[0], values[places[0]])
    return values


def _magnitudes(rng: Generator, tensor: Tensor, least: float, most: float) -> Array:
    """Of either sign, and uniform in the logarithm."""
    lowest, width = portable.log(least), 2 * (portable.log(most) - portable.log(least))

    def spread(shares: Array) -> Array:
        signed = shares - 0.5
        return np.copysign(portable.exp(np.abs(signed) * width + lowest), signed)

    return _of_shares(rng, tensor, tensor.size, spread)


def _exact(rng: Generator, tensor: Tensor) -> Array:
    """Small whole numbers, none zero: sums of them are exact in any order, and ties abound."""
    table = _SMALL_WHOLE if limits(tensor.dtype).low else np.abs(_SMALL_WHOLE)
    if not _is_narrowed(tensor, tensor.size):
        return table[_indices(rng, len(table), tensor.size)]
    table = table.astype(NUMPY[tensor.dtype])
    return _in_tiles(lambda size: table[_indices(rng, len(table), size)], tensor.size, table.dtype)


def _special(rng: Generator, tensor: Tensor) -> Array:
    return _sprinkled(rng, tensor, _pick(rng, *_SPECIALS))


def _wide(rng: Generator, tensor: Tensor) -> Array:
    return _magnitudes(rng, tensor, 1e-4, 120)


def _large_mean(rng: Generator, tensor: Tensor) -> Array:
    """A spread of about 1 around a mean as large as the dtype and a sound sum can bear."""
    eps = limits(tensor.dtype).eps
    terms = _pick(rng, tensor.size, *tensor.shape[-1:])
    bearable = min(1 / eps, max(0.04 / (min(eps, 2.0**-23) * terms), 8))
    mean = min(_pick(rng, 300, 3000, 30000, 1e9), bearable) * _pick(rng, 1, 1, -1)
    return uniform(rng, tensor, tensor.size, mean - 2, mean + 2)


def _spikes(rng: Generator, tensor: Tensor) -> Array:
    """Small values but for a few, the last among them, that outweigh any length of the rest."""
    values = uniform(rng, tensor, tensor.size, -0.1, 0.1)
    places = _indices(rng, tensor.size, 3)
    places[0] = -1
    values[places] = 12 + _pick(rng, 4, 200) * rng.random(3)
    return values


def _negative(rng: Generator, tensor: Tensor) -> Array:
    """All below zero, so that padding with zeros shows in a maximum."""
    return uniform(rng, tensor, tensor.size, *_pick(rng, (-8, -1), (-120, -90)))


def _constant_rows(rng: Generator, tensor: Tensor) -> Array:
    row = _pick(rng, tensor.size, *tensor.shape[-1:] * 2)
    levels = uniform(rng, tensor, tensor.size // row, -2, 2)
    levels[:1] *= levels.dtype.type(_pick(rng, 0, 1, 1))
    return np.repeat(levels.astype(NUMPY[tensor.dtype]) if _is_narrowed(tensor, tensor.size) else levels, row)


def _tiny(rng: Generator, tensor: Tensor) -> Array:
    """Subnormals and their neighbours, or numbers small enough for an `eps` to matter."""
    bounds = limits(tensor.dtype)
    span = _pick(rng, (bounds.subnormal, bounds.tiny * 1024), (1e-5, 1e-2))
    return _magnitudes(rng, tensor, *span)


def _huge(rng: Generator, tensor: Tensor) -> Array:
    """Floats whose squares float32 (or float64) still holds; integers of the whole range."""
    if not is_float(tensor.dtype):
        return uniform(rng, tensor, tensor.size, -math.inf, math.inf)
    most = min(limits(tensor.dtype).high, _pick(rng, 1e3, 1e5, 1e60 if tensor.dtype == "float64" else 1e12))
    return _magnitudes(rng, tensor, most / 100, most)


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
    return np.sort(uniform(rng, tensor, tensor.size, *(tensor.range or (-10, 10))))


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
ANY_DTYPE_FILLS = ("distinct", "ascending")  # for indices and offsets; no coverage cells of their own
