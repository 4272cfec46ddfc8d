"""Checks and inference of shapes, shared by the specs."""

from collections.abc import Sequence
from typing import NamedTuple

from cases.dtypes import floating, is_float, promote
from cases.errors import InvalidCallError, require
from cases.tensor import Shape, Tensor


class Output(NamedTuple):
    dtype: str
    shape: Shape | None  # None if it depends on the values


def broadcast(*shapes: Shape) -> Shape:
    result = shapes[0]
    for shape in shapes[1:]:
        if shape != result:
            rank = max(len(shape), len(result))
            pairs = list(zip(*((1,) * (rank - len(s)) + s for s in (result, shape)), strict=True))
            if any(a != b and 1 not in (a, b) for a, b in pairs):
                raise InvalidCallError(f"shapes {list(result)} and {list(shape)} do not broadcast")
            result = tuple(b if a == 1 else a for a, b in pairs)
    return result


def axis_of(dim: int, rank: int) -> int:
    """`dim` counted from the front. As in PyTorch, a 0-d tensor takes 0 and -1."""
    span = max(rank, 1)
    if not -span <= dim < span:
        raise InvalidCallError(f"dim {dim} is out of range for {rank} dimensions")
    return dim % span


def axes_of(dim: int | Sequence[int] | None, rank: int) -> tuple[int, ...]:
    """The axes that a reduction covers: all of them for None or an empty list."""
    dims = [dim] if isinstance(dim, int) else dim
    if not dims:
        return tuple(range(rank))
    axes = tuple(axis_of(each, rank) for each in dims)
    require(len(set(axes)) == len(axes), "dim names an axis twice")
    return axes if rank else ()


def reduced(shape: Shape, axes: Sequence[int], keepdim: bool) -> Shape:
    return tuple(1 if axis in axes else n for axis, n in enumerate(shape) if keepdim or axis not in axes)


def same_dtype(*tensors: Tensor | None) -> str:
    dtypes = {tensor.dtype for tensor in tensors if tensor is not None}
    require(len(dtypes) == 1, "the inputs must have one dtype")
    return dtypes.pop()


def promoted(*tensors: Tensor | None, **_: object) -> Output:
    """The output of an element-wise operator: inputs broadcast, dtypes promoted."""
    if len(tensors) == 1 and tensors[0]:
        return Output(tensors[0].dtype, tensors[0].shape)
    return Output(promote(tensors), broadcast(*[tensor.shape for tensor in tensors if tensor is not None]))


def promoted_to_float(*tensors: Tensor | None, **_: object) -> Output:
    output = promoted(*tensors)
    return output if is_float(output.dtype) else Output(floating(output.dtype), output.shape)


def truth_values(*tensors: Tensor | None, **_: object) -> Output:
    return Output("bool", promoted(*tensors).shape)
