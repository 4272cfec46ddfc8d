"""Checks of tensors and dimensions. A bad argument is a ValueError or TypeError that names it."""

from collections.abc import Collection, Sequence

from npu import DType
from opsnn.dtypes import FLOATS
from opsnn.tensor import Shape, Tensor


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def require_dtype(tensor: Tensor, name: str, legal: Collection[DType]) -> None:
    if tensor.dtype not in legal:
        names = dict.fromkeys(dtype.name for dtype in legal)
        raise TypeError(f"{name} must be {' or '.join(names)}, not {tensor.dtype}")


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


def axis_of(dim: int, rank: int, name: str = "dim") -> int:
    """A dimension, counted from the front. As in PyTorch, a 0-d tensor takes 0 and -1."""
    rank = max(rank, 1)
    require(-rank <= dim < rank, f"{name} must lie between {-rank} and {rank - 1}, not {dim}")
    return dim % rank


def axes_of(dims: int | Sequence[int] | None, rank: int, name: str = "dim") -> list[int]:
    """Dimensions in ascending order. None, or an empty list, means all of them."""
    listed = [dims] if isinstance(dims, int) else dims or range(rank)
    axes = sorted(axis_of(dim, rank, name) for dim in listed)
    require(len(set(axes)) == len(axes), f"{name} names a dimension twice: {dims}")
    return axes if rank else []


def broadcast(*shapes: Shape) -> Shape:
    result = max(shapes, key=len)
    for shape in shapes:
        if shape != result:
            pairs = list(zip((1,) * (len(result) - len(shape)) + shape, result, strict=True))
            if any(a != b and 1 not in (a, b) for a, b in pairs):
                raise ValueError(
                    f"inputs of shapes {' and '.join(str(list(s)) for s in shapes)} do not broadcast"
                )
            result = tuple(a if b == 1 else b for a, b in pairs)
    return result
