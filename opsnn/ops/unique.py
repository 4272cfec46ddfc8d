"""Distinct elements and slices: put equal ones side by side, then number the runs by a running count."""

from itertools import compress

from npu import float32, int32, int64
from opsnn.checks import axis_of
from opsnn.context import Context
from opsnn.dtypes import LARGEST_INT32
from opsnn.elementwise import Value, map_elements, run_job, same, where
from opsnn.elementwise.wide import SIGN
from opsnn.indexing import add_rows, gather_rows, offsets, put_rows
from opsnn.ops.counting import last_count
from opsnn.ops.cumsum import cumsum
from opsnn.ops.gathers import gather
from opsnn.ops.sorting import sort
from opsnn.rearrange import constant, contiguous, from_words, joined
from opsnn.registry import operator
from opsnn.rowwise import POSITION, largest, reduce_rows, smallest, total
from opsnn.tensor import Tensor, words_of

MOST_SORT_PASSES = 64
MOST_COMPARISONS = 2**27


def _comes_after(row: Value, other: Value, number: Value, other_number: Value) -> Value:
    """The first column that differs decides, and between equal rows their places do."""
    first = smallest(where(row != other, POSITION, LARGEST_INT32))
    is_larger = largest(((first == POSITION) & (row > other)).to(int32))
    return where(first == LARGEST_INT32, (number > other_number).to(int32), is_larger)


def _in_word_order(low: Value, high: Value) -> list[Value]:
    """Two int32 that sort as their int64 does."""
    return [high, low + SIGN]


def _order_by_pairs(ctx: Context, rows: Tensor) -> Tensor:
    """For few, wide rows: each one's rank is the number of rows that it comes after."""
    if rows.shape[0] * rows.size > MOST_COMPARISONS:
        raise NotImplementedError(f"ordering many slices of more than {MOST_SORT_PASSES} elements")
    if rows.dtype is int64:
        keys = run_job(ctx, _in_word_order, words_of(rows), [int32] * 2)
        rows = Tensor(from_words(ctx, *keys).gm.view(int32), [rows.shape[0], 2 * rows.shape[1]])
    count, width = rows.shape
    numbers = offsets(ctx, [count], [1])
    pairs = [rows.reshape(count, 1, width), rows, numbers.reshape(count, 1, 1), numbers.reshape(count, 1)]
    ranks = reduce_rows(ctx, total, [reduce_rows(ctx, _comes_after, pairs, [2], int32)], [1], int32)
    return put_rows(ctx, ctx.empty(int32, [count]), ranks, numbers)


def _ascending_order(ctx: Context, rows: Tensor) -> Tensor:
    """A stable sort by each column, from the last to the first."""
    count, width = rows.shape
    if count == 1:
        return offsets(ctx, [1], [1])
    if width > MOST_SORT_PASSES:
        return _order_by_pairs(ctx, rows)
    order = offsets(ctx, [count], [1])
    for column in reversed(range(width)):
        keys = gather(ctx, rows.as_strided([count], [width], column), order, dim=0)
        order = gather(ctx, order, sort(ctx, keys, stable=True)[1], dim=0)
    return order


def _differ(row: Value, before: Value) -> Value:
    return largest((row != before).to(float32))


def _changes(ctx: Context, rows: Tensor) -> Tensor:
    """1 for each row but the first that differs from the one before it."""
    count, width = rows.shape
    if count == 1:
        return ctx.empty(float32, [0])
    if rows.dtype is int64:
        rows = Tensor(rows.gm.view(int32), [count, 2 * width])
    return reduce_rows(ctx, _differ, [rows.narrow(0, start, count - 1) for start in (1, 0)], [1], float32)


def _runs(ctx: Context, x: Tensor, dim: int | None, *, sort_first: bool) -> list[Tensor]:
    axis = 0 if dim is None else axis_of(dim, x.ndim)
    if not x.size:
        return [ctx.empty(x.dtype, [0]), ctx.empty(int64, x.shape), ctx.empty(int64, [0])]
    slices = x.reshape(x.size) if dim is None else contiguous(ctx, x.movedim(axis, 0))
    count = slices.shape[0]
    rows = slices.reshape(count, x.size // count)
    order = _ascending_order(ctx, rows) if sort_first else offsets(ctx, [count], [1])
    rows = gather_rows(ctx, rows, order, rows.shape)
    changes = _changes(ctx, rows)
    running = cumsum(ctx, joined(ctx, [constant(ctx, 0, float32).reshape(1), changes], 0), dim=0)
    found, numbers = last_count(ctx, running) + 1, map_elements(ctx, same, [running], int32)
    distinct = put_rows(ctx, ctx.empty(x.dtype, [found, *slices.shape[1:]]), numbers, rows)
    inverse = put_rows(ctx, ctx.empty(int32, x.shape if dim is None else [count]), order, numbers)
    zeros, ones = constant(ctx, 0, int32).expand(found), constant(ctx, 1, int32).expand(count)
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
