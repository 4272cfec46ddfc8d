"""Transposed convolutions, and the gradients of convolutions."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress, product
from typing import Any

import numpy as np

from cases.defining import pools
from cases.defining.cuts import between_images
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.defining.windows import Sizes, Slide, attrs_of, draw_image, draw_image_shape, per_axis, slides_of
from cases.dtypes import Array
from cases.errors import NotCoveredError, require
from cases.ops.convolution import (
    conv_shape,
    conv_slides,
    conv_work,
    convolved,
    draw_filters,
    draw_weight,
    require_ranks,
    windows_of,
)
from cases.references import sums
from cases.references.approx import Approx
from cases.references.tiles import stretches
from cases.shapes import Output, same_dtype
from cases.tensor import Shape, Tensor

_MOST_UNFOLDED = 1 << 22  # elements of windows at a time


def _pieces(batch: int, channels: int, unfolded: int) -> Iterator[tuple[slice, slice]]:
    """Of the samples and of each group's channels, so that the windows of none take much memory."""
    count = unfolded // _MOST_UNFOLDED + 1
    return product(stretches(batch, -(-count // max(channels, 1))), stretches(channels, count))


def _scattered(y: Array, weight: Array, slides: Sequence[Slide], groups: int) -> Array:
    """Each element of y, times its filter, added to the places that its window covered."""
    batch, channels, plane = len(y), weight.shape[1], tuple(slide.extent for slide in slides)
    numbers = np.arange(1, math.prod(plane) + 1).reshape((1, 1, *plane))  # padding is 0
    places = windows_of(numbers, slides).reshape(math.prod(y.shape[2:]), -1).T.ravel()
    rows = y.reshape(batch, groups, len(weight) // groups, math.prod(y.shape[2:]))
    result = np.empty((batch, groups, channels, numbers.size))
    for samples, part in _pieces(batch, channels, batch * groups * channels * places.size):
        own = result[samples, :, part]
        terms = weight[:, part].reshape(groups, len(weight) // groups, -1).swapaxes(1, 2) @ rows[samples]
        terms = terms.reshape(len(own), groups * own.shape[2], places.size)
        own[...] = pools.added_at(terms, places, numbers.size + 1)[..., 1:].reshape(own.shape)
    return result.reshape((batch, groups * channels, *plane))


def _unsure_beside(result: Approx, factor: Approx, axis: int, channels: Any) -> Approx:
    """A NaN or Inf in a factor may or may not meet the zeros that stand for padding and gaps."""
    return (
        result
        if factor.is_finite
        else result.undefined(channels.reshape(-1, *[1] * (result.ndim - axis - 1)))
    )


def _spread_back(
    y: Approx, weight: Approx, bias: Approx | None, slides: Sequence[Slide], groups: int
) -> Approx:
    start = None if bias is None else bias.reshape((-1, *[1] * len(slides)))
    terms = weight.size // (groups * weight.shape[1])
    x = sums.bilinear(lambda a, b: _scattered(a, b, slides, groups), y, weight, terms, start)
    by_channel = weight.value.reshape(groups, -1, weight.shape[1], math.prod(weight.shape[2:]))
    return _unsure_beside(x, weight, 1, ~np.isfinite(by_channel).all((1, 3)))


def _weight_gradient(x: Approx, grad: Approx, slides: Sequence[Slide], groups: int) -> Approx:
    axes, terms = len(slides), grad.size // grad.shape[1]
    shape = (grad.shape[1], x.shape[1] // groups, *[slide.kernel for slide in slides])

    def products(image: Array, change: Array) -> Array:
        windows, taps = windows_of(image, slides), math.prod(shape[2:])
        by_group = windows.reshape(len(image), groups, shape[1], *windows.shape[2:])
        result = np.zeros((groups, shape[0] // groups, shape[1], taps))
        for samples, part in _pieces(len(image), shape[1], windows.size):
            own, count = result[:, :, part], change[samples].size // shape[0]
            columns = np.moveaxis(by_group[samples, :, part], (1, 2), (0, 2 + axes))
            rows = change[samples].swapaxes(0, 1).reshape(groups, shape[0] // groups, count)
            own += (rows @ columns.reshape(groups, count, own.shape[2] * taps)).reshape(own.shape)
        return result.reshape(shape)

    gradient = sums.bilinear(products, x, grad, terms)
    padded = any(slide.before or slide.after for slide in slides)
    return _unsure_beside(gradient, grad, 0, ~np.isfinite(grad.value).all((0, *range(2, grad.ndim))) & padded)


def _undone_slides(
    x: Shape, weight: Shape, stride: Sizes, padding: Sizes, output_padding: Sizes, dilation: Sizes
) -> list[Slide]:
    """The windows of the convolution whose output has the shape of x."""
    axes, slides = len(weight) - 2, []
    given = slides_of(x[-axes:], list(weight[2:]), stride, padding, dilation)
    for slide, extra in zip(given, per_axis("output_padding", output_padding, axes), strict=True):
        require(
            0 <= extra < max(slide.stride, slide.dilation), "output_padding must be below stride or dilation"
        )
        extent = (slide.extent - 1) * slide.stride + slide.reach + extra - 2 * slide.before
        require(extent > 0 and slide.extent, "the input and the output must not be empty")
        if extra >= slide.stride:
            raise NotCoveredError("an output_padding that is not below the stride")
        slides.append(slide._replace(extent=extent))
    return slides


def _transposed_shape(x: Shape, weight: Shape, slides: Sequence[Slide], groups: int) -> Shape:
    shape = (*x[: -len(slides) - 1], weight[1] * groups, *[slide.extent for slide in slides])
    require(
        conv_shape(shape, weight, None, slides, groups) == x, "the input's channels must be weight's first"
    )
    return shape


def _draw_pair(d: Draw, axes: int, *, batched: bool) -> tuple[Shape, Shape, Shape, dict[str, Any]]:
    """The shapes of a convolution's input, weight and output, and the attributes of its transpose."""
    x, weight, slides, groups = draw_filters(
        d, draw_image_shape(d, axes, batched=batched), axes, lopsided=False
    )
    y = (*x[: -axes - 1], weight[0], *[max(slide.windows, 0) for slide in slides])
    extra = [(slide.extent + 2 * slide.before - slide.reach) % slide.stride for slide in slides]
    attrs = attrs_of(d, slides, "stride", "padding", "dilation")
    return x, weight, y, {**attrs, "output_padding": extra, "groups": groups}


def _transposed_convolution(axes: int) -> None:
    def output(x: Tensor, weight: Tensor, bias: Tensor | None, *, groups: int, **window: Sizes) -> Output:
        require_ranks(x, weight, axes)
        shape = _transposed_shape(
            x.shape, weight.shape, _undone_slides(x.shape, weight.shape, **window), groups
        )
        require(
            not bias or bias.shape == (shape[-axes - 1],), "bias must have one value for each output channel"
        )
        return Output(same_dtype(x, weight, bias), shape)

    def draw(d: Draw) -> Call:
        y, weight, x, attrs = _draw_pair(d, axes, batched=False)
        bias = d.optional(d.tensor((y[-axes - 1],)))
        return d.call(draw_image(d, x, axes), draw_weight(d, weight), bias, **attrs)

    def reference(
        x: Approx,
        weight: Approx,
        bias: Approx | None = None,
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
    ) -> Approx:
        """Each element of an image spreads its filter over the output: the transpose of a convolution"""
        slides = _undone_slides(x.shape, weight.shape, stride, padding, output_padding, dilation)
        if x.ndim < weight.ndim:
            return _spread_back(x[None], weight, bias, slides, groups)[0]
        return _spread_back(x, weight, bias, slides, groups)

    operator(
        "convolution",
        name=f"conv_transpose{axes}d",
        outputs=output,
        draw=draw,
        cut=between_images,
        work=lambda x, weight, bias, **_: conv_work(x.shape, weight.shape),
    )(reference)


for _axes in (1, 2, 3):
    _transposed_convolution(_axes)


def draw_convolution_backward(d: Draw) -> Call:
    axes, transposed = d.choice((1, 2, 2, 3)), d.chance(0.25)
    x, weight, y, attrs = _draw_pair(d, axes, batched=True)
    x, y = (y, x) if transposed else (x, y)
    attrs |= {name: per_axis(name, attrs[name], axes) for name in ("stride", "padding", "dilation")}
    attrs |= {} if transposed else {"output_padding": [0] * axes}
    mask = d.choice(([True] * 3, [True] * 3, d.shuffled([True, False, d.chance(0.5)])))
    # Either factor of the weight's gradient may be the one that padding meets.
    inputs = (
        draw_weight(d, y),
        draw_weight(d, x) if transposed else draw_image(d, x, axes),
        draw_weight(d, weight),
    )
    return d.call(*inputs, bias_sizes=[y[1]], transposed=transposed, output_mask=mask, **attrs)


def _backward_slides(
    x: Shape, weight: Shape, transposed: bool, output_padding: Sizes, **window: Any
) -> list[Slide]:
    if transposed:
        return _undone_slides(x, weight, output_padding=output_padding, **window)
    return conv_slides(x, weight, **window)


def convolution_backward_outputs(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    *,
    bias_sizes: object,
    groups: int,
    output_mask: list[bool],
    **window: Any,
) -> list[Output]:
    require(3 <= x.ndim == weight.ndim <= 5, "input and weight must both have 3, 4 or 5 dimensions")
    require(len(output_mask) == 3, "output_mask must have three entries")
    slides = _backward_slides(x.shape, weight.shape, **window)
    if window["transposed"]:
        shape = _transposed_shape(x.shape, weight.shape, slides, groups)
    else:
        shape = conv_shape(x.shape, weight.shape, None, slides, groups)
    require(grad.shape == shape, "grad must have the shape of the output")
    if not any(output_mask):
        raise NotCoveredError("convolution_backward that asks for no gradient")
    shapes = compress((x.shape, weight.shape, shape[1:2]), output_mask)
    return [Output(same_dtype(grad, x, weight), each) for each in shapes]


@operator(
    "convolution",
    outputs=convolution_backward_outputs,
    draw=draw_convolution_backward,
    work=lambda grad, x, weight, *, transposed, **_: (
        2 * conv_work((x if transposed else grad).shape, weight.shape)
    ),
)
def convolution_backward(
    grad: Approx,
    x: Approx,
    weight: Approx,
    *,
    bias_sizes: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    output_mask: list[bool],
) -> list[Approx]:
    """Those of the gradients of a convolution's input, weight and bias that `output_mask` asks for"""
    window = {"stride": stride, "padding": padding, "dilation": dilation}
    slides, gradients = _backward_slides(x.shape, weight.shape, transposed, output_padding, **window), []
    if output_mask[0]:
        gradients.append((convolved if transposed else _spread_back)(grad, weight, None, slides, groups))
    if output_mask[1]:
        image, change = (grad, x) if transposed else (x, grad)
        gradients.append(_weight_gradient(image, change, slides, groups))
    if output_mask[2]:
        gradients.append(sums.total(grad, (0, *range(2, grad.ndim))))
    return gradients
