"""Reductions over any set of axes."""

import math
from collections.abc import Sequence

from npu import float32, int64
from opsnn.checks import axes_of, require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS, LARGEST_INT32, NUMBERS, floating
from opsnn.elementwise import Formula, Value, map_elements, maximum, where
from opsnn.registry import operator
from opsnn.rowwise import LENGTH, POSITION, largest, mean, product, reduce_rows, smallest, total
from opsnn.rowwise.wide_integers import wide_extreme, wide_total
from opsnn.tensor import Tensor

Dims = int | list[int] | None
NOWHERE = LARGEST_INT32  # a position after every other


@operator()
def sum_(ctx: Context, x: Tensor, *, dim: Dims = None, keepdim: bool = False) -> Tensor:
    axes = axes_of(dim, x.ndim)
    if not x.dtype.is_float:
        return wide_total(ctx, x, axes, keepdim)
    return reduce_rows(ctx, total, [x], axes, x.dtype, keepdim)


@operator()
def mean_(ctx: Context, x: Tensor, *, dim: Dims = None, keepdim: bool = False) -> Tensor:
    require_dtype(x, "x", FLOATS)
    return reduce_rows(ctx, mean, [x], axes_of(dim, x.ndim), x.dtype, keepdim)


@operator()
def prod(ctx: Context, x: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Tensor:
    axes = axes_of(dim, x.ndim)
    if not x.dtype.is_float:
        raise NotImplementedError("the chip has no int64 multiplication")
    return reduce_rows(ctx, product, [x], axes, x.dtype, keepdim)


def filled_axes(x: Tensor, dim: Dims) -> Sequence[int]:
    """The axes of a reduction that has no result for no elements."""
    axes = axes_of(dim, x.ndim)
    require(all(x.shape[axis] for axis in axes), f"dim names an axis of {x} that has no elements")
    return axes


def _extreme(ctx: Context, pick: Formula, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    axes = filled_axes(x, dim)
    if x.dtype is int64:
        return wide_extreme(ctx, pick, x, axes, keepdim)
    return reduce_rows(ctx, pick, [x], axes, x.dtype, keepdim)


@operator()
def amax(ctx: Context, x: Tensor, *, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _extreme(ctx, largest, x, dim, keepdim)


@operator()
def amin(ctx: Context, x: Tensor, *, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _extreme(ctx, smallest, x, dim, keepdim)


def first_place(x: Value, extreme: Value) -> Value:
    """Where a row first has its extreme, which is NaN if the row has one."""
    found = (x == extreme) | (x != x) if x.is_float else x == extreme
    return smallest(where(found, POSITION, NOWHERE))


def _place_of(x: Value, *, pick: Formula) -> Value:
    return first_place(x, pick(x))


def _same_number(x: Value, y: Value) -> Value:
    return x == y


def _position(ctx: Context, pick: Formula, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    require_dtype(x, "x", NUMBERS)
    axes = filled_axes(x, dim)
    if math.prod(x.shape[axis] for axis in axes) > NOWHERE:
        raise NotImplementedError("finding a place in a row of 2^31 or more elements")
    if x.dtype is int64:
        x = map_elements(ctx, _same_number, [x, wide_extreme(ctx, pick, x, axes, True)], float32)
        pick = largest
    return reduce_rows(ctx, _place_of, [x], axes, int64, keepdim, pick=pick)


@operator()
def argmax(ctx: Context, x: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _position(ctx, largest, x, dim, keepdim)


@operator()
def argmin(ctx: Context, x: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _position(ctx, smallest, x, dim, keepdim)


def _dispersion(x: Value, *, correction: float, root: bool) -> Value:
    deviation = x - mean(x)
    variance = total(deviation * deviation) / maximum(LENGTH - correction, 0.0)
    return variance.sqrt() if root else variance


@operator()
def var(ctx: Context, x: Tensor, *, dim: Dims = None, correction: float = 1, keepdim: bool = False) -> Tensor:
    require_dtype(x, "x", FLOATS)
    axes = axes_of(dim, x.ndim)
    return reduce_rows(ctx, _dispersion, [x], axes, x.dtype, keepdim, correction=correction, root=False)


@operator()
def std(ctx: Context, x: Tensor, *, dim: Dims = None, correction: float = 1, keepdim: bool = False) -> Tensor:
    require_dtype(x, "x", FLOATS)
    axes = axes_of(dim, x.ndim)
    return reduce_rows(ctx, _dispersion, [x], axes, x.dtype, keepdim, correction=correction, root=True)


def _log_total_exp(x: Value) -> Value:
    x = x.to(float32)
    top = largest(x)
    return where(abs(top) == math.inf, top, total((x - top).exp()).log() + top)


@operator()
def logsumexp(ctx: Context, x: Tensor, *, dim: int | list[int], keepdim: bool = False) -> Tensor:
    axes = axes_of(dim, x.ndim)
    if x.dtype is int64:
        raise NotImplementedError("the chip has no int64 arithmetic")
    return reduce_rows(ctx, _log_total_exp, [x], axes, floating(x), keepdim)
