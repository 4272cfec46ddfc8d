"""The nodes of a graph of our operators, and the form in which a library gets them."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cases.strict_json import encode
from cases.tensor import Tensor

Names = str | list[str] | None  # one input of a call: a value, a list of them, or nothing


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

    def renamed(self, names: Mapping[str, str]) -> "Node":
        """With other names for some of its values."""

        def new(name: str) -> str:
            return names.get(name, name)

        inputs = [
            list(map(new, item)) if isinstance(item, list) else item and new(item) for item in self.inputs
        ]
        return Node(self.name, self.op, inputs, list(map(new, self.outputs)), self.attrs)

    def arguments(self, values: Mapping[str, Any]) -> list[Any]:
        return [
            tuple(values[name] for name in item) if isinstance(item, list) else item and values[item]
            for item in self.inputs
        ]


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


def ancestors(nodes: Sequence[Node], names: Iterable[str], known: Container[str] = ()) -> list[Node]:
    """The nodes that it takes to compute these values from the `known` ones, in running order."""
    found, needed = [], set(names)
    for node in reversed(nodes):
        if needed.intersection(node.outputs):
            found.append(node)
            needed.update(name for name in node.reads if name not in known)
    return found[::-1]
