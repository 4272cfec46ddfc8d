"""Triangles, diagonals and rotations of a tensor, and outer products."""

import numpy as np

from cases.defining.complex_forms import MOVED
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import EVERY, NUMBERS
from cases.errors import require
from cases.ops.reduction import accumulated
from cases.references import sums
from cases.references.approx import Approx
from cases.shapes import Output, axis_of, same_dtype
from cases.tensor import Tensor


def _draw_offset(d: Draw, x: Tensor) -> int:
    reach = max(x.shape) + 1
    return d.choice((0, 0, 1, -1, d.integer(-reach, reach)))


def _draw_triangle(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=2))
    return d.call(x, diagonal=_draw_offset(d, x))


def _triangle_output(x: Tensor, *, diagonal: int) -> Output:
    require(x.ndim >= 2, "x must be a matrix, or a batch of them")
    return Output(x.dtype, x.shape)


@operator("shape", dtypes=EVERY, outputs=_triangle_output, draw=_draw_triangle, complex=MOVED)
def tril(x: Approx, *, diagonal: int = 0) -> Approx:
    """Each matrix with zeros above a diagonal"""
    return x.moved(lambda array: np.tril(array, diagonal))


@operator("shape", dtypes=EVERY, outputs=_triangle_output, draw=_draw_triangle, complex=MOVED)
def triu(x: Approx, *, diagonal: int = 0) -> Approx:
    """Each matrix with zeros below a diagonal"""
    return x.moved(lambda array: np.triu(array, diagonal))


def _draw_diagonal(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=2))
    first, second = (axis - x.ndim * d.chance(0.3) for axis in d.shuffled(range(x.ndim))[:2])
    return d.call(x, offset=_draw_offset(d, x), dim1=first, dim2=second)


def _diagonal_output(x: Tensor, *, offset: int, dim1: int, dim2: int) -> Output:
    down, across = axis_of(dim1, x.ndim), axis_of(dim2, x.ndim)
    require(down != across, "dim1 and dim2 must be two axes")
    length = min(x.shape[down] + min(offset, 0), x.shape[across] - max(offset, 0))
    others = [n for axis, n in enumerate(x.shape) if axis not in (down, across)]
    return Output(x.dtype, (*others, max(length, 0)))


@operator("shape", dtypes=EVERY, outputs=_diagonal_output, draw=_draw_diagonal, complex=MOVED)
def diagonal(x: Approx, *, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Approx:
    """A diagonal of two axes, as the last axis"""
    return x.moved(lambda array: np.diagonal(array, offset, dim1, dim2))


def _trace_output(x: Tensor) -> Output:
    require(x.ndim == 2, "x must be a matrix")
    return Output(accumulated(x.dtype), ())


@operator("reduction", dtypes=NUMBERS, outputs=_trace_output, draw=lambda d: d.call(d.tensor(d.shape(2, 2))))
def trace(x: Approx) -> Approx:
    """The sum of a matrix's diagonal"""
    return sums.total(diagonal(x))


def _draw_roll(d: Draw) -> Call:
    x = d.tensor(d.shape())
    dims = d.axes(x.ndim) if x.ndim and d.chance(0.8) else None
    reaches = [2 * x.shape[dim] + 1 for dim in dims] if dims else [2 * x.size + 1]
    return d.call(x, shifts=[d.choice((1, -1, d.integer(-n, n))) for n in reaches], dims=dims or None)


def _roll_output(x: Tensor, *, shifts: list[int], dims: list[int] | None) -> Output:
    require(
        len(shifts) == len(dims or [0]), "there must be a shift for each of dims, or one for all elements"
    )
    require(x.ndim or not dims, "x must have the axes that dims names")
    for dim in dims or ():
        axis_of(dim, x.ndim)
    return Output(x.dtype, x.shape)


@operator("shape", dtypes=EVERY, outputs=_roll_output, draw=_draw_roll, complex=MOVED)
def roll(x: Approx, *, shifts: list[int], dims: list[int] | None = None) -> Approx:
    """Rotated along some axes, or as one row of all elements"""
    return x.moved(lambda array: np.roll(array, shifts, dims or None))


def _outer_output(x: Tensor, y: Tensor) -> Output:
    require(x.ndim == y.ndim == 1, "x and y must be vectors")
    return Output(same_dtype(x, y), x.shape + y.shape)


@operator(
    "matmul",
    dtypes=NUMBERS,
    outputs=_outer_output,
    draw=lambda d: d.call(*[d.tensor((n,)) for n in d.shape(2, 2)]),
)
def outer(x: Approx, y: Approx) -> Approx:
    """Each element of x times each element of y"""
    return x[:, None] * y
