"""A formula whose steps read what earlier steps wrote, in one launch of the element-wise kernel."""

from collections.abc import Iterator, Sequence

import npu
from opsnn.context import Context
from opsnn.elementwise.kernel import Stream, Tile, Tiling, elementwise_kernel
from opsnn.elementwise.program import Formula, compile_formula
from opsnn.tensor import Tensor
from opsnn.tiling import round_up, share


def run_in_steps(ctx: Context, formula: Formula, inputs: Sequence[Tensor], y: Tensor) -> None:
    """Fill `y`, which is `[step, row, column]`. A row may depend only on the same row of earlier steps.

    The inputs broadcast to `y`, and may be views of it. In every tensor, a row is a run or one element.
    """
    steps, height, width = y.shape
    tensors = [x.expand(*y.shape) for x in (y, *inputs)]
    ctx.require_arithmetic(*[x.dtype for x in tensors])
    program = compile_formula(formula, [x.dtype for x in inputs], [y.dtype])
    capacity = ctx.tile(sum(x.dtype.size for x in tensors) + 4 * program.temporaries)
    columns = min(width, capacity)
    most = capacity // round_up(columns, npu.BLOCK)
    strides = [x.strides for x in tensors]
    output, *streams = [Stream(x.gm.strided(x.strides[1]), x.strides[1], x.strides[2] == 1) for x in tensors]

    def tiles() -> Iterator[Tile]:
        mine = share(height)
        for step in range(steps):
            for row in mine[::most]:
                for column in range(0, width, columns):
                    start, *starts = [step * a + row * b + column * c for a, b, c in strides]
                    extent = min(columns, width - column), min(most, mine.stop - row)
                    yield Tile(program, [output], streams, start, starts, *extent)
            npu.pipe_barrier()

    buffers = [(x.dtype, capacity) for x in inputs]
    tiling = Tiling(tiles, capacity, 1, [y.dtype], buffers, program.temporaries)
    ctx.launch(elementwise_kernel, ctx.cores(height, height * width), tiling)
