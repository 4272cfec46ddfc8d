"""A model as a graph of our operators, at one set of input shapes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cases.case import Case
from cases.catalogue import specs
from cases.defining.nodes import Node
from cases.dtypes import NUMPY, Array, is_float, limits
from cases.statuses import SkipReason
from cases.tensor import Tensor

Values = dict[str, Array]

SEQUENCE = "sequence"  # in place of a dtype
LISTED_VALUES = 64  # a constant up to this size keeps its values in a case
_INDEXING = ("index", "index_put", "gather", "gather_nd", "scatter", "scatter_add", "scatter_nd")
_MOVING = ("reshape", "permute", "slice", "broadcast_to", "cast")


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
    may_be_illegal: bool = False  # its inputs break a rule of our operator, and perhaps of ONNX's
    inner: list["Layer"] = field(default_factory=list)  # of its subgraphs

    @property
    def is_random(self) -> bool:
        is_training = self.kind == "Dropout" and bool(self.unmapped)
        draws = self.kind.startswith(("Random", "Bernoulli", "Multinomial"))
        return draws or is_training or any(one.is_random for one in self.inner)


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
    open_axes: dict[str, list[int]] = field(default_factory=dict)  # of each input: the symbolic ones
    narrowed: str | None = None  # the dtype that stands in for the file's float32
    unrounded: dict[str, Array] = field(default_factory=dict)  # the constants as they were before that
    source: Any = None  # the file's own model, if the graph is all of it
    sequences: dict[str, list[str]] = field(default_factory=dict)  # the members of each
    # Values whose shape or contents only running tells. Without a run they are guessed.
    guessed: set[str] = field(default_factory=set)
    observed: Values = field(default_factory=dict)
    parameters: set[str] = field(default_factory=set)  # observed values whose contents a shape depends on

    def tensors_in(self, names: Iterable[str]) -> list[str]:
        """With each sequence's members in its place."""
        return [member for name in names for member in self.sequences.get(name, [name])]

    def holds(self, name: str) -> bool:
        """Whether the farm can pass a value on. It cannot if it is of strings, or of a type of few bits."""
        dtype = self.types[name].dtype
        return name in self.constants or (dtype in (*NUMPY, SEQUENCE) and not dtype.startswith("float8"))

    def read_by(self, layer: Layer) -> list[str]:
        return self.tensors_in(layer.reads.values())

    def written_by(self, layer: Layer) -> list[str]:
        return self.tensors_in(layer.writes.values())

    def output_tensors(self) -> list[str]:
        return self.tensors_in(self.outputs.values())

    def behind(self, name: str) -> list[Layer]:
        """The layers that compute a value, in running order."""
        found, needed = [], {name}
        for layer in reversed(self.layers):
            if not needed.isdisjoint(self.written_by(layer)) and (layer.nodes or layer.unmapped):
                found.append(layer)
                needed.update(self.read_by(layer))
        return found[::-1]

    def as_read(self, name: str, array: Array) -> Array:
        """Later nodes were read for the shapes of one run. A value that would give others is that run's."""
        seen = self.observed.get(name)
        if seen is None or (seen.shape == array.shape and name not in self.parameters):
            return array
        return seen.astype(array.dtype)

    def advice_on_sizes(self) -> str:
        return (
            f" Are the dimensions right? They are {listed_sizes(self.dims)}: see --dim." if self.dims else ""
        )

    def misfit(self, layer: Layer, why: str) -> str:
        """For a node whose inputs are not legal, which is no library's fault."""
        node = f"the node {layer.name!r} ({layer.kind})"
        told = f"{self.name}: the sizes or the inputs do not fit the model: {node} has no result ({why})."
        return f"{told}{self.advice_on_sizes()} Inputs of your own go in --inputs."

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
                    self.unrounded[name] = array
                    held = np.where(np.isfinite(array), array.clip(-most, most), array)
                    self.constants[name] = held.astype(NUMPY[dtype])
        for layer in self.every_layer():
            for node in layer.nodes:
                if (specs()[node.op].defaults | node.attrs).get("dtype") == "float32":
                    node.attrs["dtype"] = dtype

    def widened(self, array: Array) -> Array:
        """Back in float32, if it is of the dtype that stands in for that."""
        return array.astype(np.float32) if array.dtype.name == self.narrowed else array

    def nodes(self) -> list[Node]:
        """In running order, without those of subgraphs."""
        return [node for layer in self.layers for node in layer.nodes]

    def call_key(self, node: Node) -> str:
        """The same for nodes that differ only in their names and their tensors' contents."""
        return repr((node.op, node.arguments(self.types), node.attrs))

    def described_input(self, name: str) -> Tensor:
        """An input, with contents that are legal where it is used as indices, also after being moved."""
        aliases = {name}
        for node in self.nodes():
            if node.op in _INDEXING and node.reads[1] in aliases:
                return self._described(name, self._extent_indexed(node))
            if node.op in _MOVING and node.reads[0] in aliases:
                aliases.update(node.outputs)
        return self._described(name, None)

    def _described(self, name: str, extent: int | None) -> Tensor:
        """A value, with contents like the model's. Integers index an axis of `extent`, if there is one."""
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
        if extent:
            return replace(tensor, range=(0, extent - 1))
        return replace(tensor, constant=1)  # as an attention mask is, and safe as a divisor

    def _extent_indexed(self, node: Node) -> int:
        shape = self.types[node.reads[0]].shape
        if node.op in ("index", "index_put"):
            return max(min(shape[: len(node.inputs[1] or ())]), 1)
        return max(min(shape) if node.op.endswith("_nd") else shape[node.attrs.get("dim", 0)], 1)

    def case_of(self, node: Node) -> Case:
        extents = dict.fromkeys(node.reads[1:], self._extent_indexed(node)) if node.op in _INDEXING else {}
        return node_case(node, {name: self._described(name, extents.get(name)) for name in node.reads})

    def cases(self) -> list[Case]:
        """The model as a suite: each distinct call once."""
        found: dict[Any, Case] = {}
        for layer in self.every_layer():
            if layer.unmapped:
                skip_reason = SkipReason.unsupported(layer.unmapped)
                found.setdefault(layer.kind, Case(layer.kind, (), name=layer.name, skip_reason=skip_reason))
            for node in layer.nodes:
                if (call := self.call_key(node)) not in found:
                    found[call] = self.case_of(node)
        return [replace(case, source=self.name) for case in found.values()]


def node_case(node: Node, tensors: Mapping[str, Tensor]) -> Case:
    return Case(node.op, tuple(node.arguments(tensors)), node.attrs, name=node.name)


def listed_sizes(dims: Mapping[str, int]) -> str:
    return ", ".join(f"{symbol}={size}" for symbol, size in dims.items())
