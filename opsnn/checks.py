"""Argument checks. A bad argument is a ValueError or TypeError that names it."""

import types
import typing
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal

from npu import DType
from opsnn.tensor import Shape, Tensor


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def require_dtype(tensor: Tensor, name: str, legal: Collection[DType]) -> None:
    if tensor.dtype not in legal:
        raise TypeError(f"{name} must be {' or '.join(dtype.name for dtype in legal)}, not {tensor.dtype}")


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


def matcher(annotation: Any) -> Callable[[Any], bool]:
    """A test of whether a JSON value has an annotation's type."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal:
        return lambda value: value in arguments
    parts = [matcher(argument) for argument in arguments if argument is not ...]
    if origin in (types.UnionType, typing.Union):
        return lambda value: any(matches(value) for matches in parts)
    if origin in (list, tuple, Sequence):
        return lambda value: isinstance(value, list | tuple) and all(map(parts[0], value))
    kinds: Any = {float: (int, float), Any: object}.get(annotation, annotation)
    return lambda value: isinstance(value, kinds)
