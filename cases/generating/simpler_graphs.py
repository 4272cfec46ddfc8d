"""Candidates for a simpler graph: fewer nodes, smaller shapes, and plainer attributes."""

from collections.abc import Iterator
from dataclasses import replace

from cases.case import Case
from cases.catalogue import specs
from cases.defining.node_lists import NodeList
from cases.defining.nodes import Node, ancestors
from cases.dtypes import is_float
from cases.generating.simpler import Candidates, in_shape
from cases.tensor import Tensor

_SHAPE_ATTRS = ("shape", "size", "normalized_shape")


def node_list_of(case: Case) -> NodeList | None:
    """None unless the case is a legal graph that lists its nodes."""
    spec = specs().get(case.op)
    return (
        NodeList.of(case.inputs, case.attrs) if spec and spec.lists_nodes and not case.inferred[1] else None
    )


def _with_graph(case: Case, graph: NodeList) -> Case:
    inputs, attrs = graph.call()
    switch = {"fused": False} if not case.attrs.get("fused", True) else {}
    return replace(case, inputs=inputs, attrs=attrs | switch)


def _giving(graph: NodeList, nodes: list[Node], outputs: list[str]) -> NodeList:
    return replace(graph, nodes=ancestors(nodes, outputs), also_outputs=outputs)


def _fewer_nodes(graph: NodeList) -> Iterator[NodeList]:
    nodes, outputs, types = graph.nodes, graph.outputs, graph.types()
    for node in nodes:
        yield _giving(graph, nodes, node.outputs)
    for dropped in outputs:
        yield _giving(graph, nodes, [name for name in outputs if name != dropped])
    for node in reversed(nodes):
        others, name = [one for one in nodes if one is not node], node.outputs[0]
        for span in ((-2, 2), (0.5, 2)) if is_float(types[name].dtype) else (None,):
            fed = replace(graph, inputs=graph.inputs | {name: replace(types[name], range=span)})
            yield _giving(fed, others, outputs)
        for read in node.reads:
            bypassed = [one.renamed({name: read}) for one in others]
            yield _giving(graph, bypassed, [read if one == name else one for one in outputs])


def _with_extent(graph: NodeList, old: int, new: int) -> NodeList:
    def changed(extents: list[int]) -> list[int]:
        return [new if extent == old else extent for extent in extents]

    def resized(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: in_shape(x, tuple(changed(list(x.shape)))) for name, x in tensors.items()}

    nodes = [
        replace(
            node,
            attrs={k: changed(v) if k in _SHAPE_ATTRS and _extents(v) else v for k, v in node.attrs.items()},
        )
        for node in graph.nodes
    ]
    return NodeList(resized(graph.inputs), resized(graph.constants), nodes, graph.also_outputs)


def _smaller_shapes(graph: NodeList) -> Iterator[NodeList]:
    """The shrinker's own pass over extents does not see the shapes that nodes state."""
    stated = {n for node in graph.nodes for name in _SHAPE_ATTRS for n in _extents(node.attrs.get(name))}
    for old in sorted(stated, reverse=True):
        yield from (_with_extent(graph, old, new) for new in (1, 2, old // 2) if 0 < new < old)


def _extents(value: object) -> list[int]:
    return value if isinstance(value, list) else []


def _fewer_attributes(graph: NodeList) -> Iterator[NodeList]:
    for at, node in enumerate(graph.nodes):
        for dropped in node.attrs:
            plainer = replace(node, attrs={k: v for k, v in node.attrs.items() if k != dropped})
            yield replace(graph, nodes=[*graph.nodes[:at], plainer, *graph.nodes[at + 1 :]])


def graphs(case: Case) -> Candidates:
    if not case.before and (graph := node_list_of(case)):
        for simpler in (_fewer_nodes, _smaller_shapes, _fewer_attributes):
            yield from (_with_graph(case, one) for one in simpler(graph) if one.nodes)
