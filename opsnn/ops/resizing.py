"""Resampling images, one axis at a time, with source places and weights that follow from the shapes."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from npu import float32
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, map_elements, plus
from opsnn.indexing import gather_rows, offsets
from opsnn.registry import operator
from opsnn.tensor import Tensor, along

_LINEAR_RANKS = {"linear": 3, "bilinear": 4, "trilinear": 5}


def _blend(low: Value, high: Value, weight: Value) -> Value:
    return low * (1 - weight) + high * weight


def _pick(ctx: Context, x: Tensor, axis: int, places: NDArray[Any]) -> Tensor:
    outer, table = math.prod(x.shape[:axis]), ctx.lookup(places.astype(np.int32))
    rows = map_elements(ctx, plus, [offsets(ctx, [outer], [x.shape[axis]], 1), table], table.dtype)
    return gather_rows(ctx, x, rows, (*x.shape[:axis], len(places), *x.shape[axis + 1 :]), outer)


def _for_each_axis(given: Any, count: int, name: str) -> list[Any]:
    listed = given if isinstance(given, list) else [given] * count
    require(len(listed) == count, f"{name} must have an entry for each of the {count} spatial dimensions")
    return listed


@operator()
def interpolate(
    ctx: Context,
    x: Tensor,
    *,
    size: int | list[int] | None = None,
    scale_factor: float | list[float] | None = None,
    mode: Literal["nearest", "nearest-exact", "linear", "bilinear", "trilinear"] = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    require_dtype(x, "x", FLOATS)
    require(
        3 <= x.ndim <= 5 and x.ndim == _LINEAR_RANKS.get(mode, x.ndim), f"the mode {mode} does not suit {x}"
    )
    require((size is None) != (scale_factor is None), "give either size or scale_factor")
    require(align_corners is None or mode in _LINEAR_RANKS, "align_corners is only for the linear modes")
    factors = _for_each_axis(scale_factor, x.ndim - 2, "scale_factor")
    scaled = size is None and [int(n * factor) for n, factor in zip(x.shape[2:], factors, strict=True)]
    sizes = scaled or _for_each_axis(size, x.ndim - 2, "size")
    require(min(*sizes, *x.shape[1:]) > 0, "size, and every dimension of x but the batch, must be positive")
    dtype = x.dtype
    for axis, (count, factor) in enumerate(zip(sizes, factors, strict=True), 2):
        length, places = x.shape[axis], np.arange(count)
        step = 1 / factor if factor and count != length else length / count
        if mode not in _LINEAR_RANKS:
            x = _pick(ctx, x, axis, np.minimum((places + 0.5 * (mode != "nearest")) * step, length - 1))
            continue
        at = places * ((length - 1) / max(count - 1, 1)) if align_corners else (places + 0.5) * step - 0.5
        at = at.clip(0, length - 1)
        low, high = _pick(ctx, x, axis, at), _pick(ctx, x, axis, np.minimum(at // 1 + 1, length - 1))
        weight = along(ctx.lookup((at % 1).astype(np.float32)), axis, x.ndim)
        x = map_elements(ctx, _blend, [low, high, weight], dtype if axis == x.ndim - 1 else float32)
    return x
