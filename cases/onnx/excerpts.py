"""Some nodes of a model's file, as they stand there, in a model of their own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from cases.dtypes import NUMPY
from cases.graph import Graph, Layer
from cases.onnx.builder import type_code
from cases.onnx_model import OnnxModel


class Excerpt(NamedTuple):
    model: OnnxModel
    # Our names for the model's inputs and outputs. A sequence of known length stands as its members.
    inputs: list[str]
    outputs: list[str]


class _Writer:
    """The file's nodes know nothing of a narrowed graph, so its values are float32 here."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []
        self.inputs: list[tuple[ValueInfoProto, str]] = []
        self.outputs: list[tuple[ValueInfoProto, str]] = []

    def _declared(self, label: str, name: str, *, with_shape: bool) -> tuple[ValueInfoProto, str]:
        tensor = self.graph.types[name]
        dtype = "float32" if tensor.dtype == self.graph.narrowed else tensor.dtype
        if dtype not in NUMPY or (name in self.graph.guessed and not with_shape):
            return helper.make_empty_tensor_value_info(label), name
        return helper.make_tensor_value_info(
            label, type_code(dtype), tensor.shape if with_shape else None
        ), name

    def _members(self, label: str, name: str) -> dict[str, str]:
        return {f"{label}[{at}]": member for at, member in enumerate(self.graph.sequences[name])}

    def feed(self, label: str, name: str) -> None:
        graph = self.graph
        if name in graph.sequences:
            for member in (members := self._members(label, name)).items():
                self.feed(*member)
            kind = "SequenceConstruct" if members else "SequenceEmpty"
            self.nodes.append(helper.make_node(kind, list(members), [label]))
        elif name in graph.constants:
            self.weights.append(
                numpy_helper.from_array(graph.unrounded.get(name, graph.constants[name]), label)
            )
        else:
            self.inputs.append(self._declared(label, name, with_shape=True))

    def give(self, label: str, name: str) -> None:
        if name not in self.graph.sequences:
            self.outputs.append(self._declared(label, name, with_shape=False))
            return
        for at, member in enumerate(self.graph.sequences[name]):
            place, result = f"{label} position {at}", f"{label} member {at}"
            self.weights.append(numpy_helper.from_array(np.array(at, np.int64), place))
            self.nodes.append(helper.make_node("SequenceAt", [label, place], [result]))
            self.give(result, member)


def _with_producers(graph: Graph, layers: Sequence[Layer]) -> Sequence[Layer]:
    """A value that the farm cannot hold is computed again by each excerpt that reads it."""
    needed = {name for layer in layers for name in layer.reads.values() if not graph.holds(name)}
    needed.difference_update(name for layer in layers for name in layer.writes.values())
    producers = (
        [layer for layer in graph.layers if not needed.isdisjoint(layer.writes.values())] if needed else []
    )
    return _with_producers(graph, [*producers, *layers]) if producers else layers


def excerpt(graph: Graph, layers: Sequence[Layer], outputs: dict[str, str]) -> Excerpt:
    """`outputs` are by the file's names. Constants stay constants, since an optimiser looks for them."""
    layers = _with_producers(graph, layers)
    writer, written = _Writer(graph), {label for layer in layers for label in layer.writes}
    needed = {label: name for layer in layers for label, name in layer.reads.items()} | outputs
    for label, name in needed.items():
        if label not in written:
            writer.feed(label, name)
    writer.nodes += [layer.source for layer in layers]
    for label, name in outputs.items():
        writer.give(label, name)
    fed, given = ([declared for declared, _ in side] for side in (writer.inputs, writer.outputs))
    body = helper.make_graph(writer.nodes, "excerpt", fed, given)
    domains = {"", *(layer.source.domain for layer in graph.every_layer(layers))}
    opsets = [
        helper.make_opsetid(domain, version) for domain, version in graph.opsets.items() if domain in domains
    ]
    model = helper.make_model(
        body, opset_imports=opsets, ir_version=helper.find_min_ir_version_for(opsets, True)
    )
    model.graph.initializer.extend(writer.weights)  # only now, since each `make_` copies what it is given
    return Excerpt(
        OnnxModel(model.SerializeToString(), [one.name for one in fed]),
        *([name for _, name in side] for side in (writer.inputs, writer.outputs)),
    )
