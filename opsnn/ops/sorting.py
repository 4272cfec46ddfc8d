"""Sorting and top-k. The vector unit sorts float32 rows, largest first."""

import math
from itertools import product

import npu
from npu import GlobalTensor, float32, int32, int64
from opsnn.checks import axis_of, require
from opsnn.context import Context
from opsnn.elementwise import Value, map_elements, maximum, plus, same, where
from opsnn.indexing import offsets
from opsnn.indexing.long_sort import descending_order
from opsnn.ops.gathers import gather
from opsnn.queues import deliver, fetch
from opsnn.rearrange import contiguous, joined
from opsnn.registry import operator
from opsnn.rowwise import reduce_rows, total
from opsnn.tensor import Tensor, at_least_1d, flipped, words_of
from opsnn.tiling import in_turn, share


def sort_kernel(
    order: GlobalTensor, keys: GlobalTensor, height: int, width: int, rows: int, slots: int, dynamic: bool
) -> None:
    area = rows * float32.align(width)
    incoming, outgoing = npu.TQue(npu.VECIN, float32, area, slots), npu.TQue(npu.VECOUT, int32, area, slots)
    in_order = npu.local(float32, area)
    mine = range(height) if dynamic else share(height)
    starts = mine[::rows]
    for first in [starts[turn] for turn in in_turn(len(starts))] if dynamic else starts:
        count = min(rows, mine.stop - first)
        tile, places = fetch(incoming, keys[first * width :], width, count), outgoing.alloc_tensor()
        npu.sort(in_order, places, tile, width, count)
        incoming.free_tensor(tile)
        deliver(outgoing, order[first * width :], places, width, count)


def _extremes(ctx: Context, keys: Tensor, k: int, largest: bool) -> Tensor:
    """The places of the first or last k along the last axis, once it is sorted stably, largest first."""
    *lead, width = keys.shape
    tile, last = ctx.tile(4 * (2 * ctx.slots + 1)), keys.ndim - 1
    if width <= tile:
        height, order = math.prod(lead), ctx.empty(int32, keys.shape)
        rows, cores = tile // float32.align(width), ctx.cores(height, None if ctx.dynamic else keys.size)
        in_runs = contiguous(ctx, keys)
        ctx.launch(sort_kernel, cores, order.gm, in_runs.gm, height, width, rows, ctx.slots, ctx.dynamic)
        return order.narrow(last, 0 if largest else width - k, k)
    if 2 * k > tile:
        return descending_order(ctx, contiguous(ctx, keys)).narrow(last, 0 if largest else width - k, k)
    # The winners of each whole piece, and the rest of the row, meet in another round.
    pieces, rest = divmod(width, tile)
    in_pieces = keys.as_strided(
        [*lead, pieces, tile], [*keys.strides[:-1], tile * keys.strides[-1], keys.strides[-1]]
    )
    winners = map_elements(
        ctx, plus, [_extremes(ctx, in_pieces, k, largest), offsets(ctx, [pieces], [tile], 1)], int32
    )
    others = offsets(ctx, [width], [1]).narrow(0, (width - rest) % width, rest).expand(*lead, rest)
    places = joined(ctx, [winners.reshape(*lead, pieces * k), others], last)
    return gather(ctx, places, _extremes(ctx, gather(ctx, keys, places, dim=last), k, largest), dim=last)


def _digit(word: Value, *, shift: int, signed: bool) -> Value:
    digit = word >> shift if shift else word
    return digit if signed else digit & 0xFFFF


def _order_by_digits(ctx: Context, x: Tensor) -> Tensor:
    """Float32 does not hold every wide integer, so they are sorted by 16 bits at a time, lowest first."""
    ctx.require_arithmetic(x.dtype)
    words, last, order = words_of(x) if x.dtype.size == 8 else [x], x.ndim - 1, None
    for word, shift in product(words, (0, 16)):
        signed = word is words[-1] and shift > 0 and x.dtype in (int32, int64)
        keys = map_elements(ctx, _digit, [word], float32, shift=shift, signed=signed)
        step = _extremes(ctx, gather(ctx, keys, order, dim=last) if order else keys, x.shape[last], True)
        order = gather(ctx, order, step, dim=last) if order else step
    assert order
    return order


def _mirrored(place: Value, *, last: int) -> Value:
    return last - place


def _first(ctx: Context, x: Tensor, k: int, axis: int, largest: bool) -> list[Tensor]:
    """The k largest or smallest along an axis, with their places. Of equal ones the earlier leads."""
    shape = (*x.shape[:axis], k, *x.shape[axis + 1 :]) if x.ndim else ()
    if not math.prod(shape):
        return [ctx.empty(x.dtype, shape), ctx.empty(int64, shape)]
    x = at_least_1d(x)
    # Smallest first is the mirror image of largest first on the mirrored row; NaN then comes last.
    rows, last = x.movedim(axis, -1), x.ndim - 1
    source = rows if largest else flipped(rows, last)
    if x.dtype.is_float or x.dtype.size <= 2:
        places = _extremes(ctx, map_elements(ctx, same, [source], float32), k, largest)
    else:
        places = _order_by_digits(ctx, source).narrow(last, 0 if largest else x.shape[axis] - k, k)
    if not largest:
        places = map_elements(ctx, _mirrored, [flipped(places, last)], int32, last=x.shape[axis] - 1)
    places = places.movedim(-1, axis)
    return [
        contiguous(ctx, gather(ctx, x, places, dim=axis)).reshape(*shape),
        map_elements(ctx, same, [places], int64).reshape(*shape),
    ]


@operator(strided=True)
def topk(
    ctx: Context, x: Tensor, *, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Tensor]:
    axis = axis_of(dim, x.ndim)
    require(0 <= k <= (x.shape or (1,))[axis], f"k must lie between 0 and the length of dim, not {k}")
    return _first(ctx, x, k, axis, largest)


@operator(strided=True)
def sort(
    ctx: Context, x: Tensor, *, dim: int = -1, descending: bool = False, stable: bool = False
) -> list[Tensor]:
    axis = axis_of(dim, x.ndim)
    return _first(ctx, x, (x.shape or (1,))[axis], axis, descending)


def _one_for_each_row(x: Tensor, axis: int, keepdim: bool) -> list[int]:
    return [1 if at == axis else extent for at, extent in enumerate(x.shape) if keepdim or at != axis]


@operator(strided=True)
def kthvalue(ctx: Context, x: Tensor, *, k: int, dim: int = -1, keepdim: bool = False) -> list[Tensor]:
    axis = axis_of(dim, x.ndim)
    require(1 <= k <= (x.shape or (1,))[axis], f"k must lie between 1 and the length of dim, not {k}")
    shape = _one_for_each_row(x, axis, keepdim)
    smallest = (at_least_1d(each) for each in _first(ctx, x, k, axis, False))
    return [
        contiguous(ctx, each.narrow(axis, k - 1 if each.size else 0, 1)).reshape(*shape) for each in smallest
    ]


def _middle_rank(x: Value, *, length: int, skips_nan: bool) -> Value:
    nans = total(x != x)
    middle = maximum(length - 1 - nans, 0) >> 1
    return middle if skips_nan else where(nans > 0, length - 1, middle)


def _middle(ctx: Context, x: Tensor, dim: int | None, keepdim: bool, *, skips_nan: bool) -> list[Tensor]:
    if dim is None:
        return _middle(ctx, x.reshape(x.size), 0, False, skips_nan=skips_nan)[:1]
    axis, rows = axis_of(dim, x.ndim), at_least_1d(x)
    length = rows.shape[axis]
    require(length, f"x must have elements along dim {dim}, and is {x}")
    in_order = _first(ctx, rows, length, axis, False)
    ranks = reduce_rows(ctx, _middle_rank, [rows], [axis], int32, True, length=length, skips_nan=skips_nan)
    return [
        gather(ctx, each, ranks, dim=axis).reshape(*_one_for_each_row(x, axis, keepdim)) for each in in_order
    ]


@operator()
def median(ctx: Context, x: Tensor, *, dim: int | None = None, keepdim: bool = False) -> list[Tensor]:
    return _middle(ctx, x, dim, keepdim, skips_nan=False)


@operator()
def nanmedian(ctx: Context, x: Tensor, *, dim: int | None = None, keepdim: bool = False) -> list[Tensor]:
    return _middle(ctx, x, dim, keepdim, skips_nan=True)
