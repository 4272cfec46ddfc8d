"""The rule for Resize: `interpolate` where that means the same, or else a weighted sum of picked slices."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from cases.dtypes import Array, is_float
from cases.onnx.reading.site import Site, Value, only_if, rule

_LONGEST = 2**22
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@rule("Resize")
def resize(
    n: Site, x: Value, roi: Value | None = None, scales: Value | None = None, sizes: Value | None = None
) -> Value:
    axes = [axis % x.ndim for axis in n.attr("axes") or range(x.ndim)]
    factors = n.listed(scales) or [None] * len(axes)
    lengths = n.listed(sizes) or [x.shape[axis] * f for axis, f in zip(axes, factors, strict=True)]
    changed = {axis: one for axis, one in zip(axes, lengths, strict=True) if one != x.shape[axis]}
    only_if(all(1 <= length <= _LONGEST for length in changed.values()), f"Resize to the lengths {lengths}")
    only_if(n.attr("mode") == "nearest" or is_float(x.dtype), f"Resize between values of {x.dtype}")
    if y := _interpolated(n, x, [changed.get(axis, extent) for axis, extent in enumerate(x.shape)]):
        return y
    for axis, length in changed.items():
        x = _along(n, x, axis, length)
    return x


def _interpolated(n: Site, x: Value, lengths: list[float]) -> Value | None:
    mode, grid, rounding = n.attr("mode"), n.attr("coordinate_transformation_mode"), n.attr("nearest_mode")
    n.attr("cubic_coeff_a"), n.attr("exclude_outside")  # they matter only with more than two taps
    size = [int(length) for length in lengths[2:]]
    if (
        not 3 <= x.ndim <= 5
        or [*x.shape[:2], *size] != lengths
        or n.attr("antialias")
        or not is_float(x.dtype)
    ):
        return None
    if grid == "pytorch_half_pixel" and min(size) > 1:
        grid = "half_pixel"
    if mode == "linear" and grid in ("half_pixel", "align_corners"):
        name = ("linear", "bilinear", "trilinear")[x.ndim - 3]
        return n.call("interpolate", x, size=size, mode=name, align_corners=grid == "align_corners")
    multiple = all(new % old == 0 for new, old in zip(size, x.shape[2:], strict=True))
    repeats = multiple and grid == "half_pixel" and rounding.startswith("round")
    if mode == "nearest" and (repeats or (grid, rounding) == ("asymmetric", "floor")):
        return n.call("interpolate", x, size=size)
    return None


def _places(grid: str, old: int, length: float) -> Array:
    """Where along the input each element of the result lies. With a scale, `length` need not be whole."""
    steps = np.arange(new := int(length))
    centred = (steps + 0.5) * old / length - 0.5
    places: dict[str, Array] = {
        "asymmetric": steps * old / length,
        "half_pixel": centred,
        "half_pixel_symmetric": centred + old / 2 * (1 - new / length),
        "pytorch_half_pixel": centred * (new > 1),
        "align_corners": steps * (old - 1) / max(new - 1, 1),
    }
    only_if(grid in places, f"Resize on the grid {grid}")
    # ONNX's reference and onnxruntime disagree there.
    only_if(grid != "align_corners" or new == length, "Resize that aligns the corners of no whole size")
    return places[grid]


def _weights(n: Site, gaps: Array) -> Array:
    if n.attr("mode") == "linear":
        return np.where(gaps < 1, 1 - gaps, 0)
    a: float = n.attr("cubic_coeff_a")
    near, far = ((a + 2) * gaps - (a + 3)) * gaps**2 + 1, a * (((gaps - 5) * gaps + 8) * gaps - 4)
    weights: Array = np.where(gaps <= 1, near, far * (gaps < 2))
    return weights


def _along(n: Site, x: Value, axis: int, length: float) -> Value:
    old, mode = x.shape[axis], n.attr("mode")
    at = _places(n.attr("coordinate_transformation_mode"), old, length)

    def picked(places: Array) -> Value:
        return n.call("index_select", x, n.constant(places.clip(0, old - 1), "int64"), dim=axis)

    if mode == "nearest":
        return picked(_ROUNDINGS[n.attr("nearest_mode")](at))
    blur = max(old / length, 1) if n.attr("antialias") else 1
    reach = math.ceil({"linear": 1, "cubic": 2}[mode] * blur)
    taps = np.floor(at) + np.arange(1 - reach, 1 + reach)[:, None]
    weights = _weights(n, np.abs(taps - at) / blur)
    if n.attr("exclude_outside"):
        weights *= (taps >= 0) & (taps < old)
    weights = (weights / weights.sum(0)).reshape(*taps.shape, *[1] * (x.ndim - 1 - axis))
    terms = [n.call("mul", picked(tap), n.constant(w, x.dtype)) for tap, w in zip(taps, weights, strict=True)]
    return reduce(lambda a, b: n.call("add", a, b), terms)
