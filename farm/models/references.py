"""What a model's nodes should give, in the precision of its file."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

import cases
from cases import Expectation, Tensor
from cases.defining.nodes import Node
from cases.dtypes import NUMPY, Array
from cases.graph import Graph, Values, node_case


def types_of(names: Iterable[str], values: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: Tensor(values[name].dtype.name, values[name].shape) for name in names}


def case_on(node: Node, values: Mapping[str, Array]) -> cases.Case:
    return node_case(node, types_of(node.reads, values))


def values_of(expectation: Expectation) -> list[Array]:
    with np.errstate(all="ignore"):
        return [one.value.reshape(one.shape).astype(NUMPY[one.dtype]) for one in expectation.expected]


def expectation_of(graph: Graph, node: Node, values: Mapping[str, Array]) -> Expectation:
    """It stays in float32 where the graph was narrowed. Or else an overflow there would pass for right."""
    wide = {name: graph.widened(values[name]) for name in node.reads}
    if graph.narrowed and node.attrs.get("dtype") == graph.narrowed:
        node = replace(node, attrs=node.attrs | {"dtype": "float32"})
    return cases.expect(case_on(node, wide), node.arguments(wide))


def reference(graph: Graph, node: Node, values: Mapping[str, Array]) -> list[Array]:
    """Nothing, if it has no answer for these values."""
    return values_of(expectation_of(graph, node, values))


def by_reference(graph: Graph, nodes: Iterable[Node], given: Values) -> ChainMap[str, Array] | None:
    """The nodes' results, over the given values. None if one has no answer."""
    values = ChainMap[str, Array]({}, given)
    for node in nodes:
        if not (results := reference(graph, node, values)):
            return None
        values.update(zip(node.outputs, results, strict=True))
    return values
