"""Host tiling for the element-wise kernel.

Static shapes get tiles that come out even over the cores, and read broadcast inputs in place. The general
path for dynamic shapes expands every input first, and deals out tiles of one fixed size.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from npu import BLOCK, GlobalTensor, float32
from opsnn.context import TILE_STEP, Context
from opsnn.elementwise.kernel import Flat, Shared, Stream, Tile, Tiling, elementwise_kernel, flat_kernel
from opsnn.elementwise.program import Parts, Program, once
from opsnn.rearrange import clone, contiguous
from opsnn.tensor import Tensor, collapse
from opsnn.tiling import ceil_div, offset_of, round_up

DYNAMIC_TILE = 8192
FEW_TILES = 4  # so few are quicker than a launch that expands the inputs
SMALLEST_PLANE = 2048  # with many planes smaller than this, or rows shorter than the next, expand instead
SHORTEST_ROW = 16
FEW_ROUNDS = 2  # with no more tiles for a core, it saves nothing to keep what they share
FEWEST_SHARING = 4  # rows
WIDEST_SHARED = 2048


class Task(NamedTuple):
    """A program over contiguous outputs of one shape, and inputs that broadcast to it."""

    program: Program
    outputs: Sequence[Tensor]
    inputs: Sequence[Tensor]


def launch(ctx: Context, tasks: Sequence[Task]) -> None:
    """Run tasks that have the same dtypes, and are not empty, in one launch."""
    if len(tasks) == 1 and (ctx.dynamic or _is_flat(tasks[0])):
        _launch_flat(ctx, tasks[0])
        return
    temporaries = max(task.program.temporaries for task in tasks)
    single = [all(task.inputs[at].size == 1 for task in tasks) for at in range(len(tasks[0].inputs))]
    capacity = _capacity(ctx, tasks[0], single, temporaries)
    elements = sum(task.outputs[0].size for task in tasks)
    if ctx.dynamic:
        tiles = [tile for task in tasks for tile in _flat_tiles(ctx, task, capacity)]
        cores = ctx.cores(len(tiles))
    else:
        cores = ctx.cores(elements, elements)
        if elements > FEW_ROUNDS * cores * capacity and len(tasks) == 1 and _launch_sharing(ctx, tasks[0]):
            return
        size = _even_size(elements, cores, capacity)
        tiles = [tile for task in tasks for tile in _static_tiles(ctx, task, size, capacity)]
        cores = min(cores, len(tiles))
    inputs = [
        (x.dtype, 1 if is_single else capacity) for x, is_single in zip(tasks[0].inputs, single, strict=True)
    ]
    dtypes = [y.dtype for y in tasks[0].outputs]
    tiling = Tiling(partial(_dealt, ctx, tiles), capacity, ctx.slots, dtypes, inputs, temporaries)
    ctx.launch(elementwise_kernel, cores, tiling)


def _capacity(ctx: Context, task: Task, single: Sequence[bool], temporaries: int) -> int:
    """An input that is a `single` element needs only a block, which leaves larger tiles to the others."""
    queued = reserved = 0
    for y in task.outputs:
        queued += y.dtype.size
    for x, is_single in zip(task.inputs, single, strict=True):
        if is_single:
            reserved += BLOCK
        else:
            queued += x.dtype.size
    capacity = ctx.tile(ctx.slots * queued + 4 * temporaries, ctx.slots * reserved)
    return min(capacity, DYNAMIC_TILE) if ctx.dynamic and not ctx.overrides.tile else capacity


def _launch_flat(ctx: Context, task: Task) -> None:
    program, total, single = task.program, task.outputs[0].size, [x.size == 1 for x in task.inputs]
    capacity = size = _capacity(ctx, task, single, program.temporaries)
    if ctx.dynamic:
        cores = ctx.cores(ceil_div(total, size))
    else:
        cores = ctx.cores(total, total)
        if total > FEW_ROUNDS * cores * capacity and _launch_sharing(ctx, task):
            return
        size = _even_size(total, cores, capacity)
        cores = min(cores, ceil_div(total, size))
    flat = Flat(program, (False,) * len(task.outputs) + tuple(single), len(task.outputs), capacity, ctx.slots)
    tensors = [y.gm for y in task.outputs] + _flat_inputs(ctx, task)
    ctx.launch(flat_kernel, cores, flat, total, size, ctx.split, tensors)


def _dealt(ctx: Context, tiles: list[Tile]) -> Iterator[Tile]:
    return map(tiles.__getitem__, ctx.split(len(tiles)))


def _even_size(elements: int, cores: int, capacity: int) -> int:
    rounds = ceil_div(elements, cores * capacity)
    return round_up(ceil_div(elements, cores * rounds), TILE_STEP)


def _flat_inputs(ctx: Context, task: Task) -> list[GlobalTensor]:
    y = task.outputs[0]
    return [
        x.gm if x.size == 1 or (x.size == y.size and x.is_contiguous) else clone(ctx, x.expand(*y.shape)).gm
        for x in task.inputs
    ]


def _flat_tiles(ctx: Context, task: Task, size: int) -> Iterator[Tile]:
    total, pairs = task.outputs[0].size, zip(task.inputs, _flat_inputs(ctx, task), strict=True)
    outputs = [Stream(y.gm, total, True) for y in task.outputs]
    inputs = [Stream(gm, 0, False) if x.size == 1 else Stream(gm, total, True) for x, gm in pairs]
    for start in range(0, total, size):
        starts = [start if stream.pitch else 0 for stream in inputs]
        yield Tile(task.program, outputs, inputs, start, starts, min(size, total - start), 1)


def _is_flat(task: Task) -> bool:
    total = task.outputs[0].size
    return not [x for x in task.inputs if x.size > 1 and (x.size < total or not x.is_contiguous)]


def _static_tiles(ctx: Context, task: Task, size: int, capacity: int) -> Iterator[Tile]:
    if _is_flat(task):
        return _flat_tiles(ctx, task, size)
    if not all(map(_has_plain_rows, task.inputs)):
        task = task._replace(inputs=[x if _has_plain_rows(x) else contiguous(ctx, x) for x in task.inputs])
    if planes := Planes.of(task):
        return planes.tiles(task, min(planes.width, size), size, capacity)
    return _flat_tiles(ctx, task, size)


def _has_plain_rows(x: Tensor) -> bool:
    """An input is read in place if its rows are runs, or single elements."""
    return not x.ndim or x.shape[-1] == 1 or x.strides[-1] in (0, 1)


class Planes(NamedTuple):
    """A task's tensors as planes of rows. The longest of the outer dimensions gives a plane its rows."""

    outer: list[int]
    height: int
    width: int
    strides: list[list[int]]  # of the outputs, then of each input

    @classmethod
    def of(cls, task: Task) -> "Planes | None":
        """None if their tiles would be too small."""
        shape, total = task.outputs[0].shape, task.outputs[0].size
        extents, strides = collapse(
            shape, [x.expand(*shape).strides for x in (task.outputs[0], *task.inputs)]
        )
        extents, strides = [1, *extents], [[0, *steps] for steps in strides]
        order = [*sorted(range(len(extents) - 1), key=extents.__getitem__), -1]
        *outer, height, width = (extents[axis] for axis in order)
        too_fine = math.prod(outer) > FEW_TILES and height * width < SMALLEST_PLANE
        too_narrow = width < SHORTEST_ROW and total > SMALLEST_PLANE
        if too_fine or too_narrow or any(steps[-1] not in (0, 1) for steps in strides):
            return None
        return cls(outer, height, width, [[steps[axis] for axis in order] for steps in strides])

    def tiles(self, task: Task, columns: int, size: int, capacity: int) -> Iterator[Tile]:
        """Tiles of several rows, or of a piece of one. Those of the same columns follow one another."""
        outer, height, width, strides = self
        outputs = [Stream(y.gm.strided(strides[0][-2]), strides[0][-2], True) for y in task.outputs]
        inputs = [
            Stream(x.gm.strided(s[-2]), s[-2], s[-1] == 1)
            for x, s in zip(task.inputs, strides[1:], strict=True)
        ]
        # A row is padded to a block of the narrowest type that the program may pass through.
        narrowest = min(2, *(tensor.dtype.size for tensor in (*task.outputs, *task.inputs)))
        rows = min(ceil_div(size, columns), capacity // round_up(columns, 32 // narrowest))
        for plane in range(math.prod(outer)):
            origins = [offset_of(plane, outer, steps[:-2]) for steps in strides]
            for column in range(0, width, columns):
                for row in range(0, height, rows):
                    start, *starts = [
                        at + row * s[-2] + column * s[-1] for at, s in zip(origins, strides, strict=True)
                    ]
                    extent = min(columns, width - column), min(rows, height - row)
                    yield Tile(task.program, outputs, inputs, start, starts, *extent)


def _launch_sharing(ctx: Context, task: Task) -> bool:
    """Launch the task if its tiles share some inputs, which a core then reads and prepares only once."""
    planes = None
    if _is_flat(task):
        shared, in_row = tuple(x.size == 1 for x in task.inputs), [x.size > 1 for x in task.inputs]
    elif (planes := Planes.of(task)) and planes.height >= FEWEST_SHARING:
        shared, in_row = (
            tuple(not s[-2] for s in planes.strides[1:]),
            [s[-1] == 1 for s in planes.strides[1:]],
        )
    else:
        return False
    parts = any(shared) and once((task.program, shared), task.program.apart, shared)
    if not parts:
        return False
    own = [not flag for flag in shared]
    width = 0
    if planes and any(compress(in_row, shared)):
        widest = min(WIDEST_SHARED, ctx.tile(16 * (sum(shared) + parts.kept)))
        width = min(planes.width, round_up(ceil_div(planes.width, ceil_div(planes.width, widest)), TILE_STEP))
    buffers = [(x.dtype, width if varies else 1) for x, varies in zip(task.inputs, in_row, strict=True)]
    sharing = Shared(list(compress(buffers, shared)), parts.kept, width)
    reserved = sum(dtype.size * count + BLOCK for dtype, count in sharing.inputs)
    reserved += (parts.kept + 1) * BLOCK + 4 * parts.kept * width
    temporaries = max(parts.first.temporaries, parts.rest.temporaries)
    queued = sum(x.dtype.size for x in (*task.outputs, *compress(task.inputs, own)))
    capacity, total = ctx.tile(ctx.slots * queued + 4 * temporaries, reserved), task.outputs[0].size
    if capacity < round_up(width, TILE_STEP):
        return False
    cores = ctx.cores(total, total)
    size = _even_size(total, cores, capacity)
    if planes:
        whole = planes.tiles(task, width or min(planes.width, size), size, capacity)
    else:
        whole = _flat_tiles(ctx, task, size)
    tiles = list(_sharing_tiles(whole, parts, shared, width > 0))
    inputs = [(x.dtype, capacity) for x in compress(task.inputs, own)]
    dtypes = [y.dtype for y in task.outputs]
    tiling = Tiling(partial(_dealt, ctx, tiles), capacity, ctx.slots, dtypes, inputs, temporaries, sharing)
    ctx.launch(elementwise_kernel, min(cores, len(tiles)), tiling)
    return True


def _sharing_tiles(
    tiles: Iterator[Tile], parts: Parts, shared: tuple[bool, ...], in_row: bool
) -> Iterator[Tile]:
    own, first = [not flag for flag in shared], None
    for _, outputs, inputs, start, starts, width, rows, _ in tiles:
        wanted, lanes = list(compress(starts, shared)), width if in_row else float32.per_block
        if not first:
            streams = list(compress(inputs, own))
        if not first or (first.input_starts, first.width) != (wanted, lanes):
            first = Tile(parts.first, (), list(compress(inputs, shared)), 0, wanted, lanes, 1)
        yield Tile(parts.rest, outputs, streams, start, list(compress(starts, own)), width, rows, first)
