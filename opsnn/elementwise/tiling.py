"""Host tiling for the element-wise kernel.

Static shapes get tiles that come out even over the cores, and read broadcast inputs in place. The general
path for dynamic shapes expands every input first, and deals out tiles of one fixed size.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from npu import BLOCK
from opsnn.context import TILE_STEP, Context
from opsnn.elementwise.kernel import Stream, Tile, Tiling, elementwise_kernel
from opsnn.elementwise.program import Program
from opsnn.rearrange import contiguous
from opsnn.tensor import Tensor, collapse
from opsnn.tiling import ceil_div, offset_of, round_up

DYNAMIC_TILE = 8192
FEW_TILES = 4  # so few are quicker than a launch that expands the inputs
SMALLEST_PLANE = 2048  # with many planes smaller than this, or rows shorter than the next, expand instead
SHORTEST_ROW = 16


class Task(NamedTuple):
    """A program over contiguous outputs of one shape, and inputs that broadcast to it."""

    program: Program
    outputs: Sequence[Tensor]
    inputs: Sequence[Tensor]


def launch(ctx: Context, tasks: Sequence[Task]) -> None:
    """Run tasks that have the same dtypes, and are not empty, in one launch."""
    output_dtypes, input_dtypes = [y.dtype for y in tasks[0].outputs], [x.dtype for x in tasks[0].inputs]
    temporaries = max(task.program.temporaries for task in tasks)
    # An input of one element needs only a block, which leaves larger tiles to the others.
    single = [all(task.inputs[at].size == 1 for task in tasks) for at in range(len(input_dtypes))]
    queued = sum(dtype.size for dtype in output_dtypes)
    queued += sum(dtype.size for dtype, is_single in zip(input_dtypes, single, strict=True) if not is_single)
    capacity = ctx.tile(ctx.slots * queued + 4 * temporaries, sum(single) * ctx.slots * BLOCK)
    elements = sum(task.outputs[0].size for task in tasks)
    if ctx.dynamic:
        capacity = size = capacity if ctx.overrides.tile else min(capacity, DYNAMIC_TILE)
        tiles = [tile for task in tasks for tile in _flat_tiles(ctx, task, size)]
        cores = ctx.cores(len(tiles))
    else:
        cores = ctx.cores(elements, elements)
        rounds = ceil_div(elements, cores * capacity)
        size = round_up(ceil_div(elements, cores * rounds), TILE_STEP)
        tiles = [tile for task in tasks for tile in _static_tiles(ctx, task, size, capacity)]
        cores = min(cores, len(tiles))
    inputs = [
        (dtype, 1 if is_single else capacity) for dtype, is_single in zip(input_dtypes, single, strict=True)
    ]

    def mine() -> Iterator[Tile]:
        return map(tiles.__getitem__, ctx.split(len(tiles)))

    tiling = Tiling(mine, capacity, ctx.slots, output_dtypes, inputs, temporaries)
    ctx.launch(elementwise_kernel, cores, tiling)


def _flat_tiles(ctx: Context, task: Task, size: int) -> Iterator[Tile]:
    shape, total = task.outputs[0].shape, task.outputs[0].size
    outputs = [Stream(y.gm, total, True) for y in task.outputs]
    inputs = [
        Stream(x.gm, 0, False) if x.size == 1 else Stream(contiguous(ctx, x.expand(*shape)).gm, total, True)
        for x in task.inputs
    ]
    for start in range(0, total, size):
        starts = [start if stream.pitch else 0 for stream in inputs]
        yield Tile(task.program, outputs, inputs, start, starts, min(size, total - start), 1)


def _static_tiles(ctx: Context, task: Task, size: int, capacity: int) -> Iterator[Tile]:
    shape, total = task.outputs[0].shape, task.outputs[0].size
    if all(x.size == 1 or (x.size == total and x.is_contiguous) for x in task.inputs):
        return _flat_tiles(ctx, task, size)
    # An input is read in place if its rows are runs, or single elements.
    sources = [
        x if not x.ndim or x.shape[-1] == 1 or x.strides[-1] in (0, 1) else contiguous(ctx, x)
        for x in task.inputs
    ]
    task = task._replace(inputs=sources)
    extents, strides = collapse(shape, [x.expand(*shape).strides for x in (task.outputs[0], *sources)])
    extents, strides = [1, *extents], [[0, *steps] for steps in strides]
    # The longest of the outer dimensions gives a tile its rows.
    order = [*sorted(range(len(extents) - 1), key=extents.__getitem__), -1]
    *planes, height, width = (extents[axis] for axis in order)
    too_fine = math.prod(planes) > FEW_TILES and height * width < SMALLEST_PLANE
    too_narrow = width < SHORTEST_ROW and total > SMALLEST_PLANE
    if too_fine or too_narrow or any(steps[-1] not in (0, 1) for steps in strides):
        return _flat_tiles(ctx, task, size)
    strides = [[steps[axis] for axis in order] for steps in strides]
    return _plane_tiles(task, planes, height, width, strides, size, capacity)


def _plane_tiles(
    task: Task, planes: list[int], height: int, width: int, strides: list[list[int]], size: int, capacity: int
) -> Iterator[Tile]:
    """Tiles of several rows, or of a piece of one, from each plane of the last two dimensions.

    The first `strides` are those of the outputs.
    """
    outputs = [Stream(y.gm.strided(strides[0][-2]), strides[0][-2], True) for y in task.outputs]
    inputs = [
        Stream(x.gm.strided(s[-2]), s[-2], s[-1] == 1) for x, s in zip(task.inputs, strides[1:], strict=True)
    ]
    columns = min(width, size)
    # A row is padded to a block of the narrowest type that the program may pass through.
    narrowest = min(2, *(tensor.dtype.size for tensor in (*task.outputs, *task.inputs)))
    rows = min(ceil_div(size, columns), capacity // round_up(columns, 32 // narrowest))
    for plane in range(math.prod(planes)):
        origins = [offset_of(plane, planes, steps[:-2]) for steps in strides]
        for row in range(0, height, rows):
            for column in range(0, width, columns):
                start, *starts = [
                    at + row * s[-2] + column * s[-1] for at, s in zip(origins, strides, strict=True)
                ]
                extent = min(columns, width - column), min(rows, height - row)
                yield Tile(task.program, outputs, inputs, start, starts, *extent)
