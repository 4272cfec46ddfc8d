"""Any graph as a case: its inputs are x0, x1 and so on, its constants c0, c1, and `nodes` lists its nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from cases.defining.draw import Call, Draw
from cases.defining.graph_references import carry_bounds, infer_types, with_one_rounding
from cases.defining.node_text import node_text, parse_node
from cases.defining.nodes import Node, graph_json
from cases.defining.registry import GRAPH_FAMILY, operator
from cases.dtypes import is_float
from cases.errors import NotCoveredError, require
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Inputs, Tensor, tensors_of

MOST_NODES = 1000
_Tensors = Sequence[Tensor]


def _named(prefix: str, items: Sequence[Any] | None) -> dict[str, Any]:
    return {f"{prefix}{at}": item for at, item in enumerate(items or ())}


@dataclass(frozen=True)
class NodeList:
    inputs: dict[str, Tensor]
    constants: dict[str, Tensor]
    nodes: list[Node]
    also_outputs: Sequence[str] = ()

    @classmethod
    def of(cls, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> Self:
        """Of a case's inputs and attributes."""
        fed, constants, *_ = *inputs, None
        require(0 < len(attrs["nodes"]) <= MOST_NODES, f"a graph has 1 to {MOST_NODES:,} nodes")
        nodes = list(map(parse_node, attrs["nodes"]))
        return cls(_named("x", fed), _named("c", constants), nodes, attrs.get("also_outputs") or ())

    @property
    def outputs(self) -> list[str]:
        """The results that no node reads, and those that are named, in the order of their nodes."""
        hidden = {name for node in self.nodes for name in node.reads}.difference(self.also_outputs)
        return [name for node in self.nodes for name in node.outputs if name not in hidden]

    def types(self) -> dict[str, Tensor]:
        return infer_types(self.nodes, self.inputs | self.constants)

    def call(self) -> Call:
        """As a case holds it: without the tensors that no node reads, and with every name in its order."""
        read = dict.fromkeys(name for node in self.nodes for name in node.reads)
        fed, constants = ([name for name in read if name in side] for side in (self.inputs, self.constants))
        results = [name for node in self.nodes for name in node.outputs]
        groups = {"x": fed, "c": constants, "t": results}
        names = {old: new for prefix, olds in groups.items() for new, old in _named(prefix, olds).items()}
        attrs: dict[str, Any] = {"nodes": [node_text(node.renamed(names)) for node in self.nodes]}
        if also := [names[name] for name in results if name in self.also_outputs and name in read]:
            attrs["also_outputs"] = also
        inputs = tuple(self.inputs[name] for name in fed), tuple(self.constants[name] for name in constants)
        return Call(inputs if constants else inputs[:1], attrs)


class ListedGraph:
    """The `graph` of every spec whose cases list their nodes."""

    def to_json(self, inputs: Inputs, attrs: Mapping[str, Any]) -> dict[str, Any]:
        graph = NodeList.of(inputs, attrs)
        return graph_json(graph.nodes, graph.types(), [*graph.inputs], [*graph.constants], graph.outputs)


def _outputs(inputs: _Tensors, constants: _Tensors | None, **attrs: Any) -> list[Output]:
    graph = NodeList.of((inputs, constants), attrs)
    types = graph.types()
    require(bool(inputs), "a graph needs an input")
    require(types.keys() >= set(graph.also_outputs), "also_outputs must name results of nodes")
    reals = {tensor.dtype for tensor in types.values() if is_float(tensor.dtype)}
    if "float64" in reals and len(reals) > 1:
        raise NotCoveredError("the farm has no bound for a graph that mixes float64 with other floats")
    return [Output(types[name].dtype, types[name].shape) for name in graph.outputs]


def _work(inputs: _Tensors, constants: _Tensors | None, **attrs: Any) -> int:
    largest = max(tensor.size for tensor in tensors_of((tuple(inputs), tuple(constants or ()))))
    return len(attrs["nodes"]) * largest


def listed_graph(name: str, summary: str, draw: Callable[[Draw], Call], **options: Any) -> None:
    """Makes a spec whose generator lists nodes. All such specs take any graph, and judge it alike."""

    def reference(
        inputs: list[Approx],
        constants: list[Approx] | None = None,
        *,
        nodes: list[str],
        also_outputs: list[str] | None = None,
        fused: bool = True,
    ) -> list[Approx]:
        kinds = [[Tensor(x.dtype, x.shape) for x in side or ()] for side in (inputs, constants)]
        graph = NodeList.of(kinds, {"nodes": nodes, "also_outputs": also_outputs})
        # A sound pass may fold constants, move a factor, or add terms in another order.
        given = _named("x", inputs) | _named("c", constants)
        loose = {label: with_one_rounding(x) for label, x in given.items()}
        values = carry_bounds(graph.nodes, graph.types(), loose)
        return [values[label] for label in graph.outputs]

    reference.__doc__ = summary
    operator(
        GRAPH_FAMILY, name=name, outputs=_outputs, draw=draw, work=_work, graph=ListedGraph(), **options
    )(reference)
