"""Matrices as FRACTAL_NZ: `[..., column blocks, row blocks, 16, C0]`. C0 columns fill a block."""

from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.cube import Epilogue
from opsnn.ops.matmul import product
from opsnn.ops.padding import pad
from opsnn.rearrange import contiguous
from opsnn.registry import operator
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div

_ROWS = 16  # in a block


@operator()
def to_nz(ctx: Context, x: Tensor) -> Tensor:
    require(x.ndim >= 2, f"x must be a matrix, or a batch of them, and is {x}")
    (*batch, rows, columns), c0 = x.shape, x.dtype.per_block
    padded = contiguous(ctx, pad(ctx, x, pad=[0, -columns % c0, 0, -rows % _ROWS]))
    return padded.reshape(*batch, ceil_div(rows, _ROWS), _ROWS, ceil_div(columns, c0), c0).movedim(-2, -4)


@operator(strided=True)
def from_nz(ctx: Context, x: Tensor, *, rows: int, columns: int) -> Tensor:
    c0 = x.dtype.per_block
    across, down = ceil_div(columns, c0), ceil_div(rows, _ROWS)
    fits = min(rows, columns) >= 0 and x.shape[-4:] == (across, down, _ROWS, c0)
    require(fits, f"{x} is not the blocks of a matrix of {rows} rows and {columns} columns")
    padded = contiguous(ctx, x.movedim(-4, -2)).reshape(*x.shape[:-4], down * _ROWS, across * c0)
    return padded.narrow(-2, 0, rows).narrow(-1, 0, columns)


@operator(strided=True)
def matmul_nz(
    ctx: Context, a: Tensor, b: Tensor, bias: Tensor | None = None, *, columns: int, transposed: bool = False
) -> Tensor:
    require(a.ndim >= 2, f"a must be a matrix, or a batch of them, and is {a}")
    if bias:
        require_dtype(bias, "bias", [a.dtype])
        require(bias.shape == (columns,), f"bias must have {columns} values, and is {bias}")
    if transposed:
        plain = from_nz(ctx, b, rows=columns, columns=a.shape[-1]).movedim(-1, -2)
    else:
        plain = from_nz(ctx, b, rows=a.shape[-1], columns=columns)
    return product(ctx, a, plain, epilogue=Epilogue(bias))
