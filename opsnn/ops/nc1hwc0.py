"""Images as NC1HWC0: `[batch, C1, height, width, C0]`. C0 channels fill a block; zeros pad the last."""

from opsnn import pooling
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.cube import Epilogue, convolve
from opsnn.dtypes import FLOATS
from opsnn.ops.convolution import check_bias, check_filters, conv_sweeps
from opsnn.ops.pooling import averaging_axes, pool_sweeps, sliding_axes
from opsnn.rearrange import constant, copy_views
from opsnn.registry import operator
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div
from opsnn.windows import Padding, Sizes

_PLANE = range(2, 4)


def _require_blocked(x: Tensor) -> None:
    require_dtype(x, "x", FLOATS)
    c0 = x.dtype.per_block
    require(x.ndim == 5 and x.shape[4] == c0, f"x must be [N, C1, H, W, {c0}], and is {x}")


def _in_blocks(x: Tensor, blocks: int, size: int) -> Tensor:
    """The first channels of an NCHW image, viewed as NC1HWC0."""
    (batch, _, *plane), (per_image, per_channel, *strides) = x.shape, x.strides
    return x.as_strided((batch, blocks, *plane, size), (per_image, per_channel * size, *strides, per_channel))


def _matching_views(blocked: Tensor, plain: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The whole blocks of channels, then what is left, in both layouts."""
    c0 = blocked.shape[4]
    whole, rest = divmod(plain.shape[1], c0)
    last = (
        blocked.narrow(1, whole, 1).narrow(4, 0, rest),
        _in_blocks(plain.narrow(1, whole * c0, rest), 1, rest),
    )
    return [(blocked.narrow(1, 0, whole), _in_blocks(plain, whole, c0)), last]


@operator(strided=True)
def to_nc1hwc0(ctx: Context, x: Tensor) -> Tensor:
    require(x.ndim == 4, f"x must be [N, C, H, W], and is {x}")
    (batch, channels, *plane), c0 = x.shape, x.dtype.per_block
    y = ctx.empty(x.dtype, (batch, ceil_div(channels, c0), *plane, c0))
    padding = y.narrow(1, channels // c0, 1).narrow(4, channels % c0, -channels % c0)
    copy_views(ctx, [*_matching_views(y, x), (padding, constant(ctx, 0, x.dtype).expand(*padding.shape))])
    return y


@operator(strided=True)
def from_nc1hwc0(ctx: Context, x: Tensor, *, channels: int) -> Tensor:
    _require_blocked(x)
    require(
        channels >= 0 and ceil_div(channels, x.shape[4]) == x.shape[1], f"channels={channels} do not fit {x}"
    )
    y = ctx.empty(x.dtype, (x.shape[0], channels, *x.shape[2:4]))
    copy_views(ctx, [(plain, blocked) for blocked, plain in _matching_views(x, y)])
    return y


@operator(strided=True)
def conv2d_nc1hwc0(
    ctx: Context,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
) -> Tensor:
    """The weight has PyTorch's layout, and covers whole blocks of channels on both sides."""
    _require_blocked(x)
    c0 = x.shape[4]
    require(
        weight.ndim == 4 and weight.shape[0] % c0 == 0, f"weight must have whole blocks of filters: {weight}"
    )
    check_filters(x, x.shape[1] * c0, weight, 1)
    check_bias(bias, x, weight.shape[0])
    sweeps = conv_sweeps(x.shape[2:4], weight, stride, padding, dilation)
    return _in_blocks(
        convolve(ctx, [x], weight, sweeps, 1, x.dtype, Epilogue(bias)), weight.shape[0] // c0, c0
    )


def _plane_of(x: Tensor) -> tuple[int, ...]:
    _require_blocked(x)
    require(all(x.shape[1:]), f"only the batch of x may be empty, and x is {x}")
    return x.shape[2:4]


@operator(strided=True)
def max_pool2d_nc1hwc0(
    ctx: Context,
    x: Tensor,
    *,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Tensor:
    sweeps = pool_sweeps(_plane_of(x), kernel_size, stride, padding, dilation, ceil_mode)
    return pooling.largest(ctx, x, sliding_axes(_PLANE, sweeps))


@operator(strided=True)
def avg_pool2d_nc1hwc0(
    ctx: Context,
    x: Tensor,
    *,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    sweeps = pool_sweeps(_plane_of(x), kernel_size, stride, padding, 1, ceil_mode)
    return pooling.average(ctx, x, averaging_axes(_PLANE, sweeps, count_include_pad, divisor_override))
