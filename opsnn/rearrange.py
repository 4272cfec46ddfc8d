"""Copying one view into another, whatever their strides: the kernel behind all data movement.

The shape is cut into boxes that fit in UB. A box comes in by runs of its source and goes out by runs of
its destination. Where the two orders differ, a gather lies between, with a table made by the host.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import npu
from npu import DType, GlobalTensor, LocalTensor, Pipe
from opsnn.context import Context
from opsnn.tensor import Tensor, collapse, words_of
from opsnn.tiling import ceil_div, offset_of, round_up, share

SHORTEST_DIRECT_RUN = 64  # bytes; shorter runs are cheaper to gather than to copy one by one
FEW_WORDS = 64  # so few are quicker to store one by one than to interleave in another launch


class Layout(NamedTuple):
    """How a box lies in UB: runs of global memory, each padded to a block, under levels of loops."""

    first: int  # where the first run starts, from the box's first element
    run: int
    levels: list[tuple[int, int, int]]  # count, stride in GM, stride in UB; innermost first
    strides: list[int]  # in UB, for each dimension of the box
    footprint: int


@dataclass(eq=False, slots=True)
class Region:
    """A grid of equal boxes."""

    dst: GlobalTensor
    src: GlobalTensor
    grid: list[int]
    dst_steps: list[int]
    src_steps: list[int]
    stored: Layout
    loaded: Layout
    table: GlobalTensor | None


def constant(ctx: Context, number: float, dtype: DType) -> Tensor:
    """A 0-d tensor that holds a number of the host's."""
    return ctx.lookup(np.full((), number, dtype.numpy))


def contiguous(ctx: Context, x: Tensor) -> Tensor:
    return x if x.is_contiguous else clone(ctx, x)


def clone(ctx: Context, x: Tensor) -> Tensor:
    y = ctx.empty(x.dtype, x.shape)
    copy_views(ctx, [(y, x)])
    return y


def materialised(ctx: Context, output: Tensor) -> Tensor:
    """An output in dense storage of its own: a view has moved no data so far."""
    return output if output.is_contiguous and ctx.owns(output) else clone(ctx, output)


def download(ctx: Context, output: Tensor) -> NDArray[Any]:
    return ctx.read(materialised(ctx, output))


def joined(ctx: Context, parts: list[Tensor], axis: int) -> Tensor:
    """Parts of one dtype, end to end, in one launch."""
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    y, start, pairs = ctx.empty(parts[0].dtype, shape), 0, []
    for part in parts:
        if part.size:
            pairs.append((y.narrow(axis, start, part.shape[axis]), part))
        start += part.shape[axis]
    copy_views(ctx, pairs)
    return y


def from_words(ctx: Context, low: Tensor, high: Tensor) -> Tensor:
    if low.size > FEW_WORDS:
        planes = joined(ctx, [word.expand(1, *word.shape) for word in (low, high)], 0)
        return Tensor(clone(ctx, planes.movedim(0, -1)).gm.view(npu.int64), low.shape)
    y = ctx.empty(npu.int64, low.shape)
    copy_views(ctx, list(zip(words_of(y), (low, high), strict=True)))
    return y


def bytes_of(ctx: Context, x: Tensor) -> Tensor:
    """With a last axis for the bytes of each element, lowest first."""
    return Tensor(contiguous(ctx, x).gm.view(npu.uint8), (*x.shape, x.dtype.size))


def copy_views(ctx: Context, pairs: Sequence[tuple[Tensor, Tensor]]) -> None:
    """Copy each `(destination, source)` in one launch. All have one dtype, and a pair has one shape."""
    pairs = [pair for pair in pairs if pair[0].size]
    if not pairs:
        return
    dtype, elements = pairs[0][0].dtype, sum(dst.size for dst, _ in pairs)
    tile = ctx.tile(2 * ctx.slots * dtype.size + 4)
    regions = [region for dst, src in pairs for region in _plan(ctx, dst, src, tile)]
    boxes = [(region, index) for region in regions for index in range(math.prod(region.grid))]
    gathers = any(region.table for region in regions)
    ctx.launch(_copy_kernel, ctx.cores(len(boxes), elements), boxes, dtype, tile, ctx.slots, gathers)


def _copy_kernel(boxes: list[tuple[Region, int]], dtype: DType, tile: int, slots: int, gathers: bool) -> None:
    regions, ends = [], []
    for number in share(len(boxes)):
        region, index = boxes[number]
        regions.append(region)
        ends.append(region.dst[offset_of(index, region.grid, region.dst_steps) :])
        ends.append(region.src[offset_of(index, region.grid, region.src_steps) :])
    _copy_boxes(tuple(regions), dtype, tile, slots, gathers, *ends)


@npu.relocatable
def _copy_boxes(
    regions: tuple[Region, ...], dtype: DType, tile: int, slots: int, gathers: bool, *ends: GlobalTensor
) -> None:
    """A box of each region. The `ends` are the destination and the source of each in turn."""
    incoming = npu.TQue(npu.VECIN if gathers else npu.VECPASS, dtype, tile, slots)
    if gathers:
        outgoing = npu.TQue(npu.VECOUT, dtype, tile, slots)
        order, ordered_for = npu.local(npu.int32, tile), None
    for region, dst, src in zip(regions, ends[::2], ends[1::2], strict=True):
        box = incoming.alloc_tensor()
        _move_box(box, src, region.loaded, store=False)
        incoming.enque(box)
        box = incoming.deque()
        if not gathers:
            _move_box(box, dst, region.stored, store=True)
            incoming.free_tensor(box)
            continue
        result, count = outgoing.alloc_tensor(), region.stored.footprint
        if region.table is None:
            npu.copy(result, box, count)
        else:
            if ordered_for is not region:
                _load_table(order, region.table, count)
                ordered_for = region
            npu.gather(result, box, order, count)
        outgoing.enque(result)
        incoming.free_tensor(box)
        result = outgoing.deque()
        _move_box(result, dst, region.stored, store=True)
        outgoing.free_tensor(result)


def _load_table(order: LocalTensor, table: GlobalTensor, count: int) -> None:
    npu.set_flag(Pipe.V, Pipe.MTE2)
    npu.wait_flag(Pipe.V, Pipe.MTE2)
    npu.data_copy_pad(order, table, count)
    npu.set_flag(Pipe.MTE2, Pipe.V)
    npu.wait_flag(Pipe.MTE2, Pipe.V)


def _move_box(box: LocalTensor, gm: GlobalTensor, layout: Layout, store: bool) -> None:
    """The two innermost levels are one looped copy; any others are loops here."""
    (rows, gm_pitch, _), (times, gm_step, ub_step), *outer = layout.levels
    for at in itertools.product(*(range(count) for count, _, _ in outer)):
        gm_start, ub_start = layout.first, 0
        for position, (_, gm_stride, ub_stride) in zip(at, outer, strict=True):
            gm_start, ub_start = gm_start + position * gm_stride, ub_start + position * ub_stride
        far, near = gm[gm_start:].strided(gm_pitch), box[ub_start:]
        if store:
            npu.data_copy_pad(far, near, layout.run, rows, loop=(times, gm_step, ub_step))
        else:
            npu.data_copy_pad(near, far, layout.run, rows, loop=(times, ub_step, gm_step))


def _lay_out(
    box: list[int], strides: list[int], axes: list[int], in_run: int, gap: int, dtype: DType
) -> Layout:
    """A run takes up to `in_run` of the `axes`, innermost first, and bridges gaps of up to `gap` elements."""
    first, run, local = 0, 1, [0] * len(box)
    rest: list[int] = []
    for rank, axis in enumerate(axes):
        extent, stride = box[axis], strides[axis]
        joins = abs(stride) <= run + gap if gap else stride == run
        if extent > 1 and joins and rank < in_run and not rest:
            first += min(0, stride * (extent - 1))
            run += abs(stride) * (extent - 1)
            local[axis] = stride
        elif extent > 1:
            rest.append(axis)
    footprint, levels = dtype.align(run), []
    for axis in rest:
        levels.append((box[axis], strides[axis], footprint))
        local[axis] = footprint
        footprint *= box[axis]
    return Layout(first, run, levels + [(1, 0, 0)] * (2 - len(levels)), local, footprint)


def _plan(ctx: Context, dst: Tensor, src: Tensor, tile: int) -> list[Region]:
    shape, (dst_strides, src_strides) = collapse(dst.shape, [dst.strides, src.strides])
    dtype, axes = dst.dtype, range(len(shape))
    dst_axes = sorted(axes, key=lambda axis: abs(dst_strides[axis]))
    inner = dst_axes[0]
    long_runs = len(shape) == 1 or shape[inner] * dtype.size >= SHORTEST_DIRECT_RUN
    direct = dst_strides[inner] == src_strides[inner] == 1 and long_runs
    src_axes = dst_axes if direct else sorted(axes, key=lambda axis: abs(src_strides[axis]))
    in_run, gap = (1, 0) if direct else (len(shape), dtype.per_block)

    def layouts(box: list[int]) -> tuple[Layout, Layout]:
        stored = _lay_out(box, dst_strides, dst_axes, in_run, 0, dtype)
        return stored, _lay_out(box, src_strides, src_axes, in_run, gap, dtype)

    def reach(axis: int) -> float:
        """Halving the axis that reaches furthest in both orders keeps the runs long.

        An inner axis of broken blocks is best left whole, since its runs then join into one.
        """
        spans = (math.prod(box[a] for a in order[: order.index(axis) + 1]) for order in (dst_axes, src_axes))
        is_ragged = (
            axis == inner and not direct and box[axis] == shape[axis] and shape[axis] % dtype.per_block
        )
        return min(spans) / (4 if is_ragged else 1) if box[axis] > 1 else 0

    box = list(shape)
    while math.prod(box) > tile or max(layout.footprint for layout in layouts(box)) > tile:
        axis = max(axes, key=reach)
        # Runs of whole blocks need no padding, which a copy pays for row by row.
        box[axis] = round_up(
            ceil_div(box[axis], 2), dtype.per_block if box[axis] > 2 * dtype.per_block else 1
        )
    # Along each axis lie whole boxes, then perhaps a shorter one: (start, extent, count).
    parts = [
        [(0, b, n // b)] + [(n - n % b, n % b, 1)] * (n % b > 0) for n, b in zip(shape, box, strict=True)
    ]
    regions = []
    for choice in itertools.product(*parts):
        starts, extents, grid = (list(column) for column in zip(*choice, strict=True))
        stored, loaded = layouts(extents)
        regions.append(
            Region(
                dst.gm[sum(_times(starts, dst_strides)) :],
                src.gm[sum(_times(starts, src_strides)) :],
                grid,
                _times(extents, dst_strides),
                _times(extents, src_strides),
                stored,
                loaded,
                None if direct else ctx.table(_gather_order(extents, stored, loaded)),
            )
        )
    return regions


def _times(a: list[int], b: list[int]) -> list[int]:
    return [x * y for x, y in zip(a, b, strict=True)]


def _gather_order(box: list[int], stored: Layout, loaded: Layout) -> np.ndarray:
    """For each place of the box as it is stored, its place as it was loaded."""
    order = np.zeros(stored.footprint, np.int32)
    places = np.arange(loaded.footprint, dtype=np.int32)
    source = np.ndarray(box, np.int32, places.data, -4 * loaded.first, [4 * step for step in loaded.strides])
    np.ndarray(box, np.int32, order.data, 0, [4 * step for step in stored.strides])[...] = source
    return order
