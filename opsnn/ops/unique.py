"""Distinct elements and slices: put equal ones side by side, then number the runs by a running count."""

from itertools import compress

from npu import float32, int32, int64
from opsnn.checks import axis_of
from opsnn.context import Context
from opsnn.elementwise import Value, map_elements, same
from opsnn.indexing import add_rows, gather_rows, offsets, put_rows
from opsnn.ops.counting import last_count
from opsnn.ops.cumsum import cumsum
from opsnn.ops.gathers import gather
from opsnn.ops.sorting import sort
from opsnn.rearrange import constant, contiguous, joined
from opsnn.registry import operator
from opsnn.rowwise import largest, reduce_rows
from opsnn.tensor import Tensor

MOST_SORT_PASSES = 64


def _ascending_order(ctx: Context, rows: Tensor) -> Tensor:
    """A stable sort by each column, from the last to the first."""
    count, width = rows.shape
    if width > MOST_SORT_PASSES:
        raise NotImplementedError(f"ordering slices of more than {MOST_SORT_PASSES} elements")
    order = offsets(ctx, [count], [1])
    for column in reversed(range(width)):
        keys = gather(ctx, rows.as_strided([count], [width], column), order, dim=0)
        order = gather(ctx, order, sort(ctx, keys, stable=True)[1], dim=0)
    return order


def _differ(row: Value, before: Value) -> Value:
    return largest((row != before).to(float32))


def _runs(ctx: Context, x: Tensor, dim: int | None, *, sort_first: bool) -> list[Tensor]:
    if x.dtype is int64:
        raise NotImplementedError("the chip has no int64 arithmetic")
    axis = 0 if dim is None else axis_of(dim, x.ndim)
    if not x.size:
        return [ctx.empty(x.dtype, [0]), ctx.empty(int64, x.shape), ctx.empty(int64, [0])]
    slices = x.reshape(x.size) if dim is None else contiguous(ctx, x.movedim(axis, 0))
    count = slices.shape[0]
    rows = slices.reshape(count, x.size // count)
    order = _ascending_order(ctx, rows) if sort_first else offsets(ctx, [count], [1])
    rows = gather_rows(ctx, rows, order, rows.shape)
    changes = (
        reduce_rows(ctx, _differ, [rows.narrow(0, start, count - 1) for start in (1, 0)], [1], float32)
        if count > 1
        else ctx.empty(float32, [0])
    )
    running = cumsum(ctx, joined(ctx, [constant(ctx, 0, float32).reshape(1), changes], 0), dim=0)
    total, numbers = last_count(ctx, running) + 1, map_elements(ctx, same, [running], int32)
    distinct = put_rows(ctx, ctx.empty(x.dtype, [total, *slices.shape[1:]]), numbers, rows)
    inverse = put_rows(ctx, ctx.empty(int32, x.shape if dim is None else [count]), order, numbers)
    zeros, ones = constant(ctx, 0, int32).expand(total), constant(ctx, 1, int32).expand(count)
    indices = inverse, add_rows(ctx, zeros, numbers, ones)
    return [distinct.movedim(0, axis), *[map_elements(ctx, same, [each], int64) for each in indices]]


@operator()
def unique(
    ctx: Context,
    x: Tensor,
    *,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> list[Tensor]:
    return list(compress(_runs(ctx, x, dim, sort_first=True), (True, return_inverse, return_counts)))


@operator()
def unique_consecutive(
    ctx: Context, x: Tensor, *, return_inverse: bool = False, return_counts: bool = False
) -> list[Tensor]:
    return list(compress(_runs(ctx, x, None, sort_first=False), (True, return_inverse, return_counts)))
