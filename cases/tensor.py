"""The description of one input: a tensor, a list of tensors, or nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from cases.records import record
from cases.saved import SavedValues
from cases.strict_json import decode, encode

Number = int | float
Shape = tuple[int, ...]
COMPLEX = {"complex64": "float32", "complex128": "float64"}  # with the dtype of their parts
COMPLEX_OF = {part: name for name, part in COMPLEX.items()}


@record
class Tensor:
    """One input. At most one of `values`, `constant`, `normal`, `fill` and `saved` says what it holds.

    With none of them it is uniform over `range`, or of ordinary size if that is absent too.
    """

    dtype: str
    shape: Shape
    range: tuple[Number, Number] | None = None  # both ends included; also confines `normal` and `fill`
    values: tuple[Number, ...] | None = None  # flat, row-major
    normal: tuple[float, float] | None = None  # mean and standard deviation
    constant: Number | None = None
    fill: str | None = None  # a value class
    include: tuple[Number, ...] = ()  # values that must appear, as far as there is room
    strides: Shape | None = None  # in elements
    offset: int = 0  # in elements
    format: str | None = None
    dynamic: Shape | None = None  # the axes that a dynamic signature leaves open; by default all
    saved: SavedValues | None = None  # a smaller shape takes the first of them

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def storage(self) -> int:
        """Elements in the buffer that this tensor is a view of."""
        if self.strides is None or 0 in self.shape:
            return self.offset + self.size
        return self.offset + 1 + sum((n - 1) * abs(s) for n, s in zip(self.shape, self.strides, strict=True))

    def viewed(self, strides: Shape | None, offset: int) -> Tensor:
        fields: dict[str, Any] = {**vars(self), "strides": strides, "offset": offset}
        return Tensor(**fields)  # thrice as fast as `replace`

    def resized(self, shape: Shape) -> Tensor:
        """A dense tensor of another shape, with the same kind of values."""
        if shape == self.shape:
            return self
        return replace(self, shape=shape, values=None, strides=None, offset=0)

    def to_json(self) -> dict[str, Any]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if self.saved:
            given["saved"] = self.saved.name
        return {
            name: encode(value) for name, value in given.items() if value or name not in ("include", "offset")
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Tensor:
        given: dict[str, Any] = {
            name: tuple(decode(value)) if isinstance(value, list) else decode(value)
            for name, value in data.items()
        }
        if "saved" in given:
            given["saved"] = SavedValues(given["saved"])
        return cls(**given)


Input = Tensor | tuple[Tensor, ...] | None
Inputs = tuple[Input, ...]


def tensors_of(inputs: Inputs) -> tuple[Tensor, ...]:
    """Every tensor of a call, in order, those in lists included."""
    tensors: tuple[Tensor, ...] = ()
    for item in inputs:
        if item is not None:
            tensors += item if isinstance(item, tuple) else (item,)
    return tensors


def mapped(inputs: Inputs, change: Callable[[Tensor], Tensor]) -> Inputs:
    """The inputs with every tensor changed, in order."""
    return tuple(
        [tuple(map(change, item)) if isinstance(item, tuple) else item and change(item) for item in inputs]
    )


def input_to_json(item: Input) -> Any:
    if isinstance(item, tuple):
        return [tensor.to_json() for tensor in item]
    return item and item.to_json()


def input_from_json(data: Any) -> Input:
    if isinstance(data, list):
        return tuple(Tensor.from_json(tensor) for tensor in data)
    return None if data is None else Tensor.from_json(data)


def identity_of(item: Input) -> Any:
    if isinstance(item, Tensor):
        fields = tuple(vars(item).values())
        return fields if item.saved else fields[:-1]  # stored keys were made without that field
    return item and [identity_of(tensor) for tensor in item]


def signature_of(item: Input, static: bool) -> Any:
    if not isinstance(item, Tensor):
        return None if item is None else [signature_of(tensor, static) for tensor in item]
    if static:
        return [item.dtype, list(item.shape)]
    if item.dynamic is None:
        return [item.dtype, [None] * len(item.shape)]
    return [item.dtype, [None if axis in item.dynamic else n for axis, n in enumerate(item.shape)]]


def described(item: Input) -> str:
    if item is None:
        return "None"
    if isinstance(item, tuple):
        more = [f"and {len(item) - 3} more"] * (len(item) > 3)
        return f"[{', '.join([*map(described, item[:3]), *more])}]"
    words = [f"{item.dtype}{list(item.shape)}"]
    if item.values is not None and len(item.values) <= 8:
        words.append(f"= {list(item.values)}")
    elif item.saved:
        words.append("from a file")
    elif item.constant is not None:
        words.append(f"= {item.constant}")
    elif item.fill or item.range:
        words.append(item.fill or f"in {list(item.range or ())}")
    if item.strides is not None:
        words.append(f"strides {list(item.strides)}")
    if item.offset:
        words.append(f"offset {item.offset}")
    return " ".join(words)
