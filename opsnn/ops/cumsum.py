"""Running sums, by doubling: after step k each element holds the sum of the 2^k that end at it.

A tensor is taken as [outer, length, inner]. Each line of a tile is a stretch of one outer index, in which
neighbours along the axis lie `step` apart. The last sums of a stretch are added to the start of the next.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import npu
from npu import DType, GlobalTensor, LocalTensor, float32, int32, int64, uint8
from opsnn.checks import axis_of
from opsnn.context import Context
from opsnn.elementwise import Program, compile_formula, map_elements, same
from opsnn.queues import deliver, fetch
from opsnn.rearrange import bytes_of
from opsnn.registry import operator
from opsnn.rowwise.wide_integers import MOST_BYTES_IN_A_SUM, carried
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div, round_up

ALIGNED = 32  # so many elements are whole blocks in every dtype
USUAL_LANES = 64
DYNAMIC_TILE = 4096


class Tiling(NamedTuple):
    shape: tuple[int, int, int]
    lines: int  # in a tile: outer indices, places along the axis, and inner indices
    stretch: int
    lanes: int
    load: Program
    store: Program
    working: DType
    slots: int
    split: Callable[[int], range]


@operator()
def cumsum(ctx: Context, x: Tensor, *, dim: int) -> Tensor:
    axis, shape = axis_of(dim, x.ndim), x.shape or (1,)
    outer, length, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    if x.dtype.is_float or 8 * x.dtype.size + length.bit_length() <= 31:
        return _running_sums(ctx, x, outer, length, inner, x.dtype if x.dtype.is_float else int64)
    if length > MOST_BYTES_IN_A_SUM:
        raise NotImplementedError("the chip cannot add up so many integers")
    digits = bytes_of(ctx, x if x.dtype is int64 else map_elements(ctx, same, [x], int64))
    return carried(ctx, _running_sums(ctx, digits, outer, length, inner * int64.size, int32))


def _running_sums(ctx: Context, x: Tensor, outer: int, length: int, inner: int, dtype: DType) -> Tensor:
    y = ctx.empty(dtype, x.shape)
    ctx.require_arithmetic(x.dtype, y.dtype)
    if not x.size:
        return y
    working = float32 if x.dtype.is_float else int32
    load, store = compile_formula(same, [x.dtype], [working]), compile_formula(same, [working], [y.dtype])
    tile = ctx.tile(ctx.slots * (x.dtype.size + y.dtype.size) + 4 * (5 + load.temporaries) + 1, reserved=1024)
    tile = min(
        tile, DYNAMIC_TILE if ctx.dynamic else round_up(ceil_div(x.size, ctx.cores(x.size, x.size)), ALIGNED)
    )
    lanes = min(inner, max(USUAL_LANES, tile // length // ALIGNED * ALIGNED), tile)
    stretch = min(length, tile // lanes)
    lines = min(outer, tile // round_up(stretch * lanes, ALIGNED)) if lanes == inner else 1
    tiling = Tiling((outer, length, inner), lines, stretch, lanes, load, store, working, ctx.slots, ctx.split)
    ctx.launch(cumsum_kernel, ctx.cores(ceil_div(outer, lines) * ceil_div(inner, lanes)), y.gm, x.gm, tiling)
    return y


def cumsum_kernel(y: GlobalTensor, x: GlobalTensor, tiling: Tiling) -> None:
    outer, length, inner = tiling.shape
    longest = round_up(tiling.stretch * tiling.lanes, ALIGNED)
    area, strips = tiling.lines * longest, ceil_div(inner, tiling.lanes)
    incoming = npu.TQue(npu.VECIN, x.dtype, area, tiling.slots)
    outgoing = npu.TQue(npu.VECOUT, y.dtype, area, tiling.slots)
    sums, other, carry = (npu.local(tiling.working, area) for _ in range(3))
    indices = npu.local(int32, longest), npu.local(int32, longest), npu.local(uint8, longest // 8)
    spare = tiling.load.allocate(area)
    for unit in tiling.split(ceil_div(outer, tiling.lines) * strips):
        line, lane = unit // strips * tiling.lines, unit % strips * tiling.lanes
        lines, lanes = min(tiling.lines, outer - line), min(tiling.lanes, inner - lane)
        step = lanes if strips == 1 else float32.align(lanes)
        for first in range(0, length, tiling.stretch):
            start, places = (line * length + first) * inner + lane, min(tiling.stretch, length - first)
            # A strip of the inner axis comes in a run for each place, and its tile has only one line.
            run, runs, pitch = (
                (places * step, lines, length * inner) if strips == 1 else (lanes, places, inner)
            )
            tile = fetch(incoming, x[start:].strided(pitch), run, runs)
            if step > lanes:
                npu.duplicate(sums, 0, places * step)
            tiling.load((sums, tile, *spare), run, runs)
            incoming.free_tensor(tile)
            _scan(sums, other, carry, indices, (lines, places, step), first > 0)
            result = outgoing.alloc_tensor()
            tiling.store((result, sums), run, runs)
            deliver(outgoing, y[start:].strided(pitch), result, run, runs)


@npu.routine
def _scan(
    sums: LocalTensor,
    other: LocalTensor,
    carry: LocalTensor,
    indices: tuple[LocalTensor, LocalTensor, LocalTensor],
    extents: tuple[int, int, int],
    continues: bool,
) -> None:
    """Turn `sums` into its running sums, and leave the last of them in `carry`."""
    (lines, places, step), (wanted, index, inside) = extents, indices
    width, shift = places * step, step
    here, there = (tensor.strided(float32.align(width)) for tensor in (sums, other))
    if continues:
        npu.add(here, here, carry, step, lines)
    while shift < width:
        if shift % float32.per_block:  # only a gather reads from the middle of a block
            npu.arange(wanted, -shift, width)
            npu.maxs(index, wanted, 0, width)
            npu.compare(inside, index, wanted, npu.Compare.EQ, width)
            npu.gather(there, here, index.strided(0), width, lines)
            npu.select(there, inside.strided(0), there, 0, width, lines)
            npu.add(here, here, there, width, lines)
        else:
            npu.copy(there, here, width - shift, lines)
            npu.add(here[shift:], here[shift:], there, width - shift, lines)
        shift *= 2
    npu.arange(index, width - step, step)
    npu.gather(carry, here, index.strided(0), step, lines)
