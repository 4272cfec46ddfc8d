"""Operators that only move data. Most return a view, which is copied if it leaves the device."""

import math
from typing import Literal

from opsnn.checks import axes_of, axis_of, require
from opsnn.context import Context
from opsnn.dtypes import promote_types
from opsnn.ops.selection import cast
from opsnn.rearrange import constant, copy_views
from opsnn.registry import operator
from opsnn.tensor import Tensor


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


def flipped(x: Tensor, axis: int) -> Tensor:
    return x.narrow(axis, x.shape[axis] - 1, x.shape[axis], -1) if x.size else x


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


def joined(ctx: Context, parts: list[Tensor], axis: int) -> Tensor:
    """Parts of one dtype, end to end, in one launch."""
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    y, start, pairs = ctx.empty(parts[0].dtype, shape), 0, []
    for part in parts:
        if part.size:
            pairs.append((y.narrow(axis, start, part.shape[axis]), part))
        start += part.shape[axis]
    copy_views(ctx, pairs)
    return y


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


@operator(strided=True)
def pad(
    ctx: Context,
    x: Tensor,
    *,
    pad: list[int],
    mode: Literal["constant", "reflect", "replicate", "circular"] = "constant",
    value: float | None = None,
) -> Tensor:
    require(
        len(pad) % 2 == 0 and len(pad) <= 2 * x.ndim, "pad must hold a pair for each of the last dimensions"
    )
    if mode != "constant":
        require(not value, "value is only for the mode constant")
        require(
            x.ndim - len(pad) // 2 in (1, 2) and 2 <= len(pad) <= 6,
            f"pad does not suit the mode {mode} of {x}",
        )
        require(0 not in x.shape[x.ndim - len(pad) // 2 - 1 :], "x may be empty only in its batch")
    for axis, before, after in zip(range(x.ndim - 1, -1, -1), pad[::2], pad[1::2], strict=False):
        n = x.shape[axis]
        kept = n + min(before, 0) + min(after, 0)
        most = {"reflect": n - 1, "circular": n}.get(mode, math.inf)
        require(kept >= 0 and max(before, after) <= most, f"pad does not fit a dimension of {n}")
        if min(before, after) < 0 and mode != "constant":
            raise NotImplementedError(f"negative padding in the mode {mode}")
        margins = []
        for width, is_before in ((max(before, 0), True), (max(after, 0), False)):
            shape = (*x.shape[:axis], width, *x.shape[axis + 1 :])
            if mode == "constant" or not width or not x.size:
                margins.append(constant(ctx, value or 0, x.dtype).expand(*shape))
            elif mode == "replicate":
                margins.append(x.narrow(axis, 0 if is_before else n - 1, 1).expand(*shape))
            elif mode == "reflect":
                margins.append(x.narrow(axis, width if is_before else n - 2, width, -1))
            else:
                margins.append(x.narrow(axis, n - width if is_before else 0, width))
        if before or after:
            x = joined(
                ctx,
                [margins[0], x.narrow(axis, max(-before, 0) * (kept > 0 < x.size), kept), margins[1]],
                axis,
            )
    return x
