"""A model as a graph of our operators, at one set of input shapes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cases.case import Case, Tensor, encode
from cases.dtypes import NUMPY, Array, is_float, limits

Names = str | list[str] | None  # one input of a call: a value, a list of them, or nothing
LISTED_VALUES = 64  # a constant up to this size keeps its values in a case


@dataclass
class Node:
    """One call of one of our operators."""

    name: str
    op: str
    inputs: list[Names]
    outputs: list[str]
    attrs: dict[str, Any] = field(default_factory=dict)

    @property
    def reads(self) -> list[str]:
        return [name for item in self.inputs if item for name in ([item] if isinstance(item, str) else item)]

    def arguments(self, values: Mapping[str, Any]) -> list[Any]:
        return [
            tuple(values[name] for name in item) if isinstance(item, list) else item and values[item]
            for item in self.inputs
        ]

    def case(self, tensors: Mapping[str, Tensor]) -> Case:
        return Case(self.op, tuple(self.arguments(tensors)), self.attrs, name=self.name)


@dataclass
class Layer:
    """One node of the model's file, and the calls that it became: none if it was settled on reading."""

    name: str
    kind: str  # the ONNX operator
    source: Any  # the ONNX node
    reads: dict[str, str]  # the file's name for a value: ours
    writes: dict[str, str] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    unmapped: str = ""  # why our operators cannot express it
    inner: list["Layer"] = field(default_factory=list)  # of its subgraphs


@dataclass
class Graph:
    name: str
    opsets: dict[str, int]
    inputs: dict[str, str] = field(default_factory=dict)  # the file's name: ours
    outputs: dict[str, str] = field(default_factory=dict)
    types: dict[str, Tensor] = field(default_factory=dict)
    constants: dict[str, Array] = field(default_factory=dict)
    layers: list[Layer] = field(default_factory=list)
    dims: dict[str, int] = field(default_factory=dict)  # the size given to each symbolic dimension
    narrowed: str | None = None  # the dtype that stands in for the file's float32

    def every_layer(self, layers: Iterable[Layer] | None = None) -> Iterator[Layer]:
        for layer in self.layers if layers is None else layers:
            yield layer
            yield from self.every_layer(layer.inner)

    def narrow(self, dtype: str) -> None:
        """Compute in this dtype wherever the file says float32. Constants beyond its range saturate."""
        self.narrowed, most = dtype, limits(dtype).high
        for name, tensor in self.types.items():
            if tensor.dtype == "float32":
                self.types[name] = replace(tensor, dtype=dtype)
                if (array := self.constants.get(name)) is not None:
                    held = np.where(np.isfinite(array), array.clip(-most, most), array)
                    self.constants[name] = held.astype(NUMPY[dtype])
        for layer in self.every_layer():
            for node in layer.nodes:
                if node.attrs.get("dtype") == "float32":
                    node.attrs["dtype"] = dtype

    def described(self, name: str, node: Node | None) -> Tensor:
        """A value, with contents that are legal for a node that reads it."""
        tensor = self.types[name]
        if (array := self.constants.get(name)) is not None and array.size:
            numbers = array.astype(np.int64 if array.dtype.kind in "iub" else np.float64).ravel()
            if array.size <= LISTED_VALUES:
                return replace(tensor, values=tuple(numbers.tolist()))
            finite = numbers[np.isfinite(numbers)]
            return (
                replace(tensor, range=(finite.min().item(), finite.max().item())) if finite.size else tensor
            )
        if is_float(tensor.dtype):
            return replace(tensor, normal=(0, 1))
        if tensor.dtype not in ("int32", "int64"):
            return tensor
        if node and node.op in _INDEXING and name != node.reads[0]:
            return replace(tensor, range=(0, self._extent_indexed(node) - 1))
        return replace(tensor, constant=1)  # as an attention mask is, and safe as a divisor

    def _extent_indexed(self, node: Node) -> int:
        shape = self.types[node.reads[0]].shape
        return max(min(shape) if node.op.endswith("_nd") else shape[node.attrs.get("dim", 0)], 1)

    def case_of(self, node: Node) -> Case:
        return node.case({name: self.described(name, node) for name in node.reads})

    def cases(self) -> list[Case]:
        """The model as a suite: each distinct call once."""
        found: dict[Any, Case] = {}
        for layer in self.every_layer():
            if layer.unmapped:
                excuse = "unsupported", layer.unmapped
                found.setdefault(layer.kind, Case(layer.kind, (), name=layer.name, excuse=excuse))
            for node in layer.nodes:
                call = repr((node.op, node.arguments(self.types), node.attrs))
                if call not in found:
                    found[call] = self.case_of(node)
        return [replace(case, source=self.name) for case in found.values()]


_INDEXING = ("index", "gather", "gather_nd", "scatter", "scatter_add", "scatter_nd")


def graph_json(
    nodes: Sequence[Node],
    types: Mapping[str, Tensor],
    inputs: list[str],
    constants: list[str],
    outputs: list[str],
) -> dict[str, Any]:
    """What a library's `prepare_graph` gets, but that its constants are only named."""
    named = [*inputs, *constants, *(name for node in nodes for name in node.outputs)]
    return {
        "inputs": inputs,
        "constants": constants,
        "nodes": [vars(node) for node in nodes],
        "outputs": outputs,
        "types": {name: [types[name].dtype, encode(types[name].shape)] for name in named},
    }
