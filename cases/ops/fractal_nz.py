"""Matrices as FRACTAL_NZ: `[..., column blocks, row blocks, 16, C0]`. C0 columns fill 32 bytes."""

import numpy as np

from cases.cells.sizes import BLOCK_BYTES
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import CHIP_FLOATS, NUMPY
from cases.errors import require
from cases.ops.matmul import draw_factors, product_shape, product_work
from cases.references import sums
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.tensor import Shape, Tensor

_ROWS = 16  # in a block
_DTYPES = (*CHIP_FLOATS, "int8")


def _blocked_shape(shape: Shape, dtype: str) -> Shape:
    c0 = BLOCK_BYTES // NUMPY[dtype].itemsize
    return (*shape[:-2], -(-shape[-1] // c0), -(-shape[-2] // _ROWS), _ROWS, c0)


def _to_output(x: Tensor) -> Output:
    require(x.ndim >= 2, "x must be a matrix, or a batch of them")
    return Output(x.dtype, _blocked_shape(x.shape, x.dtype))


@operator("layout", dtypes=_DTYPES, outputs=_to_output, draw=lambda d: d.call(d.tensor(d.shape(2, 4))))
def to_nz(x: Approx) -> Approx:
    """Matrices as FRACTAL_NZ, with zeros to fill the last blocks"""
    *batch, across, down, _, c0 = _blocked_shape(x.shape, x.dtype)
    pads = [*[(0, 0)] * len(batch), (0, -x.shape[-2] % _ROWS), (0, -x.shape[-1] % c0)]
    blocks = (*batch, down, _ROWS, across, c0)
    return x.moved(lambda array: np.moveaxis(np.pad(array, pads).reshape(blocks), -2, -4))


def _draw_from(d: Draw) -> Call:
    shape = d.shape(2, 4)
    return d.call(d.tensor(_blocked_shape(shape, d.dtype)), rows=shape[-2], columns=shape[-1])


def _from_output(x: Tensor, *, rows: int, columns: int) -> Output:
    shape = (*x.shape[:-4], rows, columns)
    fits = min(rows, columns) >= 0 and x.shape == _blocked_shape(shape, x.dtype)
    require(fits, "the blocks must be those of a matrix of so many rows and columns")
    return Output(x.dtype, shape)


@operator("layout", dtypes=_DTYPES, outputs=_from_output, draw=_draw_from)
def from_nz(x: Approx, *, rows: int, columns: int) -> Approx:
    """FRACTAL_NZ matrices by rows"""
    *batch, across, down, _, c0 = x.shape
    padded = (*batch, down * _ROWS, across * c0)
    return x.moved(lambda array: np.moveaxis(array, -4, -2).reshape(padded)[..., :rows, :columns])


def _draw_product(d: Draw) -> Call:
    a, (k, n) = draw_factors(d, (2, 2))
    transposed = d.chance(0.5)
    b = d.tensor(_blocked_shape((n, k) if transposed else (k, n), d.dtype))
    return d.call(d.tensor(a), b, d.optional(d.plain((n,))), columns=n, transposed=transposed)


def _stored_sizes(depth: int, columns: int, transposed: bool) -> dict[str, int]:
    return {"rows": columns, "columns": depth} if transposed else {"rows": depth, "columns": columns}


def _product_output(a: Tensor, b: Tensor, bias: Tensor | None, *, columns: int, transposed: bool) -> Output:
    require(a.ndim >= 2, "a must be a matrix, or a batch of them")
    _from_output(b, **_stored_sizes(a.shape[-1], columns, transposed))
    require(bias is None or bias.shape == (columns,), "bias must have a value for each column")
    return Output(same_dtype(a, b, bias), product_shape(a.shape, (*b.shape[:-4], a.shape[-1], columns)))


@operator(
    "matmul",
    dtypes=CHIP_FLOATS,
    outputs=_product_output,
    draw=_draw_product,
    work=lambda a, b, bias, columns, **_: product_work(
        a, Tensor(b.dtype, (*b.shape[:-4], a.shape[-1], columns))
    ),
)
def matmul_nz(
    a: Approx, b: Approx, bias: Approx | None = None, *, columns: int, transposed: bool = False
) -> Approx:
    """a @ b + bias, where b, or its transpose, comes as FRACTAL_NZ"""
    plain = from_nz(b, **_stored_sizes(a.shape[-1], columns, transposed))
    return sums.matmul(a, plain.moved(lambda array: array.swapaxes(-1, -2)) if transposed else plain, bias)
