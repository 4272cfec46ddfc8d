"""Operators whose results have a size that depends on values. The host reads it from a running count."""

import numpy as np

from npu import float32, int32, int64
from opsnn.checks import axis_of, require, require_dtype
from opsnn.context import Context
from opsnn.elementwise import Value, map_elements, same, where
from opsnn.indexing import add_rows, offsets
from opsnn.ops.cumsum import cumsum
from opsnn.ops.division import floor_divide, remainder
from opsnn.ops.gathers import index_select
from opsnn.ops.selection import cast
from opsnn.rearrange import constant, contiguous
from opsnn.registry import operator
from opsnn.rowwise import reduce_rows, smallest
from opsnn.tensor import Tensor

MOST_COUNTED = 2**24  # running counts are kept in float32, which is exact up to here


def last_count(ctx: Context, counts: Tensor) -> int:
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
    total = last_count(ctx, ends)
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
    total = last_count(ctx, counts)
    if not total * x.ndim:
        return ctx.empty(int64, (total, x.ndim))
    # The n-th element that is set adds its place to row n. The others add nothing, to the row before.
    own = map_elements(ctx, _own_place, [flags, offsets(ctx, [x.size], [1])], int32)
    places = add_rows(
        ctx, constant(ctx, 0, int32).expand(total + 1), map_elements(ctx, same, [counts], int32), own
    )
    strides, extents = (ctx.lookup(np.array(numbers, np.int32)) for numbers in (x.strides, x.shape))
    return map_elements(ctx, _coordinate, [places.as_strided((total, 1), (1, 1), 1), strides, extents], int64)


@operator()
def nonzero_transposed(ctx: Context, x: Tensor) -> Tensor:
    return nonzero(ctx, x).permute(1, 0)
