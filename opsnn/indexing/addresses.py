"""From the user's indices to int32 row numbers, with a check that each is in range."""

import math
from collections.abc import Sequence

import numpy as np

from npu import int32, int64
from opsnn.checks import broadcast, require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import LARGEST_INT32
from opsnn.elementwise import Value, map_elements, run_job, where
from opsnn.elementwise.conversions import INDEX
from opsnn.rowwise import reduce_rows, smallest
from opsnn.tensor import Shape, Tensor, dense_strides

_MANY_INDICES = 1 << 14  # fewer do not repay another launch


def _require_addressable(rows: int) -> None:
    if rows > LARGEST_INT32:
        raise NotImplementedError("indexing a tensor of more than 2^31 rows")


def offsets(ctx: Context, shape: Sequence[int], strides: Sequence[int], trailing: int = 0) -> Tensor:
    """The offset of each element of a grid, with `trailing` more axes of one for broadcasting."""
    table = np.zeros((), np.int64)
    for extent, stride in zip(shape, strides, strict=True):
        table = np.add.outer(table, np.arange(extent) * stride)
    _require_addressable(table.max(initial=0))
    return ctx.lookup(table.astype(np.int32).reshape((*shape, *[1] * trailing)))


def row_numbers(ctx: Context, count: int) -> Tensor:
    """A column that gives each row its own number."""
    return offsets(ctx, [count], [1], trailing=1)


def _row(
    index: Value, base: Value | None, within: Value | None, *, extent: int, stride: int, from_end: bool
) -> Value:
    """-1 for an index that is out of range, here or in the `base` that an earlier step gave."""
    if from_end:
        index = where(index < 0, index + extent, index)
    row, legal = index * stride, (index >= 0) & (index < extent)
    if base is not None:
        row, legal = row + base, legal & (base >= 0)
    return where(legal, row if within is None else row + within, -1)


def locate(
    ctx: Context,
    index: Tensor,
    extent: int,
    stride: int = 1,
    base: Tensor | None = None,
    within: Tensor | None = None,
    *,
    from_end: bool = False,
    name: str = "index",
) -> Tensor:
    """`base + index * stride + within`, broadcast. Negative indices count `from_end`, or are refused."""
    require_dtype(index, name, [int32, int64])
    _require_addressable(extent * stride)
    attrs = {"extent": extent, "stride": stride, "from_end": from_end}
    [rows] = run_job(ctx, _row, [index, base, within], [int32], attrs, INDEX)
    if rows.size:
        least = reduce_rows(ctx, smallest, [rows.reshape(rows.size)], [0], int32, False)
        # Timing needs no values, and no verdict on them.
        legal = not ctx.device.values or ctx.read(least) >= 0
        require(legal, f"{name} holds a value that is out of range for an axis of {extent}")
    return rows


def slices_at(ctx: Context, shape: Shape, index: Tensor, axis: int) -> Tensor:
    """The row numbers of these slices along an axis, for each place before it."""
    before = offsets(ctx, [math.prod(shape[:axis])], [shape[axis]], trailing=1)
    return locate(ctx, index.reshape(index.size), shape[axis], base=before)


def _place(along: Value, before: Value, within: Value) -> Value:
    return along + before + within


def elements_at(ctx: Context, shape: Shape, index: Tensor, axis: int) -> Tensor:
    """The flat place that each element of `index` stands for, in a dense tensor."""
    strides = dense_strides(shape)
    before = offsets(ctx, index.shape[:axis], strides[:axis], trailing=index.ndim - axis)
    within = offsets(ctx, index.shape[axis + 1 :], strides[axis + 1 :])
    distinct = [extent if step else 1 for extent, step in zip(index.shape, index.strides, strict=True)]
    if index.size < max(_MANY_INDICES, 2 * math.prod(distinct)):
        return locate(ctx, index, shape[axis], strides[axis], before, within)
    # An index that is broadcast is checked once.
    along = locate(ctx, index.as_strided(distinct, index.strides), shape[axis], strides[axis])
    return map_elements(ctx, _place, [along.expand(*index.shape), before, within], int32)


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
