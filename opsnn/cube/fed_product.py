"""Products of a few rows and a large right factor that a formula must make first, such as from int8.

Each cube core takes strips of columns. Its vector cores make a strip piece by piece, and hand the pieces over
through two slots of a workspace. So both kinds of core work at once, and the factor never leaves L2.
"""

from collections.abc import Iterator, Sequence

import npu
from npu import BLOCK, Pipe, float32
from opsnn.context import Context
from opsnn.cube.blocks import EMPTIED, FILLED, HANDOVER_SLOTS, Block, Work, block_shape, run_blocks
from opsnn.cube.epilogue import Epilogue
from opsnn.cube.factors import Matrix, as_matrix
from opsnn.cube.pipeline import Pipeline
from opsnn.cube.sizing import Buffers, require_cube, vector_cores_per_cube
from opsnn.elementwise import Formula, compile_formula
from opsnn.elementwise.kernel import Shared, Stream, Tile, Tiling, elementwise_kernel
from opsnn.elementwise.program import once
from opsnn.rearrange import contiguous
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div, round_up

_FEWEST_ELEMENTS = 1 << 20  # of the factor; fewer do not repay the waits between cores
_TILES_IN_A_PIECE = 4  # for each vector core


def multiply_fed(
    ctx: Context, a: Tensor, formula: Formula, b: Tensor, lines: Sequence[Tensor | None], bias: Tensor | None
) -> Tensor | None:
    """`a @ formula(b, *lines) + bias`, where each line has a number for each column, or one for all.

    None if the shapes do not suit this kernel.
    """
    (k, n), cores = b.shape, ctx.cores(min(ctx.chip.cube_cores, ctx.chip.vector_cores), cube=True)
    is_large = b.size >= _FEWEST_ELEMENTS and n >= BLOCK * cores and b.strides[0] >= n and b.strides[1] == 1
    if ctx.dynamic or not (is_large and a.size and a.is_contiguous and a.shape[-1:] == (k,)):
        return None
    require_cube(ctx, a.dtype)
    ctx.require_arithmetic(a.dtype, b.dtype)
    m, given = a.size // k, [x for x in lines if x]
    # With a plane for each core, no block is cut down just to occupy the cores.
    rows, widest, _ = block_shape(ctx, cores, m, k, n)
    columns = min(widest, round_up(ceil_div(n, round_up(ceil_div(n, widest), cores)), BLOCK))
    program = compile_formula(
        formula, [x.dtype if x else None for x in (b, *lines)], [a.dtype], None, float32
    )
    shared, width = (False, *[True] * len(given)), round_up(columns, BLOCK)
    if rows < m or not (parts := once((program, shared), program.apart, shared)):
        return None
    temporaries = max(parts.first.temporaries, parts.rest.temporaries)
    reserved = 4 * width * (len(given) + parts.kept + 1)
    height = ctx.tile(ctx.slots * (a.dtype.size + b.dtype.size) + 4 * temporaries, reserved) // width
    if not height:
        return None
    blocks = [Block(0, 0, m, column, min(columns, n - column)) for column in range(0, n, columns)]
    cores, helpers = min(cores, len(blocks)), vector_cores_per_cube(ctx)
    depth = _TILES_IN_A_PIECE * helpers * height
    handover = ctx.empty(a.dtype, (cores, HANDOVER_SLOTS, depth, width), "a workspace")
    (_, left), right = as_matrix(ctx, a.reshape(m, k)), Matrix(handover.gm, width, False)
    line_streams = [Stream(contiguous(ctx, x.expand(1, n)).gm, 0, True) for x in given]
    outputs, inputs = (
        [Stream(handover.gm.strided(width), width, True)],
        [Stream(b.gm.strided(b.strides[0]), b.strides[0], True)],
    )

    def pieces(block: Block) -> Iterator[tuple[int, range, int]]:
        """For each: its turn on its core, its part of k, and where its slot starts."""
        earlier, core = divmod(block.column // columns, cores)
        for turn, start in enumerate(range(0, k, depth), earlier * ceil_div(k, depth)):
            yield (
                turn,
                range(start, min(start + depth, k)),
                (core * HANDOVER_SLOTS + turn % HANDOVER_SLOTS) * depth * width,
            )

    def tiles() -> Iterator[Tile]:
        core, helper = divmod(npu.get_block_idx(), helpers)
        for block in blocks[core::cores]:
            first = Tile(parts.first, (), line_streams, 0, [block.column] * len(given), block.columns, 1)
            for turn, part, slot in pieces(block):
                if turn >= HANDOVER_SLOTS:
                    npu.cross_core_wait_flag(EMPTIED)
                each = ceil_div(len(part), helpers * _TILES_IN_A_PIECE)
                for row in range(helper * each, len(part), helpers * each):
                    start, count = part[row] * b.strides[0] + block.column, min(each, len(part) - row)
                    yield Tile(
                        parts.rest, outputs, inputs, slot + row * width, [start], block.columns, count, first
                    )
                npu.cross_core_set_flag(FILLED, Pipe.MTE3)

    def add_products(pipeline: Pipeline, block: Block) -> None:
        turns = len(blocks[npu.get_block_idx() :: cores]) * ceil_div(k, depth)
        for turn, part, slot in pieces(block):
            npu.cross_core_wait_flag(FILLED)
            pipeline.add_matrices(left, left.depth(part.start), right, slot, range(len(part)))
            if turn + HANDOVER_SLOTS < turns:
                npu.cross_core_set_flag(EMPTIED, Pipe.MTE2)

    sharing = Shared([(x.dtype, width) for x in given], parts.kept, width)
    tiling = Tiling(
        tiles, height * width, ctx.slots, [a.dtype], [(b.dtype, height * width)], temporaries, sharing
    )
    y, buffers = ctx.empty(a.dtype, (m, n)), Buffers.fitting(ctx, a.dtype, m, depth, columns)
    work = Work(lambda: blocks, buffers, cores, add_products, lambda: elementwise_kernel(tiling))
    run_blocks(ctx, work, y, Epilogue(bias))
    return y.reshape(*a.shape[:-1], n)
