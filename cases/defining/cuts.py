"""Where a large call can be cut into independent pieces, so that its reference needs little memory."""

from collections.abc import Sequence
from typing import NamedTuple

from cases.shapes import axes_of
from cases.tensor import Tensor


class Cut(NamedTuple):
    inputs: Sequence[int | None]  # the axis of each; None for one that every piece needs whole
    outputs: int


def beside_dim(
    x: Tensor, *others: Tensor | None, dim: int | Sequence[int] | None, keepdim: bool = True, **_: object
) -> Cut | None:
    """For an operator that mixes elements only along `dim`. Inputs of a lower rank lie within those axes."""
    mixed = axes_of(dim, x.ndim)
    free = [axis for axis in range(x.ndim) if axis not in mixed]
    if not free:
        return None
    axis = max(free, key=lambda axis: x.shape[axis])
    inputs = [axis if tensor and tensor.ndim == x.ndim else None for tensor in (x, *others)]
    return Cut(inputs, axis if keepdim else free.index(axis))


def between_rows(*inputs: Tensor, normalized_shape: Sequence[int], **_: object) -> Cut | None:
    return beside_dim(*inputs, dim=range(-len(normalized_shape), 0))


def of_product(a: Tensor, b: Tensor) -> Cut | None:
    """Between the matrices of a batch that both have, or else between the larger factor's lines."""
    if min(a.ndim, b.ndim) < 2:
        return None
    rank = max(a.ndim, b.ndim)
    if a.ndim == b.ndim > 2 and a.shape[0] == b.shape[0] > 1:
        return Cut((0, 0), 0)
    return Cut((a.ndim - 2, None), rank - 2) if a.size >= b.size else Cut((None, b.ndim - 1), rank - 1)
