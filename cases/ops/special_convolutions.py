"""Convolutions of 8-bit factors, and of inputs that are sampled between their pixels."""

import math
from itertools import product
from typing import Any, Literal

import numpy as np

from cases.cells.values import NONFINITE
from cases.defining.cuts import between_images
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.defining.windows import Padding, Sizes
from cases.dtypes import CHIP_FLOATS
from cases.errors import NotCoveredError, require
from cases.ops.convolution import conv_shape, conv_slides, conv_work, correlate, draw_filters
from cases.ops.norm import affine, require_parameters
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.tensor import Tensor

_LONGEST_INT8_SUM = 2**17 - 1  # that int32 is sure to hold


def _draw_window(d: Draw, axes: int, most: int) -> tuple[Tensor, tuple[int, ...], dict[str, Any]]:
    shape = tuple(max(n, 1) for n in d.shape(axes + 2, axes + 2, most=most))
    x, weight, slides, groups = draw_filters(d, shape, axes)
    window = {
        "stride": [slide.stride for slide in slides],
        "padding": [[slide.before, slide.after] for slide in slides],
        "dilation": [slide.dilation for slide in slides],
    }
    return d.tensor(x), weight, window | {"groups": groups}


def _convolved_shape(
    x: Tensor, weight: Tensor, *, stride: Sizes, padding: Padding, dilation: Sizes, groups: int
) -> tuple[int, ...]:
    return conv_shape(
        x.shape, weight.shape, None, conv_slides(x.shape, weight.shape, stride, padding, dilation), groups
    )


def draw_quant_convolution(d: Draw) -> Call:
    x, weight, window = _draw_window(d, d.choice((2, 2, 3)), d.most)
    scale, bias = d.plain(weight[:1], "float32", (0.001, 0.05)), d.plain(weight[:1], d.choice(CHIP_FLOATS))
    return d.call(x, d.tensor(weight), scale, d.optional(bias), **window)


def quant_convolution_output(
    x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor | None, *, output_dtype: str, **window: Any
) -> Output:
    same_dtype(x, weight)
    require(x.ndim == weight.ndim in (4, 5), "x and weight must both have 4 or 5 dimensions")
    require_parameters(weight.shape[:1], scale, bias)
    shape = _convolved_shape(x, weight, **window)
    if math.prod(weight.shape[1:]) > _LONGEST_INT8_SUM:
        raise NotCoveredError("an int8 product so long that int32 may overflow")
    return Output(output_dtype, shape)


def _quant_convolution_work(x: Tensor, weight: Tensor, *others: Any, **attrs: Any) -> int:
    return conv_work(quant_convolution_output(x, weight, *others, **attrs).shape, weight.shape)


@operator(
    "convolution",
    dtypes=("int8",),
    outputs=quant_convolution_output,
    draw=draw_quant_convolution,
    work=_quant_convolution_work,
    cut=between_images,
)
def quant_convolution(
    x: Approx,
    weight: Approx,
    scale: Approx,
    bias: Approx | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    output_dtype: Literal["float16", "bfloat16"] = "float16",
) -> Approx:
    """A convolution of int8 in two or three dimensions, times scale plus bias for each output channel"""
    slides = conv_slides(x.shape, weight.shape, stride, padding, dilation)
    whole = correlate(x.value.astype(np.float64), weight.value.astype(np.float64), slides, groups)
    by_channel = (-1, *[1] * len(slides))
    return affine(
        x.like(whole.astype(np.int64)),
        scale.reshape(by_channel),
        None if bias is None else bias.reshape(by_channel),
    )


def draw_deformable(d: Draw) -> Call:
    x, weight, window = _draw_window(d, 2, max(d.most // (24 if d.cell.shape == "long" else 64), 4))
    batch, _, *pixels = _convolved_shape(x, Tensor(d.dtype, weight), **window)
    offset_groups = d.choice((1, x.shape[1]))
    offset = d.plain((batch, 3 * offset_groups * math.prod(weight[2:]), *pixels))
    return d.call(
        x, offset, d.plain(weight), d.optional(d.plain(weight[:1])), **window, offset_groups=offset_groups
    )


def deformable_output(
    x: Tensor, offset: Tensor, weight: Tensor, bias: Tensor | None, *, offset_groups: int, **window: Any
) -> Output:
    require(x.ndim == weight.ndim == 4 and x.size, "x and weight must have 4 dimensions, and x elements")
    require(offset_groups > 0 and x.shape[1] % offset_groups == 0, "offset_groups must divide the channels")
    require_parameters(weight.shape[:1], bias)
    shape = _convolved_shape(x, weight, **window)
    shifts = (shape[0], 3 * offset_groups * math.prod(weight.shape[2:]), *shape[2:])
    require(
        offset.shape == shifts, "offset must hold two shifts and a mask for each group, tap and output pixel"
    )
    return Output(same_dtype(x, offset, weight, bias), shape)


@operator(
    "convolution",
    dtypes=CHIP_FLOATS,
    outputs=deformable_output,
    draw=draw_deformable,
    without=("special",),
    nonfinite={"weight": NONFINITE, "bias": NONFINITE},
    work=lambda x, offset, *_, offset_groups, **__: offset.size * x.shape[1] // offset_groups,
)
def deformable_conv2d(
    x: Approx,
    offset: Approx,
    weight: Approx,
    bias: Approx | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    offset_groups: int = 1,
) -> Approx:
    """conv2d whose taps are shifted and weighted: offset holds all x shifts, all y shifts, all masks"""
    if not (x.is_finite and offset.is_finite):
        raise NotCoveredError("libraries differ on whether a pixel of no weight passes NaN and Inf on")
    (batch, channels, height, width), kernel, pixels = x.shape, weight.shape[2:], offset.shape[2:]
    # The axes are batch, offset group, channel in the group, the two of a tap, and the two of a pixel.
    shift_x, shift_y, mask = (
        offset.reshape((batch, 3, offset_groups, 1, *kernel, *pixels))[:, at] for at in range(3)
    )
    down, across = conv_slides(x.shape, weight.shape, stride, padding, dilation)
    tap_y, tap_x, pixel_y, pixel_x = np.indices((*kernel, *pixels), sparse=True)
    at_y = shift_y + (pixel_y * down.stride + tap_y * down.dilation - down.before)
    at_x = shift_x + (pixel_x * across.stride + tap_x * across.dilation - across.before)
    planes = np.arange(batch * channels).reshape(batch, offset_groups, -1, 1, 1, 1, 1)
    sampled = x.lift(0.0)
    for below, right in product((0, 1), repeat=2):
        row, column = np.floor(at_y.value) + below, np.floor(at_x.value) + right
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        places = planes * height * width + np.where(inside, row * width + column, 0).astype(np.int64)
        share = (1 - abs(at_y - x.like(row))) * (1 - abs(at_x - x.like(column)))
        sampled = sampled + x.reshape([-1])[places] * maths.where(x.like(inside), share, 0.0)
    columns = (sampled * mask).stored(x.dtype).reshape((batch, groups, -1, math.prod(pixels)))
    filters = weight.reshape((groups, weight.shape[0] // groups, -1))
    start = None if bias is None else bias.reshape((groups, -1, 1))
    return sums.matmul(filters, columns, start).reshape((batch, -1, *pixels))
