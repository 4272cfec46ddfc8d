"""Passes that merge a product or a convolution with its neighbours.

A pass is tried at each node. It returns the nodes that it rewrote, or nothing, or raises SkipError.
"""

import math

import numpy as np

from opsnn.graph.graph import Graph, SkipError, skip_unless
from opsnn.graph.node import CONVOLUTIONS, Node


def _sum_after(graph: Graph, node: Node) -> tuple[Node, str] | None:
    """The addition that reads a node's result, and what it adds."""
    add = graph.reader(node, "add")
    if add and add.attrs.get("alpha", 1) == 1 and add.inputs[0] != add.inputs[1]:
        return add, add.other_than(node.outputs[0])
    return None


def _is_bias(graph: Graph, name: str, result: str, count: int, axes_after: int) -> bool:
    if name not in graph.constants or graph.rank(name) > graph.rank(result):
        return False
    shape = graph.shape(name)
    return math.prod(shape) == count and shape[-1 - axes_after :] == (count, *[1] * axes_after)


def _with_activation(graph: Graph, matched: list[Node]) -> dict[str, str]:
    """Extends the match by the activation after it, and gives the fused kernel's attributes for that."""
    after = graph.reader(matched[-1], "relu", "gelu")
    if after is None or (len(matched) > 1 and not graph.is_private(*matched, after)):
        return {}
    matched.append(after)
    return {"activation": after.op, **after.attrs}


def _is_batched_convolution(graph: Graph, node: Node) -> bool:
    return node.op in CONVOLUTIONS and graph.rank(node.inputs[0]) == graph.rank(node.inputs[1])


def batch_norm_folding(graph: Graph, conv: Node) -> list[Node]:
    norm = graph.reader(conv, "batch_norm") if _is_batched_convolution(graph, conv) else None
    if norm is None or norm.inputs[0] != conv.outputs[0]:
        return []
    skip_unless(not norm.attrs.get("training"), "the normalisation is in training")
    graph.require_private(conv, norm)
    parameters = [conv.inputs[1], conv.input(2), *map(norm.input, range(1, 5))]
    skip_unless(all(name in graph.constants for name in parameters if name), "weights that are not constant")
    graph.require_one_dtype(conv.inputs[0], conv.inputs[1])
    folded = graph.folded("fold_batch_norm", parameters, eps=norm.attrs.get("eps", 1e-5))
    finite = all(np.isfinite(graph.constants[name]).all() for name in folded)
    skip_unless(finite, "the folded weights would not be finite")
    return graph.fuse([conv, norm], conv.op, [conv.inputs[0], *folded], conv.attrs)


def conv_bias_relu(graph: Graph, conv: Node) -> list[Node]:
    """A convolution, then any of: a bias, a residual, an activation."""
    if not _is_batched_convolution(graph, conv):
        return []
    (x, weight), bias, residual, matched = conv.inputs[:2], conv.input(2), None, [conv]
    result, spatial = conv.outputs[0], graph.rank(x) - 2
    found = _sum_after(graph, conv)
    lacks_bias = not bias and weight in graph.constants
    if found and lacks_bias and _is_bias(graph, found[1], result, graph.shape(weight)[0], spatial):
        bias = found[1]
        matched.append(found[0])
        found = _sum_after(graph, found[0])
    if found:
        try:
            graph.require_private(*matched, found[0])
            skip_unless(found[1] != result, "the addend is the convolution's own result")
            addend = graph.symbolic_shape(found[1])
            graph.require_same(addend, graph.symbolic_shape(result), "the addend has another shape")
            residual = found[1]
            matched.append(found[0])
        except SkipError:
            if len(matched) == 1:
                raise
    activation = _with_activation(graph, matched)
    if len(matched) == 1:
        return []
    graph.require_private(*matched)
    graph.require_one_dtype(x, weight, bias, residual)
    return graph.fuse(matched, "fused_conv", [[x], weight, bias, residual], conv.attrs | activation)


def concat_conv(graph: Graph, cat: Node) -> list[Node]:
    """The convolution reads the parts where they lie, so that they are never joined."""
    conv = graph.reader(cat, "fused_conv", *CONVOLUTIONS) if cat.op == "cat" else None
    if conv is None or conv.inputs[0] not in (cat.outputs[0], cat.outputs):
        return []
    parts, weight = cat.inputs[0], conv.inputs[1]
    rank = graph.rank(weight)
    along_channels = cat.attrs.get("dim", 0) % rank == 1 and all(graph.rank(part) == rank for part in parts)
    skip_unless(along_channels, "the parts are not joined along their channels")
    skip_unless(conv.attrs.get("groups", 1) == 1, "a grouped convolution")
    skip_unless(conv.reads.count(cat.outputs[0]) == 1, "the joined tensor is also the residual")
    graph.require_private(cat, conv)
    graph.require_one_dtype(*parts, weight)
    return graph.fuse([cat, conv], "fused_conv", [parts, *conv.inputs[1:]], conv.attrs)


def matmul_bias_gelu(graph: Graph, node: Node) -> list[Node]:
    """A product by a matrix, then a bias, an activation, or both."""
    if node.op not in ("matmul", "linear", "addmm") or node.attrs:
        return []
    bias, a, b = node.inputs if node.op == "addmm" else (node.input(2), *node.inputs[:2])
    if graph.rank(b) != 2:
        return []
    matched, transposed = [node], node.op == "linear"

    def suits(name: str) -> bool:
        return name in graph.constants and _is_bias(graph, name, a, graph.shape(b)[not transposed], 0)

    if not bias and (found := _sum_after(graph, node)) and suits(found[1]):
        bias = found[1]
        matched.append(found[0])
    activation = _with_activation(graph, matched)
    if len(matched) == 1:
        return []
    skip_unless(not bias or suits(bias), "the addend is not one constant for each column")
    graph.require_private(*matched)
    graph.require_one_dtype(a, b, bias)
    return graph.fuse(matched, "fused_matmul", [a, b, bias], {"transposed": transposed, **activation})


def add_relu(graph: Graph, add: Node) -> list[Node]:
    relu = graph.reader(add, "relu") if add.op == "add" else None
    if relu is None:
        return []
    graph.require_private(add, relu)
    graph.require_one_dtype(*add.inputs)
    return graph.fuse([add, relu], "add_relu", add.inputs, add.attrs)


def int8_matmul(graph: Graph, node: Node) -> list[Node]:
    """A product of two dequantised factors runs in int8. A bias and a quantisation after it join in."""
    if node.op != "matmul":
        return []
    left, right = (graph.writer(name, "dequantize") for name in node.inputs)
    if left is None or right is None:
        return []
    (a, row_scale), (b, column_scale) = left.inputs[:2], right.inputs[:2]
    skip_unless(graph.dtype(a) == graph.dtype(b) == "int8", "a dtype mismatch: the cube takes int8")
    skip_unless(not (left.input(2) or right.input(2)), "a zero point")
    skip_unless(graph.rank(a) >= 2 == graph.rank(b), "factors that are not matrices")
    by_column = column_scale in graph.constants and graph.rank(column_scale) == 1
    by_column = by_column and right.attrs.get("axis", 1) in (1, -1)
    fits = graph.number(row_scale) is not None and (by_column or graph.number(column_scale) is not None)
    skip_unless(fits, "scales that are not constant, or that vary along the sum")
    matched, bias, step = [node], None, None
    found = _sum_after(graph, node) if b in graph.constants else None
    if found and graph.is_private(node, found[0]) and _is_bias(graph, found[1], a, graph.shape(b)[1], 0):
        bias = found[1]
        matched.append(found[0])
    after = graph.reader(matched[-1], "quantize")
    is_plain = after and graph.number(after.inputs[1]) and not after.input(2)
    if after and is_plain and graph.is_private(*matched, after) and graph.dtype(after.outputs[0]) == "int8":
        step = after.inputs[1]
        matched.append(after)
    unneeded = sorted(
        {one for one in (left, right) if graph.is_private(one, node)}, key=lambda one: one.position
    )
    inputs = [a, b, *graph.folded("joint_scale", [row_scale, column_scale]), bias, step]
    dtype = graph.dtype(matched[-1].outputs[0])
    return graph.fuse([*unneeded, *matched], "fused_int8_matmul", inputs, {"dtype": dtype})
