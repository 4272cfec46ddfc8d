"""The gradient of a convolution's filters: for each tap, a product that sums over the batch and the pixels.

Both images have their channels last, so the pixels along any one axis are a run of k. Windows that put the
tap on padding are left out. Cores share the runs, and a last launch adds their float32 sums.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import npu
from opsnn.context import Context
from opsnn.cube.blocks import Block, Work, block_shape, run_blocks
from opsnn.cube.epilogue import NOTHING
from opsnn.cube.factors import Staged
from opsnn.cube.pipeline import Pipeline
from opsnn.cube.sizing import Buffers, require_cube
from opsnn.rearrange import contiguous
from opsnn.rowwise import reduce_rows, total
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div
from opsnn.windows import Sweep

_FEWEST_PIXELS = 1024
_SHORTEST_RUN = 12
_FEWEST_CHANNELS = 16  # in each of several groups
_PIXELS_FOR_A_CORE = 2048
_ROUNDS = 4  # of blocks for each core, so that they come out about even


class Runs(NamedTuple):
    """One tap's pixels, as offsets in the gradient and in the image."""

    starts: list[tuple[int, int]]
    length: int
    pitches: tuple[int, int]


def _steps_inside(sweep: Sweep, tap: int) -> range:
    first = tap * sweep.dilation - sweep.before
    stop = ceil_div(sweep.extent - first, sweep.stride)
    return range(max(ceil_div(-first, sweep.stride), 0), min(stop, sweep.steps))


def suits_runs(x: Tensor, grad: Tensor, sweeps: Sequence[Sweep], groups: int) -> bool:
    if grad.size < _FEWEST_PIXELS * grad.shape[1] or max(grad.shape[0], *grad.shape[2:]) < _SHORTEST_RUN:
        return False
    is_wide = groups == 1 or min(x.shape[1], grad.shape[1]) >= _FEWEST_CHANNELS * groups
    return is_wide and all(_steps_inside(sweep, tap) for sweep in sweeps for tap in range(sweep.taps))


def _runs(grad: Tensor, x: Tensor, sweeps: Sequence[Sweep], taps: Sequence[int]) -> Runs:
    axes, pitches = [], []
    for sweep, tap, ours, theirs in zip(sweeps, taps, grad.strides, x.strides, strict=False):
        first = tap * sweep.dilation - sweep.before
        axes.append([(at * ours, (first + at * sweep.stride) * theirs) for at in _steps_inside(sweep, tap)])
        pitches.append((ours, sweep.stride * theirs))
    longest = max(reversed(range(len(axes))), key=lambda axis: len(axes[axis]))
    length, starts = len(axes[longest]), [axes.pop(longest)[0]]
    for axis in axes:
        starts = [(a + b, c + d) for a, c in starts for b, d in axis]
    return Runs(starts, length, pitches[longest])


def _tiles(
    starts: Sequence[tuple[int, int]], length: int, depth: int
) -> Iterator[list[tuple[tuple[int, int], range]]]:
    """Whole runs, or pieces of one, that a slot of L1 takes together."""
    pieces = [(start, range(length)[at : at + depth]) for start in starts for at in range(0, length, depth)]
    each = max(depth // length, 1)
    return (pieces[at : at + each] for at in range(0, len(pieces), each))


def filter_gradient(ctx: Context, x: Tensor, grad: Tensor, sweeps: Sequence[Sweep], groups: int) -> Tensor:
    """Tensors have PyTorch's order of axes."""
    require_cube(ctx, x.dtype)
    factors = grad, x = [contiguous(ctx, each.movedim(1, -1)) for each in (grad, x)]
    filters, n, kernel = grad.shape[-1], x.shape[-1] // groups, [sweep.taps for sweep in sweeps]
    every, m, pixels = [Sweep(x.shape[0], x.shape[0]), *sweeps], filters // groups, grad.size // filters
    taps = [_runs(grad, x, every, (0, *tap)) for tap in itertools.product(*map(range, kernel))]
    most = min(
        ceil_div(_ROUNDS * ctx.chip.cube_cores, len(taps) * groups), ceil_div(pixels, _PIXELS_FOR_A_CORE)
    )
    parts = min(most, *[len(runs.starts) for runs in taps])
    rows, columns, cores = block_shape(ctx, parts * len(taps) * groups, m, pixels // parts, n)
    buffers = Buffers.fitting(ctx, x.dtype, rows, pixels // parts, columns)
    blocks = [
        Block(plane, group * m + row, min(rows, m - row), column, min(columns, n - column))
        for plane in range(parts * len(taps))
        for group in range(groups)
        for row in range(0, m, rows)
        for column in range(0, n, columns)
    ]
    c0, depth = x.dtype.per_block, buffers.depth

    def add_products(pipeline: Pipeline, block: Block) -> None:
        part, tap = divmod(block.plane, len(taps))
        starts, length, pitches = taps[tap]
        sides = (block.row, block.rows), (block.row // m * n + block.column, block.columns)
        for pieces in _tiles(starts[part::parts], length, depth):
            staged = []
            for side, queue in enumerate((pipeline.lefts, pipeline.rights)):
                tile, k = queue.alloc_tensor().strided(depth * c0), 0
                (channel, channels), pitch = sides[side], pitches[side]
                source = factors[side].gm[channel:].strided(pitch)
                for start, piece in pieces:
                    first = start[side] + piece.start * pitch
                    npu.data_copy_nd2nz(tile[k * c0 :], source[first:], len(piece), channels)
                    k += len(piece)
                staged.append(Staged(tile, False))
            pipeline.add(staged[0], staged[1], k)

    sums = ctx.empty(
        npu.float32 if parts > 1 else x.dtype, (parts * math.prod(kernel), filters, n), "a workspace"
    )
    run_blocks(ctx, Work(lambda: blocks, buffers, cores, add_products), sums, NOTHING)
    if parts > 1:
        sums = reduce_rows(ctx, total, [sums.reshape(parts, sums.size // parts)], [0], x.dtype)
    return sums.reshape(*kernel, filters, n).movedim(-2, 0).movedim(-1, 1)
