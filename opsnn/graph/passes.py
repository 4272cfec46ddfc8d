"""The passes, in their order, and those of them that fuse nothing."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opsnn.graph import fusions, idioms
from opsnn.graph.graph import Graph, SkipError
from opsnn.graph.node import CONVOLUTIONS, Node

_RESHAPES = ("reshape", "flatten", "squeeze", "unsqueeze", "slice", "broadcast_to")
_REORDERING = ("permute", "transpose", "fused_conv", *CONVOLUTIONS, "max_pool2d", "avg_pool2d")


def constant_folding(graph: Graph, node: Node) -> list[Node]:
    if not all(name in graph.constants for name in node.reads):
        return []
    graph.constants.update(zip(node.outputs, graph.evaluate(node, graph.constants), strict=True))
    graph.remove(node)
    return [node]


def weight_layout(graph: Graph, conv: Node) -> list[Node]:
    """Filters are stored with their channels last, as the cube reads them, and not reordered in each call."""
    if conv.op not in ("fused_conv", *CONVOLUTIONS) or (weight := conv.inputs[1]) not in graph.constants:
        return []
    [stored] = graph.folded("permute", [weight], dims=[0, *range(2, graph.rank(weight)), 1])
    graph.constants[weight] = np.moveaxis(graph.constants.pop(stored), -1, 1)
    return [conv]


def views(graph: Graph, node: Node) -> list[Node]:
    """A reshape or a slice only describes its input anew."""
    return _keep_view(node) if node.op in _RESHAPES else []


def layouts(graph: Graph, node: Node) -> list[Node]:
    """A result stays in the order of axes that it has. So a conversion and its inverse both cost nothing."""
    return _keep_view(node) if node.op in _REORDERING else []


def _keep_view(node: Node) -> list[Node]:
    node.keeps_view = True
    return [node]


PASSES = {
    rewrite.__name__: rewrite
    for rewrite in (
        fusions.int8_matmul,  # before its weights are folded back into reals
        constant_folding,
        idioms.gelu_idiom,
        idioms.layer_norm_idiom,
        fusions.batch_norm_folding,
        fusions.conv_bias_relu,
        fusions.concat_conv,
        fusions.matmul_bias_gelu,
        fusions.add_relu,
        weight_layout,
        views,
        layouts,
    )
}


def chosen(switches: bool | Mapping[str, bool]) -> list[str]:
    """The passes that are on: all, none, or all but those that are named with false."""
    if isinstance(switches, bool):
        return list(PASSES) * switches
    if unknown := switches.keys() - PASSES:
        raise ValueError(f"passes: there is no {min(unknown)}; there are {', '.join(PASSES)}")
    return [name for name in PASSES if switches.get(name, True)]


def rewrite(graph: Graph, name: str) -> dict[str, list[Any]]:
    """Try one pass at every node. Says what it rewrote, and what it left and why."""
    applied, skipped = [], []
    for position in list(graph.nodes):
        if node := graph.nodes.get(position):
            try:
                if matched := PASSES[name](graph, node):
                    applied.append([member for one in matched for member in one.members])
            except SkipError as why:
                skipped.append({"node": node.name, "why": str(why)})
    return {"applied": applied, "skipped": skipped}
