"""The shapes of a model's inputs: as it states them, as they are fed, or by the sizes of their dimensions."""

import math
from collections.abc import Mapping, Sequence

import onnx

from cases.dtypes import Array
from cases.errors import unknown
from cases.graph import Graph
from cases.onnx.reading.site import MOST_ELEMENTS, Value, declare, dtype_of

BATCH, OTHER_EXTENT = 1, 32  # for a symbolic dimension that nobody sized


def require_room(what: str, shape: Sequence[int]) -> None:
    if min(shape, default=0) < 0 or math.prod(max(extent, 1) for extent in shape) > MOST_ELEMENTS:
        raise ValueError(
            f"{what} has the shape {list(shape)}: a tensor may have 0 to {MOST_ELEMENTS:,} elements"
        )


def is_fixed(dim: onnx.TensorShapeProto.Dimension) -> bool:
    """Some exporters write -1 for a symbolic dimension."""
    return dim.HasField("dim_value") and dim.dim_value >= 0


def _usual_extent(symbol: str, axis: int, dims: Mapping[str, int]) -> int:
    """A decoder's mask covers its cache and its new tokens. Exporters have these names for that length."""
    if symbol == "total_sequence_length" or symbol.startswith("past_sequence_length +"):
        return sum(dims.get(part, OTHER_EXTENT) for part in ("past_sequence_length", "sequence_length"))
    return OTHER_EXTENT if axis else BATCH


def bind_inputs(
    graph: Graph, body: onnx.GraphProto, dims: Mapping[str, int], feeds: Mapping[str, Array]
) -> dict[str, Value]:
    weights = {one.name for one in body.initializer}
    inputs = {one.name: one.type.tensor_type for one in body.input if one.name not in weights}
    for name in feeds.keys() - inputs.keys():
        raise ValueError(unknown("input", name, inputs))
    sizes, scope = graph.dims, {}
    for name in sorted(inputs, key=lambda name: name not in feeds):
        if not inputs[name].elem_type:
            raise ValueError(f"the input {name!r} is not a tensor")
        fed, shape, open_axes = feeds.get(name), [], []
        for axis, dim in enumerate(inputs[name].shape.dim):
            if is_fixed(dim):
                shape.append(dim.dim_value)
                continue
            open_axes.append(axis)
            symbol = dim.dim_param or f"{name}.{axis}"
            usual = dims.get(symbol, _usual_extent(symbol, axis, dims))
            shape.append(sizes.setdefault(symbol, usual if fed is None else (*fed.shape, *[0] * 64)[axis]))
        if fed is not None and inputs[name].HasField("shape") and list(fed.shape) != shape:
            raise ValueError(f"the input {name!r} must have the shape {shape}, not {list(fed.shape)}")
        require_room(f"the input {name!r}", shape)
        dtype = dtype_of(inputs[name].elem_type)
        scope[name] = declare(graph, dtype, tuple(shape) if fed is None else fed.shape)
        graph.open_axes[scope[name].name] = open_axes
    graph.inputs = {name: scope[name].name for name in inputs}
    return scope
