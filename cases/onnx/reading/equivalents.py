"""Compositions of commoner operators, for a library that lacks the one that a node became."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cases.catalogue import specs
from cases.defining.nodes import Node
from cases.dtypes import is_float
from cases.errors import InvalidCallError, NotCoveredError
from cases.graph import Graph, Layer
from cases.onnx.reading.site import Site, Value, only_if, value_named

_EQUIVALENTS: dict[str, Callable[..., Value]] = {}


def equivalent(function: Callable[..., Value]) -> Callable[..., Value]:
    """It is named after the operator that it replaces. Its own calls may be replaced in turn."""
    _EQUIVALENTS[function.__name__.rstrip("_")] = function
    return function


@equivalent
def linear(n: Site, x: Value, weight: Value, bias: Value | None) -> Value:
    turned = (
        n.constant(n.known(weight).T.copy(), x.dtype) if n.is_known(weight) else n.permute(weight, [1, 0])
    )
    y = n.call("matmul", x, turned)
    return n.call("add", y, bias) if bias else y


@equivalent
def addmm(n: Site, x: Value, a: Value, b: Value, *, beta: float, alpha: float) -> Value:
    y = n.times(n.call("matmul", a, b), alpha)
    return n.call("add", y, x, alpha=beta) if beta else y


@equivalent
def batch_norm(n: Site, x: Value, *parameters: Value, eps: float, training: bool, momentum: float) -> Value:
    column = (-1, *[1] * (x.ndim - 2))
    mean, variance, gain, shift = (n.known(one).astype(np.float64).reshape(column) for one in parameters)
    centred = n.call("add", x, n.constant(-mean, x.dtype))
    scaled = n.call("mul", centred, n.constant(gain / np.sqrt(variance + eps), x.dtype))
    return n.call("add", scaled, n.constant(shift, x.dtype))


@equivalent
def mean(n: Site, x: Value, *, dim: list[int], keepdim: bool) -> Value:
    count = math.prod(x.shape[axis] for axis in dim)
    only_if(count and x.dtype != "float16", "a sum that is empty, or may overflow where the mean does not")
    return n.times(n.call("sum", x, dim=dim, keepdim=keepdim), 1 / count)


@equivalent
def swish(n: Site, x: Value, *, beta: float) -> Value:
    return n.call("mul", x, n.call("sigmoid", n.times(x, beta)))


@equivalent
def hardswish(n: Site, x: Value) -> Value:
    return n.call("mul", x, n.call("hardsigmoid", x))


@equivalent
def mish(n: Site, x: Value) -> Value:
    return n.call("mul", x, n.call("tanh", n.call("softplus", x)))


@equivalent
def silu(n: Site, x: Value) -> Value:
    return n.call("mul", x, n.call("sigmoid", x))


@equivalent
def gelu(n: Site, x: Value, *, approximate: str) -> Value:
    if approximate == "none":
        odd = n.call("erf", n.times(x, math.sqrt(0.5)))
    else:
        slope = n.plus(n.times(n.call("mul", x, x), 0.044715), 1)
        odd = n.call("tanh", n.call("mul", n.times(x, math.sqrt(2 / math.pi)), slope))
    return n.call("mul", n.times(x, 0.5), n.plus(odd, 1))


@equivalent
def relu(n: Site, x: Value) -> Value:
    return n.call("maximum", x, n.constant(0, x.dtype))


@equivalent
def leaky_relu(n: Site, x: Value, *, negative_slope: float) -> Value:
    only_if(negative_slope, "a slope of 0, which would make NaN of -Inf")
    below = n.call("minimum", x, n.constant(0, x.dtype))
    return n.call("add", n.call("relu", x), n.times(below, negative_slope))


@equivalent
def hardsigmoid(n: Site, x: Value, *, alpha: float, beta: float) -> Value:
    return n.call("clamp", n.plus(n.times(x, alpha), beta), min=0, max=1)


@equivalent
def clamp(n: Site, x: Value, *tensors: Value | None, **numbers: float | None) -> Value:
    for op, bound, number in zip(
        ("maximum", "minimum"), tensors, (numbers["min"], numbers["max"]), strict=True
    ):
        if bound or number is not None:
            x = n.call(op, x, bound or n.constant(number, x.dtype))
    return x


@equivalent
def sub(n: Site, x: Value, y: Value, *, alpha: float) -> Value:
    return n.call("add", x, y, alpha=-alpha)


@equivalent
def neg(n: Site, x: Value) -> Value:
    only_if(is_float(x.dtype), "whole numbers, which may have no -1")
    return n.times(x, -1)


@equivalent
def reciprocal(n: Site, x: Value) -> Value:
    return n.call("div", n.constant(1, x.dtype), x)


@equivalent
def pow_(n: Site, x: Value, y: Value | None, *, exponent: float | None) -> Value:
    only_if(exponent in (2, 3), "another power than a square or a cube")
    square = n.call("mul", x, x)
    return square if exponent == 2 else n.call("mul", square, x)


def _below_largest(n: Site, x: Value, dim: int) -> tuple[Value, Value, Value]:
    """In float32: the distances from the largest element, their powers, and the sum of those."""
    wide = n.cast(x, "float32")
    shifted = n.call("sub", wide, n.call("amax", wide, dim=dim, keepdim=True))
    powers = n.call("exp", shifted)
    return shifted, powers, n.call("sum", powers, dim=dim, keepdim=True)


@equivalent
def softmax(n: Site, x: Value, *, dim: int, dtype: None) -> Value:
    _, powers, total = _below_largest(n, x, dim)
    return n.cast(n.call("div", powers, total), x.dtype)


@equivalent
def log_softmax(n: Site, x: Value, *, dim: int, dtype: None) -> Value:
    shifted, _, total = _below_largest(n, x, dim)
    return n.cast(n.call("sub", shifted, n.call("log", total)), x.dtype)


def _normalised(n: Site, x: Value, axes: int, eps: float, *, centre: bool) -> Value:
    """Over the last axes, and in float32, where a square does not overflow."""
    y, over = n.cast(x, "float32"), {"dim": list(range(-axes, 0)), "keepdim": True}
    y = n.call("sub", y, n.call("mean", y, **over)) if centre else y
    spread = n.call("sqrt", n.plus(n.call("mean", n.call("mul", y, y), **over), eps))
    return n.cast(n.call("div", y, spread), x.dtype)


def _scaled(n: Site, y: Value, weight: Value | None, bias: Value | None = None) -> Value:
    y = n.call("mul", y, weight) if weight else y
    return n.call("add", y, bias) if bias else y


@equivalent
def layer_norm(
    n: Site, x: Value, *parameters: Value | None, normalized_shape: list[int], eps: float
) -> Value:
    return _scaled(n, _normalised(n, x, len(normalized_shape), eps, centre=True), *parameters)


@equivalent
def rms_norm(n: Site, x: Value, weight: Value | None, *, normalized_shape: list[int], eps: float) -> Value:
    return _scaled(n, _normalised(n, x, len(normalized_shape), eps, centre=False), weight)


@equivalent
def group_norm(n: Site, x: Value, *parameters: Value, num_groups: int, eps: float) -> Value:
    y = _normalised(n, n.reshape(x, [x.shape[0], num_groups, -1]), 1, eps, centre=True)
    column = [x.shape[1], *[1] * (x.ndim - 2)]
    return _scaled(n, n.reshape(y, x.shape), *(n.reshape(one, column) for one in parameters))


@equivalent
def instance_norm(
    n: Site, x: Value, mean: None, variance: None, *parameters: Value, eps: float, **_: object
) -> Value:
    return n.call("group_norm", x, *parameters, num_groups=x.shape[1], eps=eps)


@equivalent
def conv1d(n: Site, x: Value, weight: Value, bias: Value | None, *, groups: int, **window: Any) -> Value:
    """As an image of one row."""
    planes = [n.reshape(one, [*one.shape[:2], 1, one.shape[2]]) for one in (x, weight)]
    stride, dilation, [padding] = window["stride"], window["dilation"], window["padding"]
    sides = [[0, 0] if isinstance(padding, list) else 0, padding]
    y = n.call(
        "conv2d", *planes, bias, groups=groups, stride=[1, *stride], dilation=[1, *dilation], padding=sides
    )
    return n.reshape(y, [*y.shape[:2], y.shape[3]])


@equivalent
def index(n: Site, x: Value, indices: tuple[Value, ...]) -> Value:
    only_if(len(indices) == 1, "indices along several axes")
    flat = n.reshape(indices[0], [math.prod(indices[0].shape)])
    from_start = n.call("remainder", n.cast(flat, "int32"), n.constant(x.shape[0], "int32"))
    picked = n.call("index_select", x, n.cast(from_start, "int64"), dim=0)
    return n.reshape(picked, [*indices[0].shape, *x.shape[1:]])


def recomposed(graph: Graph, layer: Layer, node: Node) -> Layer | None:
    """The layer with a composition in place of one of its calls, if there is one."""
    if node.op not in _EQUIVALENTS:
        return None
    spec, written = specs()[node.op], replace(layer, name=f"{node.name}~", nodes=[])
    values = {name: value_named(graph, name) for name in node.reads}
    inputs = spec.padded(node.arguments(values))
    try:
        y = _EQUIVALENTS[node.op](Site(graph, written, {}), *inputs, **(spec.defaults | node.attrs))
    except (InvalidCallError, NotCoveredError):
        return None
    if not written.nodes or graph.types[y.name] != graph.types[node.outputs[0]]:
        return None
    written.nodes[-1].outputs = node.outputs
    at = layer.nodes.index(node)
    return replace(layer, nodes=[*layer.nodes[:at], *written.nodes, *layer.nodes[at + 1 :]])
