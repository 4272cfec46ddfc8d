"""Launching the blocks of a result on the cube cores, with an epilogue.

Blocks are dealt out in turn, so that cores which run together read neighbouring data. Where the epilogue
needs the vector unit, a cube core hands each block to its vector cores through two slots of a workspace.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import npu
from npu import FRACTAL, Pipe
from opsnn.context import Context
from opsnn.cube.epilogue import NOTHING, Epilogue
from opsnn.cube.pipeline import Pipeline
from opsnn.cube.sizing import Buffers, accumulator_of, vector_cores_per_cube
from opsnn.elementwise import compile_formula
from opsnn.elementwise.kernel import Stream, Tile, Tiling, elementwise_kernel
from opsnn.queues import fetch
from opsnn.rearrange import contiguous
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div, in_turn, offset_of, round_up

FILLED, EMPTIED = 0, 1  # cross-core flags
HANDOVER_SLOTS = 2
_GENERAL_BLOCK = 128
_CYCLES_FOR_A_CORE = 1024  # less work than this is not worth starting another core
_CYCLES_PER_LINE = 0.3  # to fetch a fractal's depth of one row of A or column of B, with all cores fetching


class Block(NamedTuple):
    """Rows and columns of one matrix of the result."""

    plane: int
    row: int
    rows: int
    column: int
    columns: int


class Work(NamedTuple):
    blocks: Callable[[], Sequence[Block]]  # called in the kernel, where it may read from the device
    buffers: Buffers
    cores: int
    add_products: Callable[[Pipeline, Block], None]
    feeder: Callable[[], None] | None = None  # a vector kernel that makes a factor; no epilogue may need one


def block_shape(ctx: Context, planes: int, m: int, k: int, n: int) -> tuple[int, int, int]:
    """The rows and columns of a block, and the number of cores.

    Large blocks fetch least, but they must also come out even over the cores. Dynamic shapes get one size.
    """
    chip = ctx.chip
    area = max(min(chip.l0c // 4, ctx.overrides.tile or chip.l0c), FRACTAL**2)
    longest = min(chip.l0a, chip.l0b) // 128  # a line, in two halves of 64 bytes
    widest = max(min(longest, chip.bt // 4, area // FRACTAL) // FRACTAL, 1) * FRACTAL

    def tallest(columns: int) -> int:
        return max(min(area // columns, longest) // FRACTAL, 1) * FRACTAL

    if ctx.dynamic:
        columns = min(_GENERAL_BLOCK, widest)
        rows = min(_GENERAL_BLOCK, tallest(columns))
        return rows, columns, ctx.cores(planes * ceil_div(m, rows) * ceil_div(n, columns), cube=True)

    def cycles(rows: int, columns: int) -> float:
        return max(rows * columns / FRACTAL**2, (rows + columns) * _CYCLES_PER_LINE) * (k / FRACTAL + 4)

    worthwhile = int(planes * (cycles(m, n) + 200) / _CYCLES_FOR_A_CORE) + 1
    cores = ctx.cores(ctx.overrides.cores or worthwhile, cube=True)
    choices = []
    for most in {min(max(widest >> halvings, FRACTAL), n) for halvings in range(3 if cores > 1 else 1)}:
        columns = round_up(ceil_div(n, ceil_div(n, most)), FRACTAL)
        strips, least_cuts = planes * ceil_div(n, columns), ceil_div(m, tallest(columns))
        rounds = ceil_div(strips * least_cuts, cores)
        rows = round_up(ceil_div(m, max(least_cuts, rounds * cores // strips)), FRACTAL)
        choices.append(
            (rounds * cycles(rows, columns), rows, columns, min(cores, strips * ceil_div(m, rows)))
        )
    return min(choices)[1:]


def run_blocks(ctx: Context, work: Work, y: Tensor, epilogue: Epilogue) -> None:
    """Fill `y`, whose matrices are contiguous. The epilogue's tensors broadcast to its shape."""
    sums, bias = accumulator_of(work.buffers.dtype), epilogue.bias
    if bias and bias.dtype is npu.bfloat16:  # which the bias table does not take
        bias = NOTHING.apply(ctx, bias, sums)
    table = bias and contiguous(ctx, bias).expand(*y.shape)
    if epilogue.suits_fixpipe(sums, y.dtype):
        scale = epilogue.scale and contiguous(ctx, epilogue.scale).expand(*y.shape)
        kernel = partial(_cube_kernel, work, table, y, epilogue.relu, scale)
        if work.feeder:
            ctx.device.launch_mixed(kernel, work.feeder, work.cores)
        else:
            ctx.device.launch_cube(kernel, work.cores)
        return
    cores = min(work.cores, ctx.chip.vector_cores)
    handover = ctx.empty(sums, (cores, HANDOVER_SLOTS, work.buffers.m, work.buffers.n), "a workspace")
    tiling = _vector_tiling(ctx, work, y, epilogue._replace(bias=None), handover)
    ctx.device.launch_mixed(
        lambda: _handing_kernel(work, table, handover), lambda: elementwise_kernel(tiling), cores
    )


def _origin(block: Block, matrices: Tensor) -> int:
    *batch, down, across = matrices.strides
    return offset_of(block.plane, matrices.shape[:-2], batch) + block.row * down + block.column * across


def _summed_blocks(work: Work, pipeline: Pipeline, bias: Tensor | None) -> Iterator[Block]:
    """Each of this core's blocks, once its sums are in L0C."""
    if bias:
        staged = npu.TQue(npu.C1, bias.dtype, work.buffers.n)
        tables = npu.TQue(npu.C2, accumulator_of(bias.dtype), work.buffers.n, slots=1)
    blocks = work.blocks()
    for number in in_turn(len(blocks)):
        block, table = blocks[number], None
        if bias:
            part = fetch(staged, bias.gm[_origin(block, bias) :], block.columns)
            table = tables.alloc_tensor()
            npu.load_bias(table, part, block.columns)
            staged.free_tensor(part)
            tables.enque(table)
            table = tables.deque()
        pipeline.begin(block.rows, block.columns, table)
        work.add_products(pipeline, block)
        if table:
            tables.free_tensor(table)
        yield block
    pipeline.close()


def _cube_kernel(work: Work, bias: Tensor | None, y: Tensor, relu: bool, scale: Tensor | None) -> None:
    pipeline, rows = Pipeline(work.buffers), y.gm.strided(y.shape[-1])
    if scale:
        scales = npu.TQue(npu.SCALE1, scale.dtype, work.buffers.n)
    for block in _summed_blocks(work, pipeline, bias):
        dst = rows[_origin(block, y) :]
        if scale:
            part = fetch(scales, scale.gm[_origin(block, scale) :], block.columns)
            pipeline.store(dst, relu, part)
            scales.free_tensor(part)
        else:
            pipeline.store(dst, relu)


def _handing_kernel(work: Work, bias: Tensor | None, handover: Tensor) -> None:
    pipeline, (per_core, per_slot, pitch, _) = Pipeline(work.buffers), handover.strides
    slots = handover.gm[npu.get_block_idx() * per_core :].strided(pitch)
    for turn, _block in enumerate(_summed_blocks(work, pipeline, bias)):
        if turn >= HANDOVER_SLOTS:
            npu.cross_core_wait_flag(EMPTIED)
        pipeline.store(slots[turn % HANDOVER_SLOTS * per_slot :])
        npu.cross_core_set_flag(FILLED, Pipe.FIX)


def _vector_tiling(ctx: Context, work: Work, y: Tensor, epilogue: Epilogue, handover: Tensor) -> Tiling:
    """The element-wise kernel's tiles: some rows of a block each, shared between its group's vector cores."""
    job, cores = epilogue.job(handover, y.dtype), handover.shape[0]
    program = compile_formula(job.formula, [x.dtype if x else None for x in job.inputs], [y.dtype], job.attrs)
    operands = [_with_plain_rows(ctx, x.expand(*y.shape)) for x in job.inputs[1:] if x]
    sources = [handover, *operands]
    ctx.require_arithmetic(y.dtype, *[x.dtype for x in sources])
    width, helpers = round_up(work.buffers.n, npu.BLOCK), vector_cores_per_cube(ctx)
    queued = [ctx.slots * sum(x.dtype.size * _room(x, rows, width) for x in (y, *sources)) for rows in (0, 1)]
    capacity = ctx.tile((queued[1] - queued[0]) / width + 4 * program.temporaries, reserved=queued[0])
    height = min(max(capacity // width, 1), ceil_div(work.buffers.m, helpers))
    (per_core, per_slot, pitch, _), n = handover.strides, y.shape[-1]
    outputs = [Stream(y.gm.strided(n), n, True)]
    inputs = [Stream(x.gm.strided(x.strides[-2]), x.strides[-2], x.strides[-1] == 1) for x in sources]

    def as_they_arrive() -> Iterator[Tile]:
        core, helper = divmod(npu.get_block_idx(), helpers)
        mine = work.blocks()[core::cores]
        for turn, block in enumerate(mine):
            npu.cross_core_wait_flag(FILLED)
            slot = core * per_core + turn % HANDOVER_SLOTS * per_slot
            for row in range(helper * height, block.rows, helpers * height):
                piece = block._replace(row=block.row + row, rows=min(height, block.rows - row))
                starts = [slot + row * pitch, *[_origin(piece, x) for x in operands]]
                yield Tile(program, outputs, inputs, _origin(piece, y), starts, piece.columns, piece.rows)
            if turn + HANDOVER_SLOTS < len(mine):
                npu.cross_core_set_flag(EMPTIED, Pipe.MTE2)

    buffers = [(x.dtype, _room(x, height, width)) for x in sources]
    return Tiling(as_they_arrive, height * width, ctx.slots, [y.dtype], buffers, program.temporaries)


def _room(x: Tensor, rows: int, width: int) -> int:
    """Elements in a tile of x. What is broadcast takes one row in all, or one block for each row."""
    return (rows if x.strides[-2] else 1) * (width if x.strides[-1] else x.dtype.per_block)


def _with_plain_rows(ctx: Context, x: Tensor) -> Tensor:
    """Matrices whose rows are runs, or one element each."""
    return x if x.strides[-1] in (0, 1) else Tensor(contiguous(ctx, x).gm, x.shape)
