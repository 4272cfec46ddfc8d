"""The arithmetic of pooling, over a table of each axis's windows. The specs are in `cases.ops.pooling`."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from cases.defining.windows import Slide
from cases.dtypes import Array
from cases.references import sums
from cases.references.approx import Approx
from cases.target import AnyOf


class Windows(NamedTuple):
    """The windows along one axis."""

    extent: int
    places: Array  # [window, tap]; a tap outside the axis repeats one that is inside
    inside: Array  # [window, tap]
    sizes: Array  # what each window's average is divided by

    @classmethod
    def sliding(cls, slide: Slide, count_include_pad: bool = False) -> "Windows":
        places = slide.places()
        inside = (places >= 0) & (places < slide.extent)
        counted = places < slide.extent + slide.after if count_include_pad else inside
        first = np.take_along_axis(places, inside.argmax(1, keepdims=True), 1)
        return cls(slide.extent, np.where(inside, places, first), inside, counted.sum(1))

    @classmethod
    def adaptive(cls, extent: int, count: int) -> "Windows":
        edges = np.arange(count + 1) * extent / max(count, 1)
        starts, stops = np.floor(edges[:-1, None]).astype(int), np.ceil(edges[1:, None]).astype(int)
        places = starts + np.arange((stops - starts).max(initial=1))
        return cls(extent, np.where(places < stops, places, starts), places < stops, (stops - starts)[:, 0])


def _along_each_axis(step: Callable[[Array, Windows], Array], x: Array, axes: Sequence[Windows]) -> Array:
    """Apply a function of the last axis to each pooled axis."""
    for windows in reversed(axes):
        x = np.moveaxis(step(x, windows), -1, -len(axes))
    return x


def _window_maxima(x: Array, windows: Windows) -> Array:
    return np.moveaxis(x, -1, 0)[windows.places.T].max(0).transpose(*range(1, x.ndim), 0)  # type: ignore[no-any-return]


def _window_sums(x: Array, windows: Windows) -> Array:
    return np.where(windows.inside.T, x[..., windows.places.T], 0).sum(-2)  # type: ignore[no-any-return]


def _spread(x: Array, windows: Windows) -> Array:
    """The transpose of `_window_sums`."""
    owners = np.nonzero(windows.inside)[0]
    return added_at(x[..., owners], windows.places[windows.inside], windows.extent)


def added_at(values: Array, places: Array, extent: int) -> Array:
    """Sums of the values by their places along the last axis."""
    *outer, _ = values.shape
    flat = places + np.arange(math.prod(outer)).reshape((*outer, 1)) * extent
    totals = np.bincount(flat.ravel(), values.ravel(), math.prod(outer) * extent)
    return totals.astype(np.float64, copy=False).reshape((*outer, extent))


def maxima(x: Approx, axes: Sequence[Windows]) -> Approx:
    carried = None if x.is_exact else _along_each_axis(_window_maxima, x.errors, axes)
    return x.like(_along_each_axis(_window_maxima, x.value, axes), carried)


def _first_maxima(x: Array, axes: Sequence[Windows]) -> Array:
    plane = x.shape[-len(axes) :]
    index = np.broadcast_to(np.arange(math.prod(plane)).reshape(plane), x.shape)
    for windows in reversed(axes):
        best = windows.places[np.arange(len(windows.places)), x[..., windows.places].argmax(-1)]
        x, index = (np.moveaxis(np.take_along_axis(a, best, -1), -1, -len(axes)) for a in (x, index))
    return index


def places_of(x: Approx, largest: Approx, axes: Sequence[Windows]) -> AnyOf:
    """Indices into each flattened plane. Any element of the window that equals its maximum is right."""
    outer, plane = x.shape[: -len(axes)], x.shape[-len(axes) :]

    def accepts(actual: Array) -> Array:
        index = np.clip(actual, 0, math.prod(plane) - 1)
        flat = index.reshape((*outer, math.prod(index.shape[len(outer) :])))
        chosen = np.take_along_axis(x.value.reshape((*outer, math.prod(plane))), flat, -1).reshape(
            index.shape
        )
        right = (chosen == largest.value) | (chosen != chosen)
        if not largest.is_exact:
            right |= np.abs(chosen - largest.value) <= 2 * largest.errors
        for axis, windows in enumerate(axes):
            place = index // math.prod(plane[axis + 1 :]) % plane[axis]
            taps = windows.places.reshape((len(windows.places), *[1] * (len(axes) - axis - 1), -1))
            right &= (place[..., None] == taps).any(-1)
        return right & (index == actual)  # type: ignore[no-any-return]

    return AnyOf(x.like(_first_maxima(x.value, axes)), accepts)


def _divisors(axes: Sequence[Windows], override: int | None) -> Array:
    return np.asarray(override or reduce(np.multiply.outer, [windows.sizes for windows in axes]))


def averages(x: Approx, axes: Sequence[Windows], override: int | None = None) -> Approx:
    terms = math.prod(windows.places.shape[1] for windows in axes)
    total = sums.linear(lambda array: _along_each_axis(_window_sums, array, axes), x, terms, exact=False)
    return total / _divisors(axes, override)


def average_gradients(grad: Approx, axes: Sequence[Windows], override: int | None = None) -> Approx:
    sharers = [int(np.bincount(w.places[w.inside], minlength=1).max()) for w in axes]
    shares = grad / _divisors(axes, override)
    return sums.linear(lambda array: _along_each_axis(_spread, array, axes), shares, math.prod(sharers))
