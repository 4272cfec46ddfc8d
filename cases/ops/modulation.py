"""Element-wise steps of transformers: rotary position embedding, and scaling and shifting by batch."""

import numpy as np

from cases.defining.draw import Call, Draw, Typical
from cases.defining.registry import operator
from cases.errors import require
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output, broadcast
from cases.tensor import Tensor


def _rotary_output(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool) -> Output:
    require(x.ndim > 0 and x.shape[-1] % 2 == 0, "the last axis of x must have an even extent")
    for table in (cos, sin):
        fits = table.shape[-1:] == x.shape[-1:] and broadcast(x.shape, table.shape) == x.shape
        require(fits, "cos and sin must have the last axis of x, and broadcast to x")
    return Output(x.dtype, x.shape)


def _draw_rotary(d: Draw) -> Call:
    *leading, width = d.shape(min_rank=1)
    width += width % 2
    shape, dtype = (*d.broadcastable(tuple(leading)), width), d.choice((d.dtype, "float32"))
    return d.call(d.tensor((*leading, width)), *[d.plain(shape, dtype, Typical((-1, 1)))] * 2)


@operator("modulation", outputs=_rotary_output, draw=_draw_rotary)
def rotary_embedding(x: Approx, cos: Approx, sin: Approx, *, interleaved: bool = False) -> Approx:
    """x * cos + turned * sin, where each pair (a, b), of halves or of neighbours, is turned to (-b, a)"""
    half = x.shape[-1] // 2
    if interleaved:
        pairs = maths.joined(lambda parts: np.stack(parts, -1), [-x[..., 1::2], x[..., ::2]])
        return x * cos + pairs.reshape(x.shape) * sin
    return x * cos + maths.concatenate([-x[..., half:], x[..., :half]], -1) * sin


def _modulate_output(x: Tensor, *parameters: Tensor | None) -> Output:
    require(x.ndim == 3, "x must have three axes")
    require(any(parameters), "a scale or a shift is needed")
    batch, _, width = x.shape
    for parameter in filter(None, parameters):
        require(
            parameter.shape in ((batch, width), (batch, 1, width)), "scale and shift must have a row a batch"
        )
    return Output(x.dtype, x.shape)


def _draw_modulate(d: Draw) -> Call:
    x = d.tensor(d.shape(3, 3))
    shape = d.choice((x.shape[::2], (x.shape[0], 1, x.shape[2])))
    scale, shift = d.plain(shape), d.plain(shape)
    return d.call(x, *d.choice(((scale, shift), (scale, None), (None, shift))))


@operator("modulation", outputs=_modulate_output, draw=_draw_modulate)
def modulate(x: Approx, scale: Approx | None = None, shift: Approx | None = None) -> Approx:
    """x * (1 + scale) + shift, with a row of each for each batch of x [batch, length, width]"""
    rows = (x.shape[0], 1, x.shape[2])
    y = x if scale is None else x * (1 + scale.reshape(rows))
    return y if shift is None else y + shift.reshape(rows)
