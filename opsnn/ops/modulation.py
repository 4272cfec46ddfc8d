"""Element-wise steps of transformers: rotary position embedding, and scaling and shifting by batch."""

import numpy as np

from opsnn.checks import broadcast, require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, fma, map_elements
from opsnn.registry import operator
from opsnn.tensor import Tensor

_TURN = np.array([-1, 1], np.float32)  # the signs that take a swapped pair (b, a) to (-b, a)


def _rotated(x: Value, swapped: Value, cos: Value, sin: Value, sign: Value) -> Value:
    return fma(swapped * sign, sin, x * cos)


@operator()
def rotary_embedding(
    ctx: Context, x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool = False
) -> Tensor:
    """The pairs get an axis of their own, which a view with a negative stride swaps."""
    require_dtype(x, "x", FLOATS)
    require(x.ndim and x.shape[-1] % 2 == 0, "x must have a last axis of even extent")
    for name, table in (("cos", cos), ("sin", sin)):
        fits = table.shape[-1:] == x.shape[-1:] and broadcast(x.shape, table.shape) == x.shape
        require(fits, f"{name} must have the last axis of x, and broadcast to x")
    split, axis = ((x.shape[-1] // 2, 2), -1) if interleaved else ((2, x.shape[-1] // 2), -2)
    pairs, cos, sin = (tensor.reshape(*tensor.shape[:-1], *split) for tensor in (x, cos, sin))
    sign = Tensor(ctx.table(_TURN), (2,) if interleaved else (2, 1))
    inputs = [pairs, pairs.narrow(axis, 1, 2, -1), cos, sin, sign]
    return map_elements(ctx, _rotated, inputs, x.dtype).reshape(*x.shape)


def _modulated(x: Value, scale: Value | None, shift: Value | None) -> Value:
    y = x if scale is None else x * (scale + 1)
    return y if shift is None else y + shift


@operator()
def modulate(ctx: Context, x: Tensor, scale: Tensor | None = None, shift: Tensor | None = None) -> Tensor:
    require_dtype(x, "x", FLOATS)
    require(x.ndim == 3, "x must have three axes")
    rows = (x.shape[0], 1, x.shape[2])
    for name, given in (("scale", scale), ("shift", shift)):
        require(not given or given.shape in (rows, rows[::2]), f"{name} must have a row for each batch of x")
    return map_elements(ctx, _modulated, [x, *[p and p.reshape(*rows) for p in (scale, shift)]], x.dtype)
