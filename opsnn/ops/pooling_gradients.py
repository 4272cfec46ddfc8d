"""Gradients of pooling, in two and three dimensions."""

import math
from collections.abc import Mapping

from npu import int64
from opsnn import pooling
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.ops.pooling import adaptive_axes, averaging_axes, pool_sweeps, pooled_dims, sliding_axes
from opsnn.ops.scatters import scatter_add
from opsnn.pooling import Axis
from opsnn.rearrange import constant, contiguous
from opsnn.registry import register
from opsnn.tensor import Tensor
from opsnn.windows import Sizes


def _check_grad(grad: Tensor, x: Tensor, axes: Mapping[int, Axis]) -> None:
    require_dtype(x, "x", FLOATS)
    require_dtype(grad, "grad", [x.dtype])
    shape = tuple(axes[dim].target_extent if dim in axes else extent for dim, extent in enumerate(x.shape))
    require(grad.shape == shape, f"grad must have the output's shape {list(shape)}, and is {grad}")


def _spread_evenly(ctx: Context, grad: Tensor, x: Tensor, axes: Mapping[int, Axis]) -> Tensor:
    _check_grad(grad, x, axes)
    return pooling.average_gradient(ctx, grad, axes)


def _route(ctx: Context, grad: Tensor, x: Tensor, indices: Tensor, axes: Mapping[int, Axis]) -> Tensor:
    _check_grad(grad, x, axes)
    require_dtype(indices, "indices", [int64])
    require(indices.shape == grad.shape, f"indices {indices} must have the shape of grad {grad}")
    planes, size = math.prod(x.shape[: min(axes)]), math.prod(x.shape[min(axes) :])
    windows = math.prod(grad.shape[min(axes) :])
    index, source = (contiguous(ctx, each).reshape(planes, windows) for each in (indices, grad))
    zeros = constant(ctx, 0, x.dtype).expand(planes, size)
    return contiguous(ctx, scatter_add(ctx, zeros, index, source, dim=1)).reshape(*x.shape)


def _define(axes: int) -> None:
    def avg_pool(
        ctx: Context,
        grad: Tensor,
        x: Tensor,
        *,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None,
    ) -> Tensor:
        dims = pooled_dims(x, axes)
        sweeps = pool_sweeps(x.shape[-axes:], kernel_size, stride, padding, 1, ceil_mode)
        return _spread_evenly(ctx, grad, x, averaging_axes(dims, sweeps, count_include_pad, divisor_override))

    def adaptive_avg_pool(ctx: Context, grad: Tensor, x: Tensor) -> Tensor:
        return _spread_evenly(ctx, grad, x, adaptive_axes(x, axes, list(grad.shape[-axes:])))

    def max_pool(
        ctx: Context,
        grad: Tensor,
        x: Tensor,
        indices: Tensor,
        *,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes,
        dilation: Sizes,
        ceil_mode: bool,
    ) -> Tensor:
        dims = pooled_dims(x, axes)
        sweeps = pool_sweeps(x.shape[-axes:], kernel_size, stride, padding, dilation, ceil_mode)
        return _route(ctx, grad, x, indices, sliding_axes(dims, sweeps))

    def adaptive_max_pool(ctx: Context, grad: Tensor, x: Tensor, indices: Tensor) -> Tensor:
        return _route(ctx, grad, x, indices, adaptive_axes(x, axes, list(grad.shape[-axes:])))

    for host in (avg_pool, adaptive_avg_pool, max_pool, adaptive_max_pool):
        suffix = "_with_indices_backward" if host is max_pool else "_backward"
        register(f"{host.__name__}{axes}d{suffix}", host, host, strided=True)


for _axes in (2, 3):
    _define(_axes)
