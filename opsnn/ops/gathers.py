"""Operators that pick elements or slices by index."""

import math

from opsnn.checks import axis_of, require
from opsnn.context import Context
from opsnn.indexing import gather_rows, locate
from opsnn.indexing.addresses import (
    coordinates,
    elements_at,
    leading_slices_at,
    require_index_within,
    slices_at,
)
from opsnn.indexing.rows import gather_tile
from opsnn.registry import operator
from opsnn.tensor import Tensor, at_least_1d

MANY_PICKS = 16384
SPARSEST_PICKS = 16  # elements of x for each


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


def _is_quicker_along_rows(ctx: Context, x: Tensor, index: Tensor, axis: int) -> bool:
    """What does not fit in UB is fetched element by element, which costs far more than transposing."""
    if ctx.dynamic or index.size < MANY_PICKS or x.size > SPARSEST_PICKS * index.size:
        return False
    tile = gather_tile(ctx, x.dtype)
    in_place = max(math.prod(each.shape[axis:]) for each in (x, index))
    return max(x.shape[axis], index.shape[axis]) <= tile < in_place


@operator(strided=True)
def gather(ctx: Context, x: Tensor, index: Tensor, *, dim: int) -> Tensor:
    axis = axis_of(dim, x.ndim)
    require_index_within(x, index, axis)
    if not index.size:
        return ctx.empty(x.dtype, index.shape)
    if _is_quicker_along_rows(ctx, x, index, axis):
        return gather(ctx, x.movedim(axis, -1), index.movedim(axis, -1), dim=-1).movedim(-1, axis)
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
