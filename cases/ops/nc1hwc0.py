"""Images as NC1HWC0: `[batch, C1, height, width, C0]`. C0 channels fill 32 bytes; zeros pad the last."""

import math
from typing import Any

import numpy as np

from cases.cells.sizes import BLOCK_BYTES
from cases.defining import pools
from cases.defining.cuts import before_last, between_images
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.defining.windows import Padding, Sizes, attrs_of, draw_image, draw_image_shape, draw_slides
from cases.dtypes import NUMPY
from cases.errors import require
from cases.ops.convolution import conv_shape, conv_slides, conv_work, convolved, draw_weight
from cases.ops.matmul import MOST_PRODUCTS
from cases.ops.pooling import DIVISORS, draw_pool_attrs, pooled_shape, sliding_windows
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.tensor import Shape, Tensor


def _c0(dtype: str) -> int:
    return BLOCK_BYTES // NUMPY[dtype].itemsize


def _blocked_shape(shape: Shape, dtype: str) -> Shape:
    return (shape[0], -(-shape[1] // _c0(dtype)), *shape[2:], _c0(dtype))


def _plain_shape(x: Tensor) -> Shape:
    require(
        x.ndim == 5 and x.shape[4] == _c0(x.dtype), "input must be [N, C1, H, W, C0], with C0 of 32 bytes"
    )
    return (x.shape[0], x.shape[1] * x.shape[4], *x.shape[2:4])


def _blocked(x: Approx, dtype: str) -> Approx:
    batch, blocks, *plane, c0 = _blocked_shape(x.shape, dtype)
    padded = x.moved(lambda array: np.pad(array, [(0, 0), (0, -x.shape[1] % c0), (0, 0), (0, 0)]))
    return padded.reshape((batch, blocks, c0, *plane)).transpose((0, 1, 3, 4, 2))


def _plain(x: Approx) -> Approx:
    return x.transpose((0, 1, 4, 2, 3)).reshape(_plain_shape(Tensor(x.dtype, x.shape)))


def _draw_blocked(d: Draw) -> Tensor:
    return d.tensor(_blocked_shape(draw_image_shape(d, 2, batched=True), d.dtype))


def to_nc1hwc0_output(x: Tensor) -> Output:
    require(x.ndim == 4, "input must be [N, C, H, W]")
    return Output(x.dtype, _blocked_shape(x.shape, x.dtype))


@operator("layout", outputs=to_nc1hwc0_output, draw=lambda d: d.call(draw_image(d, d.shape(4, 4), 2)))
def to_nc1hwc0(x: Approx) -> Approx:
    """An NCHW image as NC1HWC0"""
    return _blocked(x, x.dtype)


def draw_from_nc1hwc0(d: Draw) -> Call:
    x = _draw_blocked(d)
    return d.call(x, channels=max(x.shape[1] * x.shape[4] - d.choice((0, d.integer(0, x.shape[4] - 1))), 0))


def from_nc1hwc0_output(x: Tensor, *, channels: int) -> Output:
    batch, padded, *plane = _plain_shape(x)
    require(channels >= 0 and 0 <= padded - channels < x.shape[4], "channels must end in the last block")
    return Output(x.dtype, (batch, channels, *plane))


@operator("layout", outputs=from_nc1hwc0_output, draw=draw_from_nc1hwc0)
def from_nc1hwc0(x: Approx, *, channels: int) -> Approx:
    """An NC1HWC0 image as NCHW"""
    return _plain(x)[:, :channels]


def draw_conv(d: Draw) -> Call:
    x = _draw_blocked(d)
    slides, c0 = draw_slides(d, x.shape[2:4], dilated=True), x.shape[4]
    kernel = [slide.kernel for slide in slides]
    filters = c0 * d.size(min(x.shape[1] + 2, 20, MOST_PRODUCTS // (c0 * max(x.size, 1) * math.prod(kernel))))
    weight = draw_weight(d, (filters, x.shape[1] * c0, *kernel))
    return d.call(
        x, weight, d.optional(d.tensor((filters,))), **attrs_of(d, slides, "stride", "padding", "dilation")
    )


def conv_output(x: Tensor, weight: Tensor, bias: Tensor | None, **window: Any) -> Output:
    plain = _plain_shape(x)
    require(
        weight.ndim == 4 and weight.shape[0] % x.shape[4] == 0, "weight must have whole blocks of filters"
    )
    shape = conv_shape(plain, weight.shape, bias, conv_slides(plain, weight.shape, **window), 1)
    return Output(same_dtype(x, weight, bias), _blocked_shape(shape, x.dtype))


@operator(
    "convolution",
    outputs=conv_output,
    draw=draw_conv,
    cut=between_images,
    work=lambda x, weight, bias, **window: conv_work(
        conv_output(x, weight, bias, **window).shape, weight.shape
    ),
)
def conv2d_nc1hwc0(
    x: Approx,
    weight: Approx,
    bias: Approx | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
) -> Approx:
    """conv2d of an NC1HWC0 image, with a weight that covers whole blocks of channels"""
    image = _plain(x)
    slides = conv_slides(image.shape, weight.shape, stride, padding, dilation)
    return _blocked(convolved(image, weight, bias, slides, 1), x.dtype)


def draw_pool(d: Draw) -> Call:
    x = _draw_blocked(d)
    return d.call(x, **draw_pool_attrs(d, x.shape[2:4], adaptive=False))


def pool_output(x: Tensor, **attrs: Any) -> Output:
    return Output(x.dtype, _blocked_shape(pooled_shape(_plain_shape(x), 2, **attrs), x.dtype))


@operator("pooling", outputs=pool_output, draw=draw_pool, cut=before_last(3))
def max_pool2d_nc1hwc0(
    x: Approx,
    *,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Approx:
    """max_pool2d of an NC1HWC0 image"""
    image = _plain(x)
    windows = sliding_windows(image.shape, 2, kernel_size, stride, padding, dilation, ceil_mode)
    return _blocked(pools.maxima(image, windows), x.dtype)


@operator(
    "pooling", outputs=pool_output, draw=draw_pool, choices={"divisor_override": DIVISORS}, cut=before_last(3)
)
def avg_pool2d_nc1hwc0(
    x: Approx,
    *,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Approx:
    """avg_pool2d of an NC1HWC0 image"""
    image, window = _plain(x), (kernel_size, stride, padding, 1, ceil_mode)
    windows = sliding_windows(image.shape, 2, *window, count_include_pad=count_include_pad)
    return _blocked(pools.averages(image, windows, divisor_override), x.dtype)
