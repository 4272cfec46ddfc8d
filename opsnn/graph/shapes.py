"""What is known of each value's shape before any call, when the signature leaves dimensions open.

An open dimension is a symbol. Equal symbols are equal in every call; of different ones nothing is known.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from opsnn.checks import axes_of
from opsnn.graph.node import CONVOLUTIONS, Node
from opsnn.windows import each_axis

Shape = tuple[Hashable, ...]

_BROADCASTING = ("add", "sub", "mul", "div", "pow", "maximum", "minimum", "where", "clamp")
_KEEPING = (
    *("relu", "leaky_relu", "gelu", "silu", "sigmoid", "tanh", "hardsigmoid", "hardswish", "erf", "sqrt"),
    *("neg", "cast", "quantize", "dequantize", "softmax", "batch_norm", "group_norm", "layer_norm"),
)


def is_static(shape: Iterable[Hashable]) -> bool:
    return all(isinstance(extent, int) for extent in shape)


def infer_shapes(
    given: Mapping[str, Any], signature: Sequence[Any], nodes: Iterable[Node]
) -> dict[str, Shape]:
    """The graph's `types` are those of one call. They count only where no open dimension has a say."""
    shapes: dict[str, Shape] = {name: tuple(shape) for name, (_, shape) in given["types"].items()}

    def opened(name: str, known: Iterable[Hashable]) -> Shape:
        return tuple((name, axis) if extent is None else extent for axis, extent in enumerate(known))

    for name, (_, shape) in zip(given["inputs"], signature, strict=True):
        shapes[name] = opened(name, shape)
    for node in nodes:
        inputs = [shapes[name] for name in node.reads]
        if not all(map(is_static, inputs)):
            for name in node.outputs:
                shapes[name] = opened(name, _result(node, inputs, shapes[name]))
    return shapes


def _result(node: Node, inputs: list[Shape], example: Shape) -> Shape:
    """None for a dimension that is related to no other."""
    x, last = inputs[0], inputs[-1]
    if node.op in _KEEPING:
        return x
    if node.op in _BROADCASTING:
        return _broadcast(*inputs)
    if node.op == "permute":
        return tuple(x[axis] for axis in node.attrs["dims"])
    if node.op == "matmul" and min(len(x), len(last)) >= 2:
        return (*_broadcast(x[:-2], last[:-2]), x[-2], last[-1])
    if node.op == "linear" and len(inputs[1]) == 2:
        return (*x[:-1], inputs[1][0])
    if node.op == "addmm":
        return inputs[1][0], last[1]
    if node.op == "index" and len(inputs) == 2 and len(example) == len(last) + len(x) - 1:
        return (*[None] * len(last), *x[1:])
    if node.op == "mean" and node.attrs.get("keepdim"):
        reduced = axes_of(node.attrs.get("dim"), len(x))
        return tuple(1 if axis in reduced else extent for axis, extent in enumerate(x))
    if node.op in CONVOLUTIONS and len(x) == len(inputs[1]) and is_static(inputs[1]):
        return (x[0], inputs[1][0], *_swept(node.attrs, x[2:], inputs[1][2:], example[2:]))
    if node.op in ("max_pool2d", "avg_pool2d"):
        return (*x[:-2], *(example[-2:] if is_static(x[-2:]) else (None, None)))
    return (None,) * len(example)


def _broadcast(*shapes: Shape) -> Shape:
    result: list[Hashable] = []
    for lined_up in zip_longest(*map(reversed, shapes), fillvalue=1):
        extents = set(lined_up) - {1} or {1}
        fixed = [extent for extent in extents if isinstance(extent, int)]
        result.append(fixed[0] if fixed else extents.pop() if len(extents) == 1 else None)
    return tuple(reversed(result))


def _swept(attrs: Mapping[str, Any], extents: Shape, kernel: Sequence[Any], example: Shape) -> Shape:
    """Two convolutions of one extent agree if they have the same stride and lose as much at the edges."""
    padding = attrs.get("padding", 0)
    if padding == "same":
        return extents
    given = {"stride": 1, "dilation": 1, **attrs, "padding": 0 if padding == "valid" else padding}
    windows = (each_axis(name, given[name], len(kernel)) for name in ("stride", "dilation", "padding"))
    result = []
    for extent, size, taps, stride, gap, pad in zip(extents, example, kernel, *windows, strict=True):
        lost = (taps - 1) * gap - (2 * pad if isinstance(pad, int) else sum(pad))
        result.append(
            size
            if isinstance(extent, int)
            else extent
            if (stride, lost) == (1, 0)
            else (extent, stride, lost)
        )
    return tuple(result)
