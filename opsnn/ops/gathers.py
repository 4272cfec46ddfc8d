"""Operators that pick elements or slices by index."""

import math

import numpy as np

from npu import float32, int32, int64
from opsnn.checks import axis_of, broadcast, require, require_dtype
from opsnn.context import Context
from opsnn.elementwise import Value, map_elements, same, where
from opsnn.indexing import add_rows, gather_rows, locate, offsets
from opsnn.ops.cumsum import cumsum
from opsnn.ops.division import floor_divide, remainder
from opsnn.ops.selection import cast
from opsnn.rearrange import constant, contiguous
from opsnn.registry import operator
from opsnn.rowwise import reduce_rows, smallest
from opsnn.tensor import Shape, Tensor, dense_strides

# Running counts are kept in float32, which is exact up to here.
MOST_COUNTED = 2**24


def slices_at(ctx: Context, shape: Shape, index: Tensor, axis: int) -> Tensor:
    """The row numbers of these slices along an axis, for each place before it."""
    before = offsets(ctx, [math.prod(shape[:axis])], [shape[axis]], trailing=1)
    return locate(ctx, index.reshape(index.size), shape[axis], base=before)


def elements_at(ctx: Context, shape: Shape, index: Tensor, axis: int) -> Tensor:
    """The flat place that each element of `index` stands for, in a dense tensor."""
    strides = dense_strides(shape)
    before = offsets(ctx, index.shape[:axis], strides[:axis], trailing=index.ndim - axis)
    within = offsets(ctx, index.shape[axis + 1 :], strides[axis + 1 :])
    return locate(ctx, index, shape[axis], strides[axis], before, within)


def leading_slices_at(ctx: Context, x: Tensor, indices: list[Tensor]) -> tuple[Tensor, Shape]:
    """The row numbers that one index for each leading axis gives, and the shape of what they pick."""
    require(0 < len(indices) <= x.ndim, f"indices must be between one and as many as {x} has dimensions")
    shape, rows = broadcast(*[index.shape for index in indices]), None
    for index, extent, stride in zip(indices, x.shape, dense_strides(x.shape[: len(indices)]), strict=False):
        rows = locate(ctx, index, extent, stride, rows, from_end=True, name="indices")
    assert rows is not None
    return rows, shape + x.shape[len(indices) :]


def coordinates(indices: Tensor) -> list[Tensor]:
    """The last axis of `indices`, as a tensor for each coordinate."""
    require(indices.ndim, "indices must have a dimension")
    shape, strides = indices.shape[:-1], indices.strides
    return [
        indices.as_strided(shape, strides[:-1], at * strides[-1] * bool(indices.size))
        for at in range(indices.shape[-1])
    ]


def require_index_within(x: Tensor, index: Tensor, axis: int) -> None:
    shape, picks = x.shape or (1,), index.shape or (1,)
    fits = len(shape) == len(picks) and all(
        m <= n or at == axis for at, (m, n) in enumerate(zip(picks, shape, strict=True))
    )
    require(fits or not index.size, f"index must have the rank of {x}, and be no larger outside dim")


def at_least_1d(x: Tensor) -> Tensor:
    return x if x.ndim else x.reshape(1)


@operator()
def index_select(ctx: Context, x: Tensor, index: Tensor, *, dim: int) -> Tensor:
    axis, shape = axis_of(dim, x.ndim), x.shape or (1,)
    require(index.ndim <= 1 and (x.ndim or index.size == 1), "index must be a vector")
    picked = (*shape[:axis], index.size, *shape[axis + 1 :]) if x.ndim else ()
    return gather_rows(ctx, x, slices_at(ctx, shape, index, axis), picked, math.prod(shape[:axis]))


@operator()
def embedding(ctx: Context, index: Tensor, weight: Tensor) -> Tensor:
    require(weight.ndim == 2, "weight must be a matrix")
    return gather_rows(ctx, weight, locate(ctx, index, weight.shape[0]), (*index.shape, weight.shape[1]))


@operator()
def take(ctx: Context, x: Tensor, index: Tensor) -> Tensor:
    return gather_rows(ctx, x, locate(ctx, index, x.size, from_end=True), index.shape)


@operator(strided=True)
def gather(ctx: Context, x: Tensor, index: Tensor, *, dim: int) -> Tensor:
    axis = axis_of(dim, x.ndim)
    require_index_within(x, index, axis)
    if not index.size:
        return ctx.empty(x.dtype, index.shape)
    x, picks = at_least_1d(x), at_least_1d(index)
    for before in range(axis):
        x = x.narrow(before, 0, picks.shape[before])
    return gather_rows(ctx, x, elements_at(ctx, x.shape, picks, axis), index.shape, math.prod(x.shape[:axis]))


@operator(strided=True)
def index(ctx: Context, x: Tensor, indices: list[Tensor]) -> Tensor:
    return gather_rows(ctx, x, *leading_slices_at(ctx, x, indices))


@operator(strided=True)
def gather_nd(ctx: Context, x: Tensor, indices: Tensor) -> Tensor:
    return index(ctx, x, coordinates(indices))


def _last_count(ctx: Context, counts: Tensor) -> int:
    total = float(ctx.read(counts.as_strided((), (), counts.size - 1))) if counts.size else 0
    if total >= MOST_COUNTED:
        raise NotImplementedError("results of 2^24 or more slices whose number depends on values")
    return int(total)


@operator()
def repeat_interleave(
    ctx: Context,
    x: Tensor,
    counts: Tensor | None = None,
    *,
    repeats: int | None = None,
    dim: int | None = None,
) -> Tensor:
    require((counts is None) != (repeats is None), "give either the input counts or the attribute repeats")
    require(dim is None or x.ndim, "dim needs x to have a dimension")
    x, axis = (x.reshape(x.size), 0) if dim is None else (x, axis_of(dim, x.ndim))
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if counts is None:
        require(repeats is not None and repeats >= 0, "repeats must not be negative")
        spread = x.reshape(*before, length, 1, *after).expand(*before, length, repeats or 0, *after)
        return contiguous(ctx, spread).reshape(*before, length * (repeats or 0), *after)
    require_dtype(counts, "counts", [int32, int64])
    require(counts.ndim <= 1 and counts.size in (1, length), f"counts must be one number, or {length}")
    counts = cast(ctx, counts.reshape(counts.size).expand(length), dtype="float32")
    require(
        not length or ctx.read(reduce_rows(ctx, smallest, [counts], [0], float32, False)) >= 0,
        "counts must not be negative",
    )
    ends = cumsum(ctx, counts, dim=0)
    total = _last_count(ctx, ends)
    # Mark where each slice's run ends; the marks up to a place then count the slices before it.
    zeros, ones = constant(ctx, 0, float32).expand(total + 1), constant(ctx, 1, float32).expand(length)
    marks = add_rows(ctx, zeros, map_elements(ctx, same, [ends], int32), ones)
    sources = map_elements(ctx, same, [cumsum(ctx, marks, dim=0).narrow(0, 0, total)], int32)
    return index_select(ctx, x, sources, dim=axis)


def _is_set(x: Value) -> Value:
    return (x != 0).to(float32)


def _own_place(flag: Value, place: Value) -> Value:
    return where(flag != 0, place, 0)


def _coordinate(place: Value, stride: Value, extent: Value) -> Value:
    return remainder(floor_divide(place, stride), extent)


@operator()
def nonzero(ctx: Context, x: Tensor) -> Tensor:
    flags = map_elements(ctx, _is_set, [x.reshape(x.size)], float32)
    counts = cumsum(ctx, flags, dim=0)
    total = _last_count(ctx, counts)
    if not total * x.ndim:
        return ctx.empty(int64, (total, x.ndim))
    # The n-th element that is set adds its place to row n. The others add nothing, to the row before.
    own = map_elements(ctx, _own_place, [flags, offsets(ctx, [x.size], [1])], int32)
    places = add_rows(
        ctx, constant(ctx, 0, int32).expand(total + 1), map_elements(ctx, same, [counts], int32), own
    )
    strides, extents = (
        Tensor(ctx.table(np.array(numbers, np.int32)), [x.ndim]) for numbers in (x.strides, x.shape)
    )
    return map_elements(ctx, _coordinate, [places.as_strided((total, 1), (1, 1), 1), strides, extents], int64)


@operator()
def nonzero_transposed(ctx: Context, x: Tensor) -> Tensor:
    return nonzero(ctx, x).permute(1, 0)
