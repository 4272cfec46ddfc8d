"""Triangles, diagonals and rotations of a tensor, and outer products."""

import numpy as np

from opsnn.checks import axis_of, require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import NUMBERS
from opsnn.elementwise import Value, map_elements, times, where
from opsnn.ops.reductions import sum_
from opsnn.rearrange import contiguous, joined
from opsnn.registry import operator
from opsnn.tensor import Tensor


def _up_to(x: Value, place: Value, last: Value) -> Value:
    return where(place <= last, x, 0)


def _triangle(ctx: Context, x: Tensor, diagonal: int, side: int) -> Tensor:
    """`side` is 1 to keep the lower one, and -1 for the upper."""
    require(x.ndim >= 2, f"x must be a matrix, or a batch of them, and is {x}")
    rows, columns = x.shape[-2:]
    places, lasts = np.arange(columns), np.arange(rows)[:, None] + min(max(diagonal, -rows), columns)
    tables = [ctx.lookup((side * table).astype(np.int32)) for table in (places, lasts)]
    return map_elements(ctx, _up_to, [x, *tables], x.dtype)


@operator(strided=True)
def tril(ctx: Context, x: Tensor, *, diagonal: int = 0) -> Tensor:
    return _triangle(ctx, x, diagonal, 1)


@operator(strided=True)
def triu(ctx: Context, x: Tensor, *, diagonal: int = 0) -> Tensor:
    return _triangle(ctx, x, diagonal, -1)


@operator(strided=True)
def diagonal(ctx: Context, x: Tensor, *, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    down, across = axis_of(dim1, x.ndim, "dim1"), axis_of(dim2, x.ndim, "dim2")
    require(down != across, "dim1 and dim2 must be two dimensions")
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(x.shape[down] - row, x.shape[across] - column), 0)
    others = [axis for axis in range(x.ndim) if axis not in (down, across)]
    return x.as_strided(
        [*[x.shape[axis] for axis in others], length],
        [*[x.strides[axis] for axis in others], x.strides[down] + x.strides[across]],
        row * x.strides[down] + column * x.strides[across] if length and x.size else 0,
    )


@operator(strided=True)
def trace(ctx: Context, x: Tensor) -> Tensor:
    require(x.ndim == 2, f"x must be a matrix, and is {x}")
    return sum_(ctx, contiguous(ctx, diagonal(ctx, x)))


@operator(strided=True)
def roll(ctx: Context, x: Tensor, *, shifts: list[int], dims: list[int] | None = None) -> Tensor:
    require(len(shifts) == len(dims or [0]), "shifts must have an entry for each of dims, or else one")
    if not dims:
        return roll(ctx, contiguous(ctx, x).reshape(x.size), shifts=shifts, dims=[0]).reshape(*x.shape)
    require(x.ndim, "dims needs x to have a dimension")
    for shift, axis in zip(shifts, [axis_of(dim, x.ndim, "dims") for dim in dims], strict=True):
        if x.size and (cut := -shift % x.shape[axis]):
            x = joined(ctx, [x.narrow(axis, cut, x.shape[axis] - cut), x.narrow(axis, 0, cut)], axis)
    return x


@operator()
def outer(ctx: Context, x: Tensor, y: Tensor) -> Tensor:
    require_dtype(x, "x", NUMBERS)
    require_dtype(y, "y", [x.dtype])
    require(x.ndim == y.ndim == 1, f"x and y must be vectors, and are {x} and {y}")
    return map_elements(ctx, times, [x.reshape(x.size, 1), y], x.dtype)
