"""Convolutions of one to three dimensions."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cases.defining.cuts import Cut, between_images
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.defining.windows import (
    Padding,
    Sizes,
    Slide,
    attrs_of,
    counts,
    draw_image,
    draw_image_shape,
    draw_slides,
    per_axis,
    require_image,
    slides_of,
)
from cases.dtypes import Array
from cases.errors import require
from cases.ops.matmul import MOST_PRODUCTS, PRODUCTS_PER_ELEMENT
from cases.references import sums
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.tensor import Shape, Tensor

NamedPadding = Padding | Literal["valid", "same"]
_MOST_UNFOLDED = 1 << 18  # elements of windows that the reference copies at a time


def conv_slides(
    x: Shape, weight: Shape, stride: Sizes, padding: NamedPadding, dilation: Sizes
) -> list[Slide]:
    kernel = list(weight[2:])
    slides = slides_of(
        x[-len(kernel) :], kernel, stride, 0 if isinstance(padding, str) else padding, dilation
    )
    if padding != "same":
        return slides
    require(set(per_axis("stride", stride, len(kernel))) == {1}, "padding='same' needs a stride of 1")
    return [slide._replace(before=(slide.reach - 1) // 2, after=slide.reach // 2) for slide in slides]


def windows_of(x: Array, slides: Sequence[Slide]) -> Array:
    """A view [batch, channel, *window, *tap] of the padded input."""
    padded = np.pad(x, [(0, 0), (0, 0), *[(s.before, s.after) for s in slides]])
    every: Array = sliding_window_view(padded, [s.reach for s in slides], tuple(range(2, x.ndim)))
    steps = [1, 1, *[s.stride for s in slides], *[s.dilation for s in slides]]
    return every[tuple(slice(None, None, step) for step in steps)]


def correlate(x: Array, weight: Array, slides: Sequence[Slide], groups: int) -> Array:
    batch, axes, terms = len(x), len(slides), math.prod(weight.shape[1:])
    filters = weight.reshape(groups, len(weight) // groups, terms)
    taps_first = np.moveaxis(windows_of(x, slides), range(2, 2 + axes), range(-axes, 0))
    result = np.empty((batch, len(weight), *counts(slides)))
    lines = max(_MOST_UNFOLDED * slides[0].windows // max(taps_first.size, 1), 1)
    for line in range(0, slides[0].windows, lines):
        part: Any = (..., slice(line, line + lines), *[slice(None)] * (axes - 1))
        shape = result[part].shape
        unfolded = taps_first[part].reshape(batch, groups, terms, math.prod(shape[2:]))
        result[part] = (filters @ unfolded).reshape(shape)
    return result


def convolved(x: Approx, weight: Approx, bias: Approx | None, slides: Sequence[Slide], groups: int) -> Approx:
    start = None if bias is None else bias.reshape((-1, *[1] * len(slides)))
    terms = math.prod(weight.shape[1:])
    y = sums.bilinear(lambda a, b: correlate(a, b, slides, groups), x, weight, terms, start)
    if weight.is_finite or not any(slide.before or slide.after for slide in slides):
        return y
    # Padding may be multiplied by a NaN or an infinite weight, or be left out.
    return y.undefined(
        np.isnan(correlate(np.zeros(x.shape), weight.value, slides, groups)) & np.isnan(y.value)
    )


def require_ranks(x: Tensor, weight: Tensor, axes: int) -> None:
    require_image(x.shape, axes)
    require(weight.ndim == axes + 2, f"weight must have {axes + 2} dimensions")


def conv_shape(x: Shape, weight: Shape, bias: Tensor | None, slides: Sequence[Slide], groups: int) -> Shape:
    channel = len(x) - len(slides) - 1
    require(groups > 0 and weight[0] % groups == 0, "groups must divide the output channels")
    require(weight[0] and weight[1], "weight must have input and output channels")
    require(x[channel] == weight[1] * groups, "the input's channels must be weight's, times groups")
    require(bias is None or bias.shape == weight[:1], "bias must have one value for each output channel")
    require(all(x[channel:]) or not all(x[:channel]), "only the batch may be empty")
    return (*x[:channel], weight[0], *counts(slides))


def draw_filters(
    d: Draw, shape: Shape, axes: int, *, lopsided: bool = True
) -> tuple[Shape, Shape, list[Slide], int]:
    """The shapes of an input like `shape` and of a weight, their windows, and the groups."""
    channels, slides = (
        max(shape[-axes - 1], 1),
        draw_slides(d, shape[-axes:], dilated=True, lopsided=lopsided),
    )
    groups = d.choice((1, 1, 1, 1, 2, 3, channels, channels))
    each = -(-channels // groups)
    pixels = max(math.prod(shape[: -axes - 1]) * math.prod(slide.windows for slide in slides), 1)
    terms, size = each * math.prod(slide.kernel for slide in slides), max(math.prod(shape), 512)
    most = min(2 * size // pixels, 2 * size // terms, MOST_PRODUCTS // (pixels * terms)) // groups
    filters = groups * d.size(min(most, 3) if each == 1 and groups > 1 else most)
    x = (*shape[: -axes - 1], each * groups, *shape[-axes:])
    return x, (filters, each, *[slide.kernel for slide in slides]), slides, groups


def draw_weight(d: Draw, shape: Shape) -> Tensor:
    """Finite: a NaN among the weights would leave little of the result to check."""
    return d.plain(shape) if d.cell.values == "special" else d.tensor(shape)


def conv_work(output: Shape | None, weight: Shape) -> int:
    products = math.prod(output or ()) * math.prod(weight[1:])
    return products // min(weight[0], PRODUCTS_PER_ELEMENT)


def _convolution(axes: int) -> None:
    def output(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        *,
        stride: Sizes,
        padding: NamedPadding,
        dilation: Sizes,
        groups: int,
    ) -> Output:
        require_ranks(x, weight, axes)
        slides = conv_slides(x.shape, weight.shape, stride, padding, dilation)
        return Output(same_dtype(x, weight, bias), conv_shape(x.shape, weight.shape, bias, slides, groups))

    def draw(d: Draw) -> Call:
        x, weight, slides, groups = draw_filters(d, draw_image_shape(d, axes), axes)
        attrs = attrs_of(d, slides, "stride", "padding", "dilation")
        if d.chance(0.1):
            attrs |= {"stride": 1, "padding": d.choice(("same", "valid"))} if max(weight[2:]) < 8 else {}
        inputs = draw_image(d, x, axes), draw_weight(d, weight), d.optional(d.tensor(weight[:1]))
        return d.call(*inputs, **attrs, groups=groups)

    def reference(
        x: Approx,
        weight: Approx,
        bias: Approx | None = None,
        *,
        stride: Sizes = 1,
        padding: NamedPadding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Approx:
        slides = conv_slides(x.shape, weight.shape, stride, padding, dilation)
        if x.ndim < weight.ndim:
            return convolved(x[None], weight, bias, slides, groups)[0]
        return convolved(x, weight, bias, slides, groups)

    reference.__doc__ = f"Cross-correlation of a {axes}-dimensional image with filters, plus a bias"
    operator(
        "convolution",
        name=f"conv{axes}d",
        outputs=output,
        draw=draw,
        cut=between_images,
        work=lambda x, weight, bias, **attrs: conv_work(output(x, weight, bias, **attrs).shape, weight.shape),
    )(reference)


for _axes in (1, 2, 3):
    _convolution(_axes)


def draw_conv_tbc(d: Draw) -> Call:
    time, batch, channels = d.shape(3, 3)
    kernel, size = d.integer(1, 7), max(time * batch * channels, 256)
    pad = max(d.integer(0, kernel), (kernel - time + 1) // 2)
    filters = d.size(min(2 * channels, size // (kernel * max(channels, 1)), MOST_PRODUCTS // (kernel * size)))
    weight = draw_weight(d, (kernel, channels, filters))
    return d.call(d.tensor((time, batch, channels)), weight, d.tensor((filters,)), pad=pad)


def conv_tbc_output(x: Tensor, weight: Tensor, bias: Tensor, *, pad: int) -> Output:
    require(x.ndim == weight.ndim == 3, "input and weight must have 3 dimensions")
    slides = slides_of(x.shape[:1], weight.shape[0], 1, pad, 1)
    batch, filters, time = conv_shape((*x.shape[1:], x.shape[0]), weight.shape[::-1], bias, slides, 1)
    return Output(same_dtype(x, weight, bias), (time, batch, filters))


@operator("convolution", outputs=conv_tbc_output, draw=draw_conv_tbc, cut=lambda *_, pad: Cut((1,), 1))
def conv_tbc(x: Approx, weight: Approx, bias: Approx, *, pad: int = 0) -> Approx:
    """conv1d of an input [time, batch, channel] with a weight [tap, channel, filter]"""
    slides = slides_of(x.shape[:1], weight.shape[0], 1, pad, 1)
    y = convolved(x.transpose((1, 2, 0)), weight.transpose((2, 1, 0)), bias, slides, 1)
    return y.transpose((2, 0, 1))
