"""Compositions of commoner operators, for a library that lacks the one that a node became."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cases.errors import InvalidCallError, NotCoveredError
from cases.graph import Graph, Layer, Node
from cases.onnx.reading.site import Site, Value, only_if
from cases.registry import specs


def _times(n: Site, x: Value, factor: float) -> Value:
    return x if factor == 1 else n.call("mul", x, n.constant(factor, x.dtype))


def linear(n: Site, x: Value, weight: Value, bias: Value | None) -> Value:
    turned = (
        n.constant(n.known(weight).T.copy(), x.dtype) if n.is_known(weight) else n.permute(weight, [1, 0])
    )
    y = n.call("matmul", x, turned)
    return n.call("add", y, bias) if bias else y


def addmm(n: Site, x: Value, a: Value, b: Value, *, beta: float, alpha: float) -> Value:
    y = _times(n, n.call("matmul", a, b), alpha)
    return n.call("add", y, x, alpha=beta) if beta else y


def batch_norm(n: Site, x: Value, *parameters: Value, eps: float, training: bool, momentum: float) -> Value:
    column = (-1, *[1] * (x.ndim - 2))
    mean, variance, gain, shift = (n.known(one).astype(np.float64).reshape(column) for one in parameters)
    centred = n.call("add", x, n.constant(-mean, x.dtype))
    scaled = n.call("mul", centred, n.constant(gain / np.sqrt(variance + eps), x.dtype))
    return n.call("add", scaled, n.constant(shift, x.dtype))


def mean(n: Site, x: Value, *, dim: list[int], keepdim: bool) -> Value:
    count = math.prod(x.shape[axis] for axis in dim)
    only_if(count and x.dtype != "float16", "a sum that is empty, or may overflow where the mean does not")
    return _times(n, n.call("sum", x, dim=dim, keepdim=keepdim), 1 / count)


def swish(n: Site, x: Value, *, beta: float) -> Value:
    return n.call("mul", x, n.call("sigmoid", _times(n, x, beta)))


def hardswish(n: Site, x: Value) -> Value:
    return n.call("mul", x, n.call("hardsigmoid", x))


def mish(n: Site, x: Value) -> Value:
    return n.call("mul", x, n.call("tanh", n.call("softplus", x)))


_EQUIVALENTS: dict[str, Callable[..., Value]] = {
    one.__name__: one for one in (linear, addmm, batch_norm, mean, swish, hardswish, mish)
}


def recomposed(graph: Graph, layer: Layer, node: Node) -> Layer | None:
    """The layer with a composition in place of one of its calls, if there is one."""
    if node.op not in _EQUIVALENTS:
        return None
    spec, written = specs()[node.op], replace(layer, name=f"{node.name}~", nodes=[])
    values = {name: Value(name, graph.types[name].dtype, graph.types[name].shape) for name in node.reads}
    inputs = spec.padded(node.arguments(values))
    try:
        _EQUIVALENTS[node.op](Site(graph, written, {}), *inputs, **(spec.defaults | node.attrs))
    except (InvalidCallError, NotCoveredError):
        return None
    written.nodes[-1].outputs = node.outputs
    at = layer.nodes.index(node)
    return replace(layer, nodes=[*layer.nodes[:at], *written.nodes, *layer.nodes[at + 1 :]])
