"""Sorting rows that do not fit in UB: sort their pieces, then merge four runs at a time in global memory.

An element travels as a pair of 8 bytes: its float32 key, then its place in the row.
"""

import numpy as np

import npu
from npu import GlobalTensor, float32, int32, int64, uint16
from opsnn.context import Context
from opsnn.queues import deliver, fetch
from opsnn.tensor import Tensor, words_of
from opsnn.tiling import ceil_div, in_turn

_WAYS = 4
_LONGEST_LIST = 4032  # of one merge instruction, in whole tiles


def _pieces_kernel(
    pairs: GlobalTensor, keys: GlobalTensor, mixing: GlobalTensor, height: int, width: int, piece: int
) -> None:
    order = fetch(npu.TQue(npu.VECIN, int32, 2 * piece, 1), mixing, 2 * piece)
    incoming, outgoing = npu.TQue(npu.VECIN, float32, piece), npu.TQue(npu.VECOUT, int64, piece)
    both, pieces = npu.local(int32, 2 * piece), ceil_div(width, piece)
    for job in in_turn(height * pieces):
        start = job % pieces * piece
        first, count = job // pieces * width + start, min(piece, width - start)
        tile, result = fetch(incoming, keys[first:], count), outgoing.alloc_tensor()
        npu.sort(both.view(float32), both[piece:], tile, count)
        incoming.free_tensor(tile)
        npu.adds(both[piece:], both[piece:], start, count)
        npu.gather(result.view(int32), both, order, 2 * count)
        deliver(outgoing, pairs[first:], result, count)


def _merge_kernel(
    dst: GlobalTensor, src: GlobalTensor, height: int, width: int, run: int, window: int
) -> None:
    """A step merges the next `window` of each run, until one of those is used up. Earlier runs win ties."""
    queues = [npu.TQue(npu.VECIN, int64, window, 1) for _ in range(_WAYS)]
    outgoing, taken = npu.TQue(npu.VECOUT, int64, _WAYS * window, 1), npu.local(uint16, _WAYS)
    merges = ceil_div(width, _WAYS * run)
    for job in in_turn(height * merges):
        row = range(job // merges * width, (job // merges + 1) * width)
        mine = row[job % merges * _WAYS * run :][: _WAYS * run]
        runs, done = [mine[at : at + run] for at in range(0, len(mine), run)], mine.start
        while runs:
            counts = [min(len(rest), window) for rest in runs]
            tiles = [fetch(queues[at], src[rest.start :], counts[at]) for at, rest in enumerate(runs)]
            result = outgoing.alloc_tensor()
            lists = [(tile.view(float32), count) for tile, count in zip(tiles, counts, strict=True)]
            npu.merge_sort(result.view(float32), lists, taken=taken)
            for queue, tile in zip(queues, tiles, strict=False):
                queue.free_tensor(tile)
            used = taken.get_values(len(runs))
            deliver(outgoing, dst[done:], result, sum(used))
            done += sum(used)
            runs = [rest[count:] for rest, count in zip(runs, used, strict=True) if count < len(rest)]


def descending_order(ctx: Context, keys: Tensor) -> Tensor:
    """The places of contiguous float32 keys along their last axis, sorted stably, largest first."""
    width = keys.shape[-1]
    height, run = keys.size // width, ctx.tile(4 * 2 + 8 * 2 + 8 + 8)
    window = min(ctx.tile(2 * _WAYS * int64.size, reserved=npu.BLOCK), _LONGEST_LIST)
    mixing = ctx.table(np.arange(2 * run, dtype=np.int32).reshape(2, run).T)
    pairs, spare = (ctx.empty(int64, keys.shape, "a workspace") for _ in range(2))
    ctx.launch(
        _pieces_kernel,
        ctx.cores(height * ceil_div(width, run)),
        pairs.gm,
        keys.gm,
        mixing,
        height,
        width,
        run,
    )
    while run < width:
        cores = ctx.cores(height * ceil_div(width, _WAYS * run))
        ctx.launch(_merge_kernel, cores, spare.gm, pairs.gm, height, width, run, window)
        pairs, spare, run = spare, pairs, _WAYS * run
    return words_of(pairs)[1]
