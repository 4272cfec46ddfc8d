"""The words in which the modules of `apis` say what an aclnn API or a kernel computes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple, NoReturn, TypeVar

from cases.errors import NotCoveredError
from cases.opsnn_files.literals import quoted
from cases.opsnn_files.recipes import dtype_named
from cases.opsnn_files.recipes import filled as filled
from cases.tensor import Inputs, Number, Tensor

T = TypeVar("T")

DTYPE_CODES = {0: "float32", 1: "float16", 2: "int8", 3: "int32", 4: "uint8", 6: "int16", 9: "int64"}
DTYPE_CODES |= {7: "uint16", 8: "uint32", 10: "uint64", 16: "complex64", 17: "complex128"}
DTYPE_CODES |= {11: "float64", 12: "bool", 27: "bfloat16", 35: "float8_e5m2", 36: "float8_e4m3fn"}


class MappedCall(NamedTuple):
    """A call of one of our operators."""

    op: str
    inputs: Inputs
    attrs: dict[str, Any]
    order: tuple[int | None, ...] | None = None
    blocked_format: str | None = None  # one that the operator takes as the file lists it
    result_dtype: str | None = None  # which an argument asks for, and the operator must give anyway

    def giving(self, *order: int | None) -> "MappedCall":
        """For each output that the file lists, which of ours it is. None if its contents are not defined."""
        return self._replace(order=order)


Mapping = Callable[..., MappedCall]
Apis = dict[str, Mapping]  # a key holds one name or several, parted by spaces


def call(op: str, /, *inputs: Any, **attrs: Any) -> MappedCall:
    """An attribute that is None is left at its default."""
    while inputs and inputs[-1] is None:
        inputs = inputs[:-1]
    return MappedCall(op, inputs, {name: value for name, value in attrs.items() if value is not None})


def directly(op: str) -> Mapping:
    """The mapping of an API whose arguments are just our operator's inputs."""
    return lambda *inputs: call(op, *inputs)


def unsupported(what: str) -> NoReturn:
    raise NotCoveredError(what)


def choice(name: str, code: Any, meanings: Sequence[T] | dict[Any, T]) -> T:
    """What a code stands for. A meaning that is spelt out, in any letter case, stands for itself."""
    table = meanings if isinstance(meanings, dict) else dict(enumerate(meanings))
    key = code.lower() if isinstance(code, str) else code
    for known, meaning in table.items():
        if key == known or (isinstance(key, str) and key == meaning):
            return meaning
    unsupported(f"{name}={quoted(code)}")


def dtype_from(value: Any) -> str:
    """A dtype that is given by its name or by CANN's code."""
    if isinstance(value, float):
        unsupported(f"dtype={value}")
    return dtype_named(value) if isinstance(value, str) else choice("dtype", value, DTYPE_CODES)


def only(name: str, value: Any, *allowed: Any) -> None:
    """An argument that our operator lacks is harmless at these values."""
    if value not in allowed:
        unsupported(name if isinstance(value, Tensor) else f"{name}={quoted(value)}")


def one(name: str, values: Any) -> Any:
    """The member of a list of one."""
    if isinstance(values, list) and len(values) != 1:
        unsupported(f"{name} with other than one entry")
    return values[0] if isinstance(values, list) else values


def optional(tensor: Tensor | None) -> Tensor | None:
    """None for a tensor of no axes or no elements, which is how many ATK files leave one out."""
    return tensor if tensor and tensor.ndim and tensor.size else None


def within(tensor: Tensor, low: Number, high: Number) -> Tensor:
    """Confine indices, probabilities and the like to legal values; all of them if the file's are not."""
    high = max(low, high)
    given = tensor.values or (() if tensor.constant is None else (tensor.constant,))
    if given and all(low <= value <= high for value in given):
        return tensor
    first, last = tensor.range or (low, high)
    ends = (max(first, low), min(last, high)) if first <= high and last >= low else (low, high)
    return Tensor(tensor.dtype, tensor.shape, range=ends, strides=tensor.strides, offset=tensor.offset)


def reshaped(tensor: Tensor, *shape: int) -> Tensor:
    """A dense tensor of another shape with the same recipe for its values."""
    values = tensor.values if prod(shape) == tensor.size else None
    return replace(tensor.resized(shape), values=values)


def permuted(tensor: Tensor, *axes: int) -> Tensor:
    """A view of the same memory with its axes in another order."""
    strides = tensor.strides or tuple(prod(tensor.shape[axis + 1 :]) for axis in range(tensor.ndim))
    return replace(
        tensor, shape=tuple(tensor.shape[a] for a in axes), strides=tuple(strides[a] for a in axes)
    )


def transposed(tensor: Tensor, wanted: Any = True) -> Tensor:
    """A view with the last two axes swapped, if `wanted`."""
    return permuted(tensor, *range(tensor.ndim - 2), -1, -2) if wanted and tensor.ndim > 1 else tensor


def channels_first(tensor: Tensor, layout: str) -> Tensor:
    """A view in PyTorch's order of axes, for a tensor stored as NHWC, NDHWC or the like."""
    if not layout.upper().endswith("C") or tensor.ndim < 3:
        return tensor
    return permuted(tensor, 0, -1, *range(1, tensor.ndim - 1))
