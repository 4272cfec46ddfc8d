"""Passes that find an operator which an exporter wrote out as arithmetic."""

import math

from opsnn.graph.graph import Graph
from opsnn.graph.node import Node

# How far a constant of each dtype may lie from the number that it stands for.
_ROUNDING = {"float16": 2**-10, "bfloat16": 2**-7}


def _by_number(graph: Graph, node: Node | None, number: float) -> str | None:
    """The other operand, if this node's is that number."""
    if node is None or node.attrs:
        return None
    for x, constant in [node.inputs] if node.op == "div" else [node.inputs, node.inputs[::-1]]:
        found, tolerance = graph.number(constant), _ROUNDING.get(graph.dtype(constant), 2**-22)
        if found is not None and math.isclose(found, number, rel_tol=tolerance):
            return str(x)
    return None


def gelu_idiom(graph: Graph, erf: Node) -> list[Node]:
    """x * (1 + erf(x / sqrt(2))) * 0.5, with the factors in any order."""
    scaled = graph.writer(erf.inputs[0], "div", "mul") if erf.op == "erf" else None
    x = scaled and _by_number(graph, scaled, math.sqrt(2 if scaled.op == "div" else 0.5))
    raised = graph.reader(erf, "add")
    first = raised and graph.reader(raised, "mul")
    if not (scaled and x and raised and first and _by_number(graph, raised, 1)):
        return []
    factor, second = first.other_than(raised.outputs[0]), graph.reader(first, "mul")
    halved = graph.writer(factor, "mul")
    if halved and _by_number(graph, halved, 0.5) == x:
        matched = [scaled, erf, raised, halved, first]
    elif second and (
        (factor == x and _by_number(graph, second, 0.5))
        or (_by_number(graph, first, 0.5) and second.other_than(first.outputs[0]) == x)
    ):
        matched = [scaled, erf, raised, first, second]
    else:
        return []
    if graph.rank(matched[-1].outputs[0]) != graph.rank(x):
        return []
    graph.require_private(*matched)
    graph.require_one_dtype(x, matched[-1].outputs[0])
    return graph.fuse(matched, "gelu", [x], {})


def _is_row_mean(graph: Graph, node: Node) -> bool:
    last = (-1, [-1], [graph.rank(node.inputs[0]) - 1]) if node.op == "mean" else ()
    return node.attrs.get("dim") in last and bool(node.attrs.get("keepdim"))


def layer_norm_idiom(graph: Graph, mean: Node) -> list[Node]:
    """(x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + eps) * weight + bias, over the last axis."""
    if not _is_row_mean(graph, mean):
        return []
    matched, x = [mean], mean.inputs[0]
    for op in ("sub", "pow", "mean", "add", "sqrt", "div", "mul", "add"):
        if (following := graph.reader(matched[-1], op)) is None:
            return []
        matched.append(following)
    _, centred, squared, variance, padded, root, normal, scaled, shifted = matched
    eps = graph.number(padded.other_than(variance.outputs[0]))
    weight, bias = scaled.other_than(normal.outputs[0]), shifted.other_than(scaled.outputs[0])
    if not (
        centred.inputs == [x, *mean.outputs]
        and squared.attrs == {"exponent": 2}
        and _is_row_mean(graph, variance)
        and normal.inputs == [*centred.outputs, *root.outputs]
        and not any(node.attrs for node in (centred, padded, normal, shifted))
        and eps is not None
        and graph.shape(weight) == graph.shape(bias)
    ):
        return []
    graph.require_same(graph.shape(weight), graph.symbolic_shape(x)[-1:], "a weight that is not one row")
    graph.require_private(*matched)
    graph.require_one_dtype(x, weight, bias)
    attrs = {"normalized_shape": list(graph.shape(weight)), "eps": eps}
    return graph.fuse(matched, "layer_norm", [x, weight, bias], attrs)
