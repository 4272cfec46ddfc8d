"""Element-wise steps of transformers: rotary position embedding, and scaling and shifting by batch."""

import numpy as np

from npu import float32
from opsnn.checks import broadcast, require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, fma, map_elements, times
from opsnn.rearrange import clone
from opsnn.registry import operator
from opsnn.tensor import Tensor

_TURN = np.array([-1, 1], np.float32)  # the signs that take a swapped pair (b, a) to (-b, a)


def _rotated(x: Value, swapped: Value, cos: Value, signed_sin: Value) -> Value:
    return fma(swapped, signed_sin, x * cos)


@operator()
def rotary_embedding(
    ctx: Context, x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool = False
) -> Tensor:
    """A copy of a view with a negative stride swaps each pair. The signs go onto sin, which is smaller."""
    require_dtype(x, "x", FLOATS)
    require(x.ndim and x.shape[-1] % 2 == 0, "x must have a last axis of even extent")
    for name, table in (("cos", cos), ("sin", sin)):
        fits = table.shape[-1:] == x.shape[-1:] and broadcast(x.shape, table.shape) == x.shape
        require(fits, f"{name} must have the last axis of x, and broadcast to x")
    half = x.shape[-1] // 2
    split, axis = ((half, 2), -1) if interleaved else ((2, half), -2)
    swapped = clone(ctx, x.reshape(*x.shape[:-1], *split).narrow(axis, 1, 2, -1)).reshape(*x.shape)
    signs = ctx.lookup((np.tile if interleaved else np.repeat)(_TURN, half))
    signed_sin = map_elements(ctx, times, [sin, signs], float32)
    return map_elements(ctx, _rotated, [x, swapped, cos, signed_sin], x.dtype)


def _modulated(x: Value, scale: Value | None, shift: Value | None) -> Value:
    y = x if scale is None else x * (scale + 1)
    return y if shift is None else y + shift


@operator()
def modulate(ctx: Context, x: Tensor, scale: Tensor | None = None, shift: Tensor | None = None) -> Tensor:
    require_dtype(x, "x", FLOATS)
    require(x.ndim == 3, "x must have three axes")
    require(scale is not None or shift is not None, "a scale or a shift is needed")
    rows = (x.shape[0], 1, x.shape[2])
    for name, given in (("scale", scale), ("shift", shift)):
        require(not given or given.shape in (rows, rows[::2]), f"{name} must have a row for each batch of x")
    return map_elements(ctx, _modulated, [x, *[p and p.reshape(*rows) for p in (scale, shift)]], x.dtype)
