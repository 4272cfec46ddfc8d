"""The types and the bounds of a graph's values, from the specs of its nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cases.defining.nodes import Node
from cases.defining.registry import REGISTERED
from cases.dtypes import NUMPY, is_float, limits
from cases.errors import InvalidCallError, NotCoveredError, require, unknown
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Tensor

_FOLDED_SUBNORMALS = 8  # the most by which a normalisation that is folded into a weight shrinks it
_CHECKED: dict[tuple[object, str], Sequence[Output]] = {}
_MOST_KEPT = 2**14


def infer_types(nodes: Sequence[Node], given: Mapping[str, Tensor]) -> dict[str, Tensor]:
    types = dict(given)
    for node in nodes:
        types |= output_types(node, types)
    return types


def _checked(node: Node, types: Mapping[str, Tensor]) -> Sequence[Output]:
    """A graph's types are asked for when it is drawn, checked, evaluated and sent."""
    spec, kinds = REGISTERED[node.op], {name: (types[name].dtype, types[name].shape) for name in node.reads}
    if (call := (spec.reference, repr((node.op, node.arguments(kinds), node.attrs)))) not in _CHECKED:
        if len(_CHECKED) > _MOST_KEPT:
            _CHECKED.clear()
        _CHECKED[call] = spec.check(tuple(node.arguments(types)), node.attrs)
    return _CHECKED[call]


def output_types(node: Node, types: Mapping[str, Tensor]) -> dict[str, Tensor]:
    if node.op not in REGISTERED or REGISTERED[node.op].graph:
        raise NotCoveredError(unknown("operator", node.op, REGISTERED))
    for name in node.reads:
        if name not in types:
            raise InvalidCallError(f"{node.op} reads {name}, which nothing before it gives")
    outputs = _checked(node, types)
    found = {}
    for name, output in zip(node.outputs, outputs, strict=False):
        require(name not in types, "each result needs a name of its own")
        if output.shape is None:
            raise NotCoveredError(f"the shape that {node.op} gives is known only as it runs")
        found[name] = Tensor(output.dtype, output.shape)
    if not len(found) == len(outputs) == len(node.outputs):
        raise InvalidCallError(f"{node.op} gives {len(outputs)} results, each of which needs a name")
    return found


def with_one_rounding(x: Approx) -> Approx:
    """For an operand that a pass may combine with another, and then round again."""
    if not is_float(x.dtype):
        return x
    held = limits(x.dtype)
    loose = x.give_or_take(x.magnitude * held.eps + _FOLDED_SUBNORMALS * held.subnormal * (x.value != 0))
    loose.dtype = x.dtype
    return loose


def _as_stored(y: Any, node: Node, dtype: str) -> Approx:
    if not isinstance(y, Approx):
        raise NotCoveredError(f"{node.op} has several right results, so no bound follows from it")
    if is_float(dtype):
        return y.stored(dtype)
    wrapped = np.asarray(y.value).astype(NUMPY[dtype])
    return Approx(
        wrapped if dtype == "bool" else wrapped.astype(np.int64), y.precision, y.carried, dtype=dtype
    )


def carry_bounds(
    nodes: Sequence[Node], types: Mapping[str, Tensor], given: Mapping[str, Approx]
) -> dict[str, Approx]:
    """Each result on the way may be rounded, or not: so one bound holds fused and unfused."""
    values = dict(given)
    for node in nodes:
        spec = REGISTERED[node.op]
        arguments = [list(one) if isinstance(one, tuple) else one for one in node.arguments(values)]
        results = spec.reference(*spec.padded(arguments), **node.attrs)
        listed = results if isinstance(results, list) or type(results) is tuple else [results]
        for name, y in zip(node.outputs, listed, strict=True):
            values[name] = _as_stored(y, node, types[name].dtype)
    return values
