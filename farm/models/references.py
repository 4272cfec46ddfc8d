"""What a model's nodes should give, in the precision of its file."""

from dataclasses import replace

import numpy as np

import cases
from cases import Expectation, Tensor
from cases.defining.nodes import Node
from cases.dtypes import NUMPY, Array
from cases.graph import Graph, node_case
from farm.models.reading import Values


def case_on(node: Node, values: Values) -> cases.Case:
    return node_case(node, {name: Tensor(values[name].dtype.name, values[name].shape) for name in node.reads})


def values_of(expectation: Expectation) -> list[Array]:
    with np.errstate(all="ignore"):
        return [one.value.reshape(one.shape).astype(NUMPY[one.dtype]) for one in expectation.expected]


def reference(graph: Graph, node: Node, values: Values) -> list[Array]:
    """Nothing, if it has no answer for these values.

    It stays in float32 where the graph was narrowed. Or else an overflow there would pass for right.
    """
    wide = {name: graph.widened(values[name]) for name in node.reads}
    if graph.narrowed and node.attrs.get("dtype") == graph.narrowed:
        node = replace(node, attrs=node.attrs | {"dtype": "float32"})
    return values_of(cases.expect(case_on(node, wide), node.arguments(wide)))
