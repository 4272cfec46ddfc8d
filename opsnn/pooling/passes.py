"""Pooling a tensor's axes, one launch each. Averages stay in float32 between launches.

Static shapes are pooled in the order in which they lie, so channels that are last stay last; axes that
change nothing are left out, and those that are pooled whole are one reduction.
The general path does none of that.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from npu import DType, float32, int32, int64
from opsnn import rowwise
from opsnn.context import Context
from opsnn.elementwise import Value
from opsnn.lanes import Port
from opsnn.pooling.axis import Axis
from opsnn.pooling.kernels import place_kernel, pool_kernel
from opsnn.pooling.tiling import plan
from opsnn.rearrange import contiguous
from opsnn.tensor import Tensor

Axes = Mapping[int, Axis]  # by dimension, in ascending order


def largest(ctx: Context, x: Tensor, axes: Axes) -> Tensor:
    return _pool(ctx, x, axes, averages=False)


def average(ctx: Context, x: Tensor, axes: Axes) -> Tensor:
    return _pool(ctx, x, axes, averages=True)


def average_gradient(ctx: Context, grad: Tensor, axes: Axes) -> Tensor:
    return average(
        ctx, grad, {dim: replace(axis, backward=True) for dim, axis in reversed(list(axes.items()))}
    )


def largest_with_places(ctx: Context, x: Tensor, axes: Axes) -> tuple[Tensor, Tensor]:
    """The maxima, and the first place of each in its flattened plane. The last axis goes first for that."""
    _require_supported(ctx, x.dtype)
    ctx.require_arithmetic(int64)
    if not x.size:
        return ctx.empty(x.dtype, _pooled(x, axes)), ctx.empty(int64, _pooled(x, axes))
    x, known, step = contiguous(ctx, x), None, 1
    for dim in sorted(axes, reverse=True):
        axis, y = axes[dim], _pool_axis(ctx, x, dim, dim + 1, axes[dim], x.dtype, False)
        places = ctx.empty(int64 if dim == min(axes) else int32, y.shape)
        outer, inner = math.prod(x.shape[:dim]), math.prod(x.shape[dim + 1 :])
        ports = sum(Port.bytes_each(dtype, ctx.slots) + 4 for dtype in (x.dtype, x.dtype, int32, int64))
        tiling = plan(ctx, outer, axis, inner, ports + 12)
        lines = [t and t.reshape(outer, t.shape[dim], inner) for t in (places, y, x, known)]
        ctx.launch(place_kernel, tiling.cores, *lines, step, tiling)
        x, known, step = y, places, step * axis.extent
    return x, places


def _require_supported(ctx: Context, dtype: DType) -> None:
    ctx.require_arithmetic(dtype)
    if dtype is int64:
        raise NotImplementedError("the chip has no int64 arithmetic")


def _pooled(x: Tensor, axes: Axes) -> list[int]:
    return [axes[dim].target_extent if dim in axes else extent for dim, extent in enumerate(x.shape)]


def _pool(ctx: Context, x: Tensor, axes: Axes, averages: bool) -> Tensor:
    _require_supported(ctx, x.dtype)
    dtype, shape, order = x.dtype, _pooled(x, axes), list(range(x.ndim))
    if not x.size:
        return ctx.empty(dtype, shape)
    if not (ctx.dynamic or x.is_contiguous):
        as_stored = sorted(order, key=lambda dim: -x.strides[dim])
        order = as_stored if x.permute(*as_stored).is_contiguous else order
    x = contiguous(ctx, x.permute(*order))
    steps = [(order.index(dim), order.index(dim) + 1, axis) for dim, axis in axes.items()]
    steps = steps if ctx.dynamic else _fewest(steps)
    for number, (first, stop, axis) in enumerate(steps, 1):
        x = _pool_axis(
            ctx, x, first, stop, axis, float32 if averages and number < len(steps) else dtype, averages
        )
    return x.permute(*[order.index(dim) for dim in range(x.ndim)])


def _fewest(steps: list[tuple[int, int, Axis]]) -> list[tuple[int, int, Axis]]:
    kept: list[tuple[int, int, Axis]] = []
    for first, stop, axis in steps:
        if kept and kept[-1][1] == first and axis.takes_all and kept[-1][2].takes_all and not axis.backward:
            first, _, outer = kept.pop()
            extent = outer.extent * axis.extent
            axis = Axis(extent, axis.starts, np.array([extent]), 1, outer.divisors * axis.divisors)
        if not axis.changes_nothing:
            kept.append((first, stop, axis))
    return kept


def _whole_window(x: Value, *, divisor: int | None) -> Value:
    return rowwise.largest(x) if divisor is None else rowwise.total(x) / divisor


def _pool_axis(
    ctx: Context, x: Tensor, first: int, stop: int, axis: Axis, dtype: DType, averages: bool
) -> Tensor:
    """The dimensions from `first` to `stop` are the axis."""
    outer, inner = math.prod(x.shape[:first]), math.prod(x.shape[stop:])
    lines = x.reshape(outer, axis.source_extent, inner)
    shape = (*x.shape[:first], axis.target_extent, *[1] * (stop - first - 1), *x.shape[stop:])
    if axis.takes_all and not (axis.backward or ctx.dynamic):
        divisor = axis.divisors.item() if averages else None
        return rowwise.reduce_rows(ctx, _whole_window, [lines], [1], dtype, divisor=divisor).reshape(*shape)
    y = ctx.empty(dtype, (outer, axis.target_extent, inner))
    tiling = plan(
        ctx, outer, axis, inner, Port.bytes_each(x.dtype, ctx.slots) + Port.bytes_each(dtype, ctx.slots) + 8
    )
    ctx.launch(pool_kernel, tiling.cores, y, lines, tiling, averages)
    return y.reshape(*shape)
