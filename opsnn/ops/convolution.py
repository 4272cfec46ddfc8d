"""Convolutions of one to three dimensions."""

from collections.abc import Sequence
from typing import Literal

from npu import DType
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.cube import Epilogue, convolve
from opsnn.dtypes import FLOATS
from opsnn.registry import operator
from opsnn.tensor import Tensor
from opsnn.windows import Padding, Sizes, Sweep, each_axis, sweeps_of

NamedPadding = Padding | Literal["valid", "same"]


def conv_sweeps(
    extents: Sequence[int], weight: Tensor, stride: Sizes, padding: NamedPadding, dilation: Sizes
) -> list[Sweep]:
    kernel = list(weight.shape[2:])
    if padding == "same":
        steps, gaps = each_axis("stride", stride, len(kernel)), each_axis("dilation", dilation, len(kernel))
        require(set(steps) == {1}, f"stride must be 1 for padding 'same', not {stride}")
        totals = [(taps - 1) * gap for taps, gap in zip(kernel, gaps, strict=True)]
        padding = [[total // 2, total - total // 2] for total in totals]
    return sweeps_of(extents, kernel, stride, 0 if isinstance(padding, str) else padding, dilation)


def as_batch(x: Tensor, weight: Tensor, axes: int) -> Tensor:
    require(x.ndim - axes in (1, 2), f"x must have {axes + 1} or {axes + 2} dimensions, and is {x}")
    require(weight.ndim == axes + 2, f"weight must have {axes + 2} dimensions, and is {weight}")
    return x if x.ndim == weight.ndim else x.expand(1, *x.shape)


def check_filters(
    x: Tensor, channels: int, weight: Tensor, groups: int, dtypes: Sequence[DType] = FLOATS
) -> None:
    require_dtype(x, "x", dtypes)
    require_dtype(weight, "weight", [x.dtype])
    require(weight.size, f"weight must not be empty, and is {weight}")
    require(
        groups > 0 and weight.shape[0] % groups == 0, f"groups={groups} must divide the filters of {weight}"
    )
    require(
        channels == weight.shape[1] * groups, f"x has {channels} channels, which do not fit weight {weight}"
    )
    require(x.size or not x.shape[0], f"only the batch of x may be empty, and x is {x}")


def check_bias(bias: Tensor | None, x: Tensor, channels: int) -> None:
    if bias:
        require_dtype(bias, "bias", [x.dtype])
        require(bias.shape == (channels,), f"bias must have {channels} values, and is {bias}")


def _define(axes: int) -> None:
    @operator(f"conv{axes}d", strided=True)
    def conv(
        ctx: Context,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        stride: Sizes = 1,
        padding: NamedPadding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        batch = as_batch(x, weight, axes)
        check_filters(batch, batch.shape[1], weight, groups)
        check_bias(bias, x, weight.shape[0])
        sweeps = conv_sweeps(x.shape[-axes:], weight, stride, padding, dilation)
        y = convolve(ctx, [batch], weight, sweeps, groups, x.dtype, Epilogue(bias))
        return y.as_strided(y.shape[-x.ndim :], y.strides[-x.ndim :])


for _axes in (1, 2, 3):
    _define(_axes)


@operator(strided=True)
def conv_tbc(ctx: Context, x: Tensor, weight: Tensor, bias: Tensor, *, pad: int = 0) -> Tensor:
    """Time and batch are the two axes of one image, which then has its channels last."""
    require(x.ndim == weight.ndim == 3, f"x and weight must have 3 dimensions, and are {x} and {weight}")
    filters = weight.permute(2, 1, 0)
    check_filters(x.permute(1, 2, 0), x.shape[2], filters, 1)
    check_bias(bias, x, filters.shape[0])
    (time,), batch = conv_sweeps(x.shape[:1], filters, 1, pad, 1), x.shape[1]
    image, upright = x.expand(1, *x.shape).movedim(3, 1), filters.expand(1, *filters.shape).movedim(0, 3)
    y = convolve(ctx, [image], upright, [time, Sweep(batch, batch)], 1, x.dtype, Epilogue(bias))
    return y.movedim(1, 3).reshape(time.steps, batch, filters.shape[0])
