"""Products in which each run of rows has a right factor of its own."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

from npu import DType
from opsnn.context import Context
from opsnn.cube.blocks import Block, Work, block_shape, run_blocks
from opsnn.cube.epilogue import Epilogue
from opsnn.cube.factors import as_matrix
from opsnn.cube.pipeline import Pipeline
from opsnn.cube.sizing import Buffers, require_cube
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div


def multiply_groups(
    ctx: Context, a: Tensor, b: Tensor, starts: Callable[[], Sequence[int]], dtype: DType, epilogue: Epilogue
) -> Tensor:
    """`epilogue(a[rows of g] @ b[g])` for `[m, k]` and `[groups, k, n]`, none of which is 0.

    Each core calls `starts` for the row at which each group starts, so the host need not know them. The
    epilogue's tensors broadcast to `[groups, m, n]`.
    """
    require_cube(ctx, a.dtype)
    (m, k), (groups, _, n) = a.shape, b.shape
    (a, left), (b, right) = as_matrix(ctx, a), as_matrix(ctx, b.movedim(-1, -2))
    rows, columns, cores = block_shape(ctx, min(groups, m), ceil_div(m, groups), k, n)
    buffers = Buffers.fitting(ctx, a.dtype, rows, k, columns)

    @cache
    def blocks(starts: tuple[int, ...]) -> list[Block]:
        return [
            Block(group, row, min(rows, stop - row), column, min(columns, n - column))
            for group, (start, stop) in enumerate(pairwise([*starts, m]))
            for row in range(start, stop, rows)
            for column in range(0, n, columns)
        ]

    def add_products(pipeline: Pipeline, block: Block) -> None:
        b_origin = block.plane * b.strides[0] + right.line(block.column)
        pipeline.add_matrices(left, left.line(block.row), right, b_origin, range(k))

    y, work = ctx.empty(dtype, (m, n)), Work(lambda: blocks(tuple(starts())), buffers, cores, add_products)
    run_blocks(ctx, work, y.expand(groups, m, n), epilogue)
    return y
