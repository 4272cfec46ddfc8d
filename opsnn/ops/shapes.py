"""Operators that only move data. Most return a view, which is copied if it leaves the device."""

import math
from itertools import accumulate, pairwise

from opsnn.checks import axes_of, axis_of, require
from opsnn.context import Context
from opsnn.dtypes import promote_types
from opsnn.ops.selection import cast
from opsnn.rearrange import constant, copy_views, joined
from opsnn.registry import operator
from opsnn.tensor import Tensor, flipped


@operator()
def reshape(ctx: Context, x: Tensor, *, shape: list[int]) -> Tensor:
    known = math.prod(n for n in shape if n != -1)
    require(
        min(shape, default=0) >= -1 and shape.count(-1) <= 1, "shape may hold one -1, and no other negative"
    )
    require(known or -1 not in shape, "shape cannot hold both -1 and 0")
    sizes = [x.size // known if n == -1 else n for n in shape]
    require(math.prod(sizes) == x.size, f"shape {shape} does not hold the elements of {x}")
    return x.reshape(*sizes)


@operator()
def flatten(ctx: Context, x: Tensor, *, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    first, last = axis_of(start_dim, x.ndim, "start_dim"), axis_of(end_dim, x.ndim, "end_dim")
    require(first <= last, "start_dim must not come after end_dim")
    return x.reshape(*x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :])


@operator()
def unsqueeze(ctx: Context, x: Tensor, *, dim: int) -> Tensor:
    axis = axis_of(dim, x.ndim + 1)
    return x.reshape(*x.shape[:axis], 1, *x.shape[axis:])


@operator()
def squeeze(ctx: Context, x: Tensor, *, dim: int | None = None) -> Tensor:
    axes = axes_of(dim, x.ndim)
    return x.reshape(*[n for axis, n in enumerate(x.shape) if n != 1 or axis not in axes])


@operator(strided=True)
def permute(ctx: Context, x: Tensor, *, dims: list[int]) -> Tensor:
    axes = [axis_of(dim, x.ndim, "dims") for dim in dims]
    require(sorted(axes) == list(range(x.ndim)), f"dims must name each dimension of {x} once")
    return x.permute(*axes)


@operator(strided=True)
def transpose(ctx: Context, x: Tensor, *, dim0: int, dim1: int) -> Tensor:
    a, b = axis_of(dim0, x.ndim, "dim0"), axis_of(dim1, x.ndim, "dim1")
    return x.permute(*[{a: b, b: a}.get(axis, axis) for axis in range(x.ndim)])


@operator(strided=True)
def broadcast_to(ctx: Context, x: Tensor, *, size: list[int]) -> Tensor:
    fits = len(size) >= x.ndim and all(n in (1, m) for n, m in zip(x.shape[::-1], size[::-1], strict=False))
    require(fits and min(size, default=0) >= 0, f"{x} does not broadcast to size {size}")
    return x.expand(*size)


@operator(strided=True)
def flip(ctx: Context, x: Tensor, *, dims: list[int]) -> Tensor:
    for axis in axes_of(dims, x.ndim, "dims") if dims else ():
        x = flipped(x, axis)
    return x


@operator(strided=True)
def slice_(
    ctx: Context, x: Tensor, *, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    require(x.ndim, "x must have a dimension")
    require(step > 0, "step must be positive")
    axis = axis_of(dim, x.ndim)
    chosen = range(x.shape[axis])[start:end:step]
    return x.narrow(axis, chosen.start if chosen and x.size else 0, len(chosen), step)


@operator(strided=True)
def tile(ctx: Context, x: Tensor, *, dims: list[int]) -> Tensor:
    require(min(dims, default=0) >= 0, "dims must not be negative")
    x = x.expand(*[1] * (len(dims) - x.ndim), *x.shape)
    times = [1] * (x.ndim - len(dims)) + dims
    y = ctx.empty(x.dtype, [count * n for count, n in zip(times, x.shape, strict=True)])
    shape = [extent for pair in zip(times, x.shape, strict=True) for extent in pair]
    copy_views(
        ctx,
        [(y.reshape(*shape), x.as_strided(shape, [step for stride in x.strides for step in (0, stride)]))],
    )
    return y


@operator(strided=True)
def full_like(ctx: Context, x: Tensor, *, fill_value: float) -> Tensor:
    return constant(ctx, fill_value, x.dtype).expand(*x.shape)


@operator(strided=True)
def split_with_sizes(ctx: Context, x: Tensor, *, split_sizes: list[int], dim: int = 0) -> list[Tensor]:
    require(x.ndim and min(split_sizes, default=-1) >= 0, "x must have a dimension, and split_sizes lengths")
    require(
        sum(split_sizes) == x.shape[axis_of(dim, x.ndim)], f"split_sizes do not add up to that axis of {x}"
    )
    edges = pairwise([0, *accumulate(split_sizes)])
    return [slice_(ctx, x, dim=dim, start=start, end=end) for start, end in edges]


@operator(strided=True)
def cat(ctx: Context, tensors: list[Tensor], *, dim: int = 0) -> Tensor:
    require(tensors and all(x.ndim for x in tensors), "tensors must be one or more, each with a dimension")
    dtype = tensors[0].dtype
    for x in tensors:
        dtype = promote_types(dtype, x.dtype)
    # As in PyTorch, a tensor of shape [0] goes with any other.
    parts = [x for x in tensors if x.shape != (0,)] or tensors
    axis = axis_of(dim, parts[0].ndim)
    others = {(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}
    require(len(others) == 1, "tensors must have one shape but for dim")
    return joined(ctx, [x if x.dtype is dtype else cast(ctx, x, dtype=dtype.name) for x in parts], axis)


@operator(strided=True)
def stack(ctx: Context, tensors: list[Tensor], *, dim: int = 0) -> Tensor:
    require(len({x.shape for x in tensors}) == 1, "tensors must be one or more, all of one shape")
    axis = axis_of(dim, tensors[0].ndim + 1)
    return cat(ctx, [x.expand(1, *x.shape).movedim(0, axis) for x in tensors], dim=axis)
