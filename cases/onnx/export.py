"""One call of one of our operators, or a graph of them, as an ONNX model."""

import inspect
import marshal
from collections.abc import Container, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from onnx import defs

from cases.catalogue import specs
from cases.defining.nodes import Node
from cases.defining.spec import Spec
from cases.dtypes import Array, floating, is_float
from cases.onnx import indexing, layers, movement, pointwise, reductions  # noqa: F401  (they register their forms)
from cases.onnx.builder import Builder, Value, common_dtype, inexpressible
from cases.onnx.forms import FORMS
from cases.onnx.pairs import PAIRS, Pair
from cases.onnx_model import OnnxModel

_FLOAT = defs.OpSchema.AttrType.FLOAT
_GIVE_TRUTH = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN", "IsInf")


def model_for(op: str, signature: Sequence[Any], attrs: dict[str, Any]) -> OnnxModel:
    """The model's inputs are the call's tensors in order. NotImplementedError if ONNX cannot express it."""
    # Version 2 writes equal values as equal bytes, and is several times as quick as JSON.
    return _model(op, marshal.dumps([signature, attrs], 2))


@lru_cache(maxsize=256)
def _model(op: str, call: bytes) -> OnnxModel:
    signature, attrs = marshal.loads(call)
    builder = Builder()
    return builder.model(_add_call(builder, op, [_declared(builder, entry) for entry in signature], attrs))


def model_of_graph(
    graph: Mapping[str, Any], signature: Sequence[Any], constants: Sequence[Array]
) -> OnnxModel:
    """`graph` is as `graph_json` gives it. Its constants go into the model, for an optimiser to see."""
    builder = Builder()
    values = {name: builder.input(*entry) for name, entry in zip(graph["inputs"], signature, strict=True)}
    for name, array in zip(graph["constants"], constants, strict=True):
        values[name] = builder.constant(array, array.dtype.name)
    for node in (Node(**one) for one in graph["nodes"]):
        inputs = [list(one) if type(one) is tuple else one for one in node.arguments(values)]
        for name, value in zip(node.outputs, _add_call(builder, node.op, inputs, node.attrs), strict=True):
            values[name] = value._replace(shape=tuple(graph["types"][name][1]))
    return builder.model([values[name] for name in graph["outputs"]])


def _add_call(builder: Builder, op: str, given: Sequence[Any], stated: dict[str, Any]) -> Sequence[Value]:
    pairs = [pair for pair in PAIRS if pair.op == op]
    if not pairs and op not in FORMS:
        raise NotImplementedError(f"ONNX has no {op}")
    spec = specs()[op]
    inputs, attrs = spec.padded(given), spec.defaults | stated
    values = [value for item in inputs if item for value in (item if isinstance(item, list) else [item])]
    if pair := next((pair for pair in pairs if _holds(pair, values, attrs)), None):
        return [_paired(builder, pair, values, _only({*pair.renamed, *pair.ours}, spec, attrs))]
    if op not in FORMS:
        inexpressible(f"{op} in this dtype or with these attributes")
    outputs = FORMS[op](builder, *inputs, **_only(_parameters(op), spec, attrs))
    return [outputs] if isinstance(outputs, Value) else outputs


@cache
def _parameters(op: str) -> Container[str]:
    return inspect.signature(FORMS[op]).parameters


def _only(mapped: Container[str], spec: Spec, attrs: dict[str, Any]) -> dict[str, Any]:
    """An attribute that the mapping does not know may be left out only at its default."""
    for name, value in attrs.items():
        if name not in mapped and (name not in spec.defaults or value != spec.defaults[name]):
            inexpressible(f"{spec.name} with {name}")
    return {name: value for name, value in attrs.items() if name in mapped}


def _declared(builder: Builder, entry: Any) -> Any:
    if entry and isinstance(entry[0], str):
        return builder.input(*entry)
    return entry and [builder.input(*member) for member in entry]


def _holds(pair: Pair, values: list[Value], attrs: dict[str, Any]) -> bool:
    if pair.operands == "whole" and is_float(common_dtype(*values)):
        return False
    return all(attrs[name] == value for name, value in pair.ours.items())


def _paired(builder: Builder, pair: Pair, values: list[Value], attrs: dict[str, Any]) -> Value:
    common = common_dtype(*values)
    dtype = {"real": floating(common), "bool": "bool"}.get(pair.operands, common)
    if "axis" in pair.renamed.values() and not values[0].ndim:
        inexpressible(f"{pair.op} of a 0-d tensor")
    if dtype == "float64" and not pair.agree_in_float64:
        inexpressible(f"{pair.op} in float64")
    if not pair.agree_on_nan:
        builder.exact_unless("NaN", pair.node)
    kinds = defs.get_schema(pair.node).attributes
    theirs = {name: attrs[ours] for ours, name in pair.renamed.items()} | dict(pair.theirs)
    theirs = {name: float(v) if kinds[name].type == _FLOAT else v for name, v in theirs.items()}
    operands = [builder.cast(value, dtype) for value in values]
    return builder.node(pair.node, *operands, gives="bool" if pair.node in _GIVE_TRUTH else dtype, **theirs)
