"""Where a large call falls into independent pieces. This saves memory if its formula needs whole arrays."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cases.shapes import axes_of
from cases.tensor import Tensor

_LONG_ENOUGH = 256  # of the axes with so many places the first is cut, which keeps neighbours together


class Cut(NamedTuple):
    inputs: Sequence[int | None]  # the axis of each; None for one that every piece needs whole
    outputs: int


def _lying_along(axis: int, rank: int, tensor: Tensor | None) -> int | None:
    """The tensor's own axis, once it is broadcast to `rank` axes. None if it is repeated along that one."""
    own = axis - rank + tensor.ndim if tensor else -1
    return own if tensor and own >= 0 and tensor.shape[own] > 1 else None


def beside_dim(
    x: Tensor, *others: Tensor | None, dim: int | Sequence[int] | None, keepdim: bool = True, **_: object
) -> Cut | None:
    """For an operator that mixes elements only along `dim`. On the other axes, inputs broadcast to x."""
    mixed = axes_of(dim, x.ndim)
    free = [axis for axis in range(x.ndim) if axis not in mixed]
    if not free:
        return None
    axis = max(free, key=lambda axis: min(x.shape[axis], _LONG_ENOUGH))
    inputs = [_lying_along(axis, x.ndim, tensor) for tensor in (x, *others)]
    return Cut(inputs, axis if keepdim else free.index(axis))


def before_last(count: int) -> Callable[..., Cut | None]:
    """For an operator that mixes elements only along so many last axes: a row, or the plane of an image."""
    return lambda *inputs, **_: beside_dim(*inputs, dim=range(-count, 0))


def between_rows(*inputs: Tensor, normalized_shape: Sequence[int], **_: object) -> Cut | None:
    return before_last(len(normalized_shape))(*inputs)


def between_rows_like(position: int) -> Callable[..., Cut | None]:
    """For an operator whose rows have the shape of one of its inputs."""
    return lambda *inputs, **_: between_rows(*inputs, normalized_shape=inputs[position].shape)


def between_samples(*_: Tensor | None, **__: object) -> Cut:
    """For an operator whose first input alone has a batch."""
    return Cut((0,), 0)


def between_images(x: Tensor, weight: Tensor, *_: Tensor | None, **__: object) -> Cut | None:
    """For a convolution, whose input has a batch if it has as many axes as the weight, or more."""
    return between_samples() if x.ndim >= weight.ndim else None


def of_product(a: Tensor, b: Tensor, *addends: Tensor | None) -> Cut | None:
    """Between the matrices of a batch that both have, or else between the larger factor's lines.

    The `addends` broadcast to the product.
    """
    rank = max(a.ndim, b.ndim) - (min(a.ndim, b.ndim) == 1)
    factors: tuple[int | None, int | None]
    if a.ndim == b.ndim > 2 and a.shape[0] == b.shape[0] > 1:
        factors, axis = (0, 0), 0
    elif b.ndim > 1 and (a.ndim == 1 or (b.size, b.shape[-1]) > (a.size, a.shape[-2])):
        factors, axis = (None, b.ndim - 1), rank - 1
    elif b.ndim <= 2 and a.ndim > 1:  # every axis of a but the last is one of rows
        axis = max(range(a.ndim - 1), key=lambda axis: a.shape[axis])
        factors = axis, None
    elif a.ndim > 1:
        factors, axis = (a.ndim - 2, None), rank - 2
    else:
        return None
    return Cut([*factors, *[_lying_along(axis, rank, each) for each in addends]], axis)
