"""Kernels that move rows between a table and a dense tensor, by a list of row numbers.

The list may fall into `groups` of equal length that keep to parts of the table of their own. Stores need
that to run on several cores, and single elements are gathered in UB if a group's part fits there.
"""

from collections.abc import Callable
from typing import NamedTuple

import npu
from npu import Atomic, DType, GlobalTensor, Pipe, float32, int32, int64, uint64
from opsnn.context import Context
from opsnn.elementwise import Value, map_elements, same
from opsnn.queues import deliver, fetch
from opsnn.rearrange import bytes_of, contiguous
from opsnn.rowwise.wide_integers import MOST_BYTES_IN_A_SUM, carried
from opsnn.tensor import Shape, Tensor
from opsnn.tiling import ceil_div, share

DYNAMIC_ROWS = 256


class Tiling(NamedTuple):
    width: int  # of a whole row
    columns: int  # the most of a row in one tile
    rows: int  # the most in one tile
    run: int  # rows that one core must take in order
    total: int
    slots: int
    split: Callable[[int], range]


def _tiling(ctx: Context, dense: Tensor, count: int, groups: int) -> tuple[Tiling, int]:
    """With the number of cores."""
    width, dtype = dense.size // count, dense.dtype
    tile = ctx.tile(ctx.slots * (dtype.size + 4 / dtype.per_block), reserved=256)
    columns = min(width, tile)
    rows = min(count, tile // dtype.align(columns))
    strips = ceil_div(width, columns)
    cores = ctx.cores(groups * strips, None if ctx.dynamic else dense.size + count * dtype.per_block)
    if ctx.dynamic:
        rows = min(rows, DYNAMIC_ROWS)
        run = count // groups * max(1, rows // (count // groups))
    else:
        run = count // groups * ceil_div(groups, ceil_div(cores, strips))
    tiling = Tiling(width, columns, min(rows, run), run, count, ctx.slots, ctx.split)
    return tiling, min(cores, ceil_div(count, run) * strips)


def rows_kernel(
    table: GlobalTensor, dense: GlobalTensor, rows: GlobalTensor, tiling: Tiling, store: bool, atomic: bool
) -> None:
    numbers = npu.TQue(npu.VECIN, int32, tiling.rows, tiling.slots)
    passing = npu.TQue(
        npu.VECPASS, table.dtype, tiling.rows * table.dtype.align(tiling.columns), tiling.slots
    )
    strips = ceil_div(tiling.width, tiling.columns)
    if atomic:
        npu.set_atomic(Atomic.ADD)
    for unit in tiling.split(ceil_div(tiling.total, tiling.run) * strips):
        start, column = unit // strips * tiling.run, unit % strips * tiling.columns
        stop, width = min(start + tiling.run, tiling.total), min(tiling.columns, tiling.width - column)
        indexed = table[column:].strided(tiling.width)
        for first in range(start, stop, tiling.rows):
            count = min(tiling.rows, stop - first)
            lined_up = dense[first * tiling.width + column :].strided(tiling.width)
            chosen = fetch(numbers, rows[first:], count)
            tile = passing.alloc_tensor()
            if store:
                npu.data_copy_pad(tile, lined_up, width, count)
            else:
                npu.data_copy_indexed(tile, indexed, chosen, width, count)
            passing.enque(tile)
            tile = passing.deque()
            if store and not atomic:
                npu.pipe_barrier(Pipe.MTE3)  # An earlier tile may have stored to the same row.
            if store:
                npu.data_copy_indexed(indexed, tile, chosen, width, count)
            else:
                npu.data_copy_pad(lined_up, tile, width, count)
            passing.free_tensor(tile)
            numbers.free_tensor(chosen)
    if atomic:
        npu.set_atomic(Atomic.NONE)


def gather_in_ub_kernel(
    y: GlobalTensor,
    table: GlobalTensor,
    rows: GlobalTensor,
    part: int,
    picks: int,
    groups: int,
    at_once: int,
    slots: int,
) -> None:
    """Each group picks `picks` elements from its `part` of the table."""
    parts = npu.TQue(npu.VECIN, table.dtype, at_once * part, slots)
    numbers = npu.TQue(npu.VECIN, int32, at_once * picks, slots)
    outgoing = npu.TQue(npu.VECOUT, table.dtype, at_once * picks, slots)
    mine = share(groups)
    for first in mine[::at_once]:
        count = min(at_once, mine.stop - first)
        source = fetch(parts, table[first * part :], count * part)
        chosen, result = fetch(numbers, rows[first * picks :], count * picks), outgoing.alloc_tensor()
        npu.adds(chosen, chosen, -first * part, count * picks)
        npu.gather(result, source, chosen, count * picks)
        parts.free_tensor(source)
        numbers.free_tensor(chosen)
        deliver(outgoing, y[first * picks :], result, count * picks)


def gather_tile(ctx: Context, dtype: DType) -> int:
    """The most elements that are picked, or picked from, in UB."""
    return ctx.tile(ctx.slots * (2 * dtype.size + 4), reserved=256)


def gather_rows(ctx: Context, table: Tensor, rows: Tensor, shape: Shape, groups: int = 1) -> Tensor:
    """A tensor of this shape, made of the table's rows. Groups have equal, consecutive parts of the table."""
    y = ctx.empty(table.dtype, shape)
    if not y.size:
        return y
    table = contiguous(ctx, table)
    part, picks = table.size // groups, rows.size // groups
    at_once = gather_tile(ctx, y.dtype) // max(part, picks)
    if y.size == rows.size and at_once and not ctx.dynamic:
        cores = ctx.cores(groups, y.size + table.size)
        ctx.launch(
            gather_in_ub_kernel, cores, y.gm, table.gm, rows.gm, part, picks, groups, at_once, ctx.slots
        )
    else:
        tiling, cores = _tiling(ctx, y, rows.size, rows.size)
        ctx.launch(rows_kernel, cores, table.gm, y.gm, rows.gm, tiling, False, False)
    return y


def put_rows(ctx: Context, table: Tensor, rows: Tensor, source: Tensor, groups: int = 1) -> Tensor:
    """Overwrites rows of a table that the operator owns. Of several stores to one row, the last wins."""
    if source.size:
        tiling, cores = _tiling(ctx, source, rows.size, groups)
        ctx.launch(rows_kernel, cores, table.gm, contiguous(ctx, source).gm, rows.gm, tiling, True, False)
    return table


def _multiple(x: Value, *, alpha: float) -> Value:
    return x if alpha == 1 else x * alpha


def _add_wide_rows(ctx: Context, table: Tensor, rows: Tensor, source: Tensor, alpha: int) -> Tensor:
    """Bytes add up apart in int32, and the carries are passed up afterwards."""
    table, source = (Tensor(x.gm.view(int64), x.shape, x.strides) for x in (table, source))
    if alpha != 1:
        source = map_elements(ctx, _multiple, [source], int64, alpha=alpha)
    sums = map_elements(ctx, same, [bytes_of(ctx, table)], int32)
    return carried(ctx, add_rows(ctx, sums, rows, bytes_of(ctx, source)))


def add_rows(
    ctx: Context, table: Tensor, rows: Tensor, source: Tensor, alpha: float = 1, most_hits: int | None = None
) -> Tensor:
    """A copy of the table with `alpha * source` added to these rows, by atomics in float32 or int32.

    `most_hits` is the most times that one row can be added to, where that is fewer than all.
    """
    if table.dtype in (int64, uint64):
        if (rows.size if most_hits is None else most_hits) > MOST_BYTES_IN_A_SUM:
            raise NotImplementedError("the chip cannot add up so many 64-bit integers")
        return Tensor(_add_wide_rows(ctx, table, rows, source, int(alpha)).gm.view(table.dtype), table.shape)
    working = float32 if table.dtype.is_float else int32
    if table.dtype.size > working.size:
        raise NotImplementedError(f"the chip has no {table.dtype} arithmetic")
    sums = map_elements(ctx, same, [table], working)
    if source.size:
        if (source.dtype, alpha) != (working, 1):
            source = map_elements(ctx, _multiple, [source], working, alpha=alpha)
        tiling, cores = _tiling(ctx, source, rows.size, rows.size)
        ctx.launch(rows_kernel, cores, sums.gm, contiguous(ctx, source).gm, rows.gm, tiling, True, True)
    return sums if table.dtype is working else map_elements(ctx, same, [sums], table.dtype)
