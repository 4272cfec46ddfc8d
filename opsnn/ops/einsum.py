"""Einstein sums of two tensors, as one batched product."""

import math

from opsnn.checks import broadcast, require
from opsnn.context import Context
from opsnn.ops.matmul import product
from opsnn.rearrange import contiguous
from opsnn.registry import operator
from opsnn.tensor import Tensor


def _arranged(ctx: Context, x: Tensor, letters: str, extents: dict[str, int], *groups: list[str]) -> Tensor:
    """x with one axis for each group of its letters."""
    order = [letter for group in groups for letter in group]
    view = x.permute(*map(letters.index, order)).expand(*map(extents.__getitem__, order))
    return contiguous(ctx, view).reshape(
        *[math.prod(extents[letter] for letter in group) for group in groups]
    )


@operator(strided=True)
def einsum(ctx: Context, operands: list[Tensor], *, equation: str) -> Tensor:
    given, arrow, result = equation.replace(" ", "").partition("->")
    sides = given.split(",")
    require(len(sides) == len(operands), f"equation {equation!r} does not name {len(operands)} operands")
    if len(sides) != 2 or not arrow or "." in given or any(len(set(side)) < len(side) for side in sides):
        raise NotImplementedError("einsum takes two operands and a result, with no ellipsis and no diagonal")
    extents: dict[str, int] = {}
    for side, x in zip(sides, operands, strict=True):
        require(len(side) == x.ndim, f"equation {equation!r} needs a letter for each dimension of {x}")
        for letter, extent in zip(side, x.shape, strict=True):
            (extents[letter],) = broadcast((extents.get(letter, 1),), (extent,))
    is_sound = len(set(result)) == len(result) and set(result) <= set(extents)
    require(is_sound, f"equation {equation!r} has a result with a repeated or unknown letter")
    (left, right), (a, b) = sides, operands
    shared = [letter for letter in left if letter in right]
    rows, columns = ([letter for letter in side if letter not in shared] for side in sides)
    if not set(rows + columns) <= set(result) or a.dtype is not b.dtype:
        raise NotImplementedError("einsum of mixed dtypes, or with a sum over one operand alone")
    batch, summed = [c for c in shared if c in result], [c for c in shared if c not in result]
    a, b = (
        _arranged(ctx, a, left, extents, batch, rows, summed),
        _arranged(ctx, b, right, extents, batch, summed, columns),
    )
    order = batch + rows + columns
    return product(ctx, a, b).reshape(*map(extents.__getitem__, order)).permute(*map(order.index, result))
