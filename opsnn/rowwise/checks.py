"""Argument checks that the norms and row losses share."""

from collections.abc import Sequence
from typing import Literal

from opsnn.checks import require, require_dtype
from opsnn.dtypes import FLOATS
from opsnn.tensor import Tensor

Real = Literal["float16", "bfloat16", "float32", "float64"]


def require_shaped(shape: Sequence[int], **tensors: Tensor | None) -> None:
    """Each tensor that is given must have this shape, and any floating dtype."""
    for name, tensor in tensors.items():
        if tensor is not None:
            require_dtype(tensor, name, FLOATS)
            require(tensor.shape == tuple(shape), f"{name} must have the shape {list(shape)}, not {tensor}")


def require_alike(**tensors: Tensor | None) -> None:
    """Each tensor that is given must have the first one's shape and floating dtype."""
    first = next(filter(None, tensors.values()))
    require_shaped(first.shape, **tensors)
    for name, tensor in tensors.items():
        require_dtype(tensor or first, name, [first.dtype])


def trailing_axes(x: Tensor, row: Sequence[int], name: str, **parameters: Tensor | None) -> range:
    """The last axes of x. They and the parameters must have the shape `row`, from the argument `name`."""
    require_dtype(x, "x", FLOATS)
    require(
        row and x.shape[-len(row) :] == tuple(row), f"{name} must match the last axes of {x}, not {list(row)}"
    )
    require_shaped(row, **parameters)
    return range(x.ndim - len(row), x.ndim)


def require_channels(x: Tensor, **parameters: Tensor | None) -> None:
    require_dtype(x, "x", FLOATS)
    require(x.ndim >= 2, f"x must be [batch, channels, ...], not {x}")
    require_shaped(x.shape[1:2], **parameters)
