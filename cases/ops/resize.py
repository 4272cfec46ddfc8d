"""Resampling images. Libraries find the source places in float32, and the bound allows for that."""

import math
from typing import Any, Literal

import numpy as np

from cases.defining.cuts import beside_dim
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import Array
from cases.errors import require
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Tensor

Mode = Literal["nearest", "nearest-exact", "linear", "bilinear", "trilinear"]
_LINEAR = {3: "linear", 4: "bilinear", 5: "trilinear"}
_PLACE_ERROR = 2.0**-22
_MOST_PLACE_ERROR = 1 / 8  # of a pixel: on a longer axis than that allows, float32 is not enough
_EXACT_PLACES = 2**18  # below this, float32 holds every place if the step is a power of two


def draw_interpolate(d: Draw) -> Call:
    x = d.tensor(d.shape(3, 5, most=d.most // 4))
    mode = d.choice(("nearest", "nearest-exact", _LINEAR[x.ndim], _LINEAR[x.ndim]))
    if d.wants_giant and x.ndim == 3:  # so far along an axis, no nearest pixel is sure
        return d.call(x, scale_factor=d.choice((1.5, 0.7)), mode="linear")
    corners = d.choice((None, False, True)) if mode in _LINEAR.values() else None
    if d.chance(0.5):
        return d.call(x, scale_factor=d.choice((2.0, 1.5, 0.5, 3.0, 0.7)), mode=mode, align_corners=corners)
    size = [d.choice((1, n, d.integer(1, 2 * n + 3))) for n in x.shape[2:]]
    return d.call(x, size=size, mode=mode, align_corners=corners)


def _each(given: Any, rank: int) -> list[Any]:
    listed = given if isinstance(given, list) else [given] * (rank - 2)
    require(len(listed) == rank - 2, "size or scale_factor must have an entry for each spatial axis")
    return listed


def interpolate_output(
    x: Tensor | Approx, *, size: Any, scale_factor: Any, mode: Mode, align_corners: bool | None
) -> Output:
    require(
        x.ndim in _LINEAR and mode in ("nearest", "nearest-exact", _LINEAR[x.ndim]), "mode must suit the rank"
    )
    require((size is None) != (scale_factor is None), "give either size or scale_factor")
    require(align_corners is None or mode in _LINEAR.values(), "align_corners is only for the linear modes")
    if size is None:
        size = [int(n * factor) for n, factor in zip(x.shape[2:], _each(scale_factor, x.ndim), strict=True)]
    require(min(*_each(size, x.ndim), *x.shape[1:]) > 0, "only the batch may be empty")
    return Output(x.dtype, (*x.shape[:2], *_each(size, x.ndim)))


@operator(
    "shape",
    outputs=interpolate_output,
    draw=draw_interpolate,
    without=("limits",),
    cut=lambda x, **_: beside_dim(x, dim=range(2, x.ndim)),
)
def interpolate(
    x: Approx,
    *,
    size: int | list[int] | None = None,
    scale_factor: float | list[float] | None = None,
    mode: Mode = "nearest",
    align_corners: bool | None = None,
) -> Approx:
    """An image at another size, from its nearest pixels or linearly between them"""
    shape = (
        interpolate_output(
            x, size=size, scale_factor=scale_factor, mode=mode, align_corners=align_corners
        ).shape
        or ()
    )
    for axis, factor in enumerate(_each(scale_factor, x.ndim), 2):
        length, count = x.shape[axis], shape[axis]
        if count == length and (mode not in _LINEAR.values() or x.is_finite):
            continue
        step, places = 1 / factor if factor and count != length else length / count, np.arange(count)
        if mode in _LINEAR.values():
            at = places * (length - 1) / max(count - 1, 1) if align_corners else (places + 0.5) * step - 0.5
            is_exact = not align_corners and math.log2(step).is_integer()
            x = _between(x, axis, at.clip(0, length - 1), exact=is_exact)
        else:
            x = _nearest(
                x, axis, (places + 0.5 * (mode != "nearest")) * step, exact=float(np.float32(step)) == step
            )
    return x


def _at(x: Approx, axis: int, places: Array) -> Approx:
    return x.moved(lambda array: np.take(array, np.floor(places).astype(np.int64), axis, mode="clip"))


def _along(x: Approx, axis: int, vector: Array) -> Array:
    return vector.reshape(-1, *[1] * (x.ndim - 1 - axis))


def _nearest(x: Approx, axis: int, at: Array, *, exact: bool) -> Approx:
    slack = at * _PLACE_ERROR * (not exact or at.max() > 2**20)
    unsure = np.floor(at - slack) != np.floor(at + slack)
    either = x.like(
        _along(x, axis, np.ones(len(at), bool)), _along(x, axis, unsure * 1.0) if unsure.any() else None
    )
    return maths.where(either, _at(x, axis, at + slack), _at(x, axis, at - slack))


def _between(x: Approx, axis: int, at: Array, *, exact: bool) -> Approx:
    before, low, high, after = (_at(x, axis, np.floor(at) + shift) for shift in (-1, 0, 1, 2))
    weight = x.like(_along(x, axis, at % 1), ulps=1)
    steepest = np.maximum.reduce(
        [np.abs(a.value - b.value) for a, b in ((before, low), (low, high), (high, after))]
    )
    slack = np.minimum((at + 1) * _PLACE_ERROR, _MOST_PLACE_ERROR) * ((at >= _EXACT_PLACES) | (not exact))
    error = steepest * _along(x, axis, slack)
    if not x.is_finite:
        # Forms of the formula differ beside NaN or Inf, unless a NaN surely has some weight.
        has_weight = _along(x, axis, np.abs(at % 1 - 0.5) < 0.5 - slack)
        surely_nan = has_weight & (np.isnan(low.value) | np.isnan(high.value))
        error = np.where(surely_nan, 0, np.where(np.isfinite(steepest), error, np.nan))
    return (low * (1 - weight) + high * weight).give_or_take(error)
