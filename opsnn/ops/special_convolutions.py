"""Convolutions of 8-bit factors, and of inputs that are sampled between their pixels."""

import math
from itertools import product
from typing import Literal

import numpy as np

from npu import RoundMode, float32, int8, int32
from opsnn.checks import require, require_dtype, require_shaped
from opsnn.context import Context
from opsnn.cube import Epilogue, convolve
from opsnn.dtypes import named
from opsnn.elementwise import Value, map_elements, run_job, scaled, where
from opsnn.indexing import gather_rows, offsets
from opsnn.ops.convolution import check_bias, check_filters, conv_sweeps
from opsnn.registry import operator
from opsnn.tensor import Tensor, along
from opsnn.windows import Padding, Sizes, Sweep


@operator(strided=True)
def quant_convolution(
    ctx: Context,
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    output_dtype: Literal["float16", "bfloat16"] = "float16",
) -> Tensor:
    require(
        x.ndim == weight.ndim in (4, 5),
        f"x and weight must both have 4 or 5 dimensions, and are {x} and {weight}",
    )
    check_filters(x, x.shape[1], weight, groups, [int8])
    require_shaped(weight.shape[:1], scale=scale, bias=bias)
    epilogue = Epilogue(formula=scaled, operands=[each and along(each, 1, x.ndim) for each in (scale, bias)])
    sweeps = conv_sweeps(x.shape[2:], weight, stride, padding, dilation)
    return convolve(ctx, [x], weight, sweeps, groups, named(output_dtype), epilogue)


def _neighbour(shift: Value, start: Value, is_next: int, extent: int) -> tuple[Value, Value, Value]:
    """Along one axis: the pixel before or after a shifted place, its weight, and whether it exists."""
    whole = shift.round(RoundMode.FLOOR)
    pixel, fraction = whole + start + is_next, shift - whole
    return pixel.to(int32), fraction if is_next else 1 - fraction, (pixel >= 0) & (pixel < extent)


def _corner(
    shift_x: Value,
    shift_y: Value,
    mask: Value,
    start_x: Value,
    start_y: Value,
    plane: Value,
    *,
    corner: tuple[int, ...],
    image: tuple[int, ...],
) -> list[Value]:
    row, row_share, has_row = _neighbour(shift_y, start_y, corner[0], image[0])
    column, column_share, has_column = _neighbour(shift_x, start_x, corner[1], image[1])
    inside = has_row & has_column
    return [
        where(inside, row * image[1] + column, 0) + plane,
        where(inside, row_share * column_share * mask, 0.0),
    ]


def _starts(ctx: Context, sweep: Sweep, shape: tuple[int, ...]) -> Tensor:
    """The unshifted place of each tap and step."""
    places = (
        np.add.outer(np.arange(sweep.taps) * sweep.dilation, np.arange(sweep.steps) * sweep.stride)
        - sweep.before
    )
    return ctx.lookup(places.astype(np.int32).reshape(shape))


@operator()
def deformable_conv2d(
    ctx: Context,
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    offset_groups: int = 1,
) -> Tensor:
    """The four pixels around each shifted tap are gathered into columns, for a 1x1 convolution."""
    require(
        x.ndim == weight.ndim == 4 and x.size,
        f"x and weight must have 4 dimensions, and are {x} and {weight}",
    )
    batch, channels, *image = x.shape
    check_filters(x, channels, weight, groups)
    check_bias(bias, x, weight.shape[0])
    require(
        offset_groups > 0 and channels % offset_groups == 0, f"offset_groups must divide the channels of {x}"
    )
    down, across = conv_sweeps(image, weight, stride, padding, dilation)
    kernel, pixels = weight.shape[2:], (down.steps, across.steps)
    require_dtype(offset, "offset", [x.dtype])
    require_shaped((batch, 3 * offset_groups * math.prod(kernel), *pixels), offset=offset)
    thirds = offset.reshape(batch, 3, offset_groups, 1, *kernel, *pixels)
    inputs = [thirds.narrow(1, at, 1) for at in range(3)]
    inputs += [
        _starts(ctx, across, (kernel[1], 1, pixels[1])),
        _starts(ctx, down, (kernel[0], 1, pixels[0], 1)),
    ]
    inputs.append(
        offsets(ctx, [batch * channels], [math.prod(image)]).reshape(
            batch, 1, offset_groups, channels // offset_groups, 1, 1, 1, 1
        )
    )
    columns = None
    for corner in product((0, 1), repeat=2):
        places, shares = run_job(
            ctx, _corner, inputs, [int32, float32], {"corner": corner, "image": tuple(image)}
        )
        dtype = x.dtype if corner == (1, 1) else float32
        columns = map_elements(
            ctx, scaled, [gather_rows(ctx, x, places, places.shape), shares, columns], dtype
        )
    assert columns is not None
    stacked = columns.reshape(batch, channels * math.prod(kernel), *pixels)
    filters = weight.reshape(weight.shape[0], math.prod(weight.shape[1:]), 1, 1)
    return convolve(ctx, [stacked], filters, [Sweep(n, n) for n in pixels], groups, x.dtype, Epilogue(bias))
