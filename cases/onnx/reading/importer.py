"""Walks a model's nodes in order, with every shape known, and gives each to its rule."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cases.dtypes import NUMPY, Array
from cases.errors import InvalidCallError, NotCoveredError, SuiteError
from cases.graph import LISTED_VALUES, SEQUENCE, Graph, Layer
from cases.onnx.reading import (  # noqa: F401  (they register their rules)
    arithmetic,
    attention,
    contrib,
    indexing,
    layers,
    movement,
    products,
    quantisation,
    reductions,
    resizing,
    sequences,
)
from cases.onnx.reading.files import in_readable_opset, opsets_of, subgraphs
from cases.onnx.reading.inputs import bind_inputs, is_fixed, require_room
from cases.onnx.reading.site import (
    RULES,
    Observe,
    Site,
    Value,
    declare,
    declare_constant,
    dtype_of,
    rule_name,
    value_named,
)
from cases.tensor import Tensor

Scope = dict[str, Value]
_NEVER_SETTLED = (
    "DequantizeLinear",
    "Dropout",
    "Bernoulli",
    "Multinomial",
    "Random",
    "Sequence",
    "SplitToSequence",
)


def import_model(
    model: onnx.ModelProto,
    name: str,
    dims: Mapping[str, int] | None = None,
    feeds: Mapping[str, Array] | None = None,
    *,
    observe: Observe | None = None,
) -> Graph:
    """`feeds` fix the inputs' shapes, and `dims` the symbolic dimensions that they leave open.

    Shapes that only running tells are guessed, unless `observe` computes them.
    """
    source, model = model, in_readable_opset(model, name)
    importer = _Importer(Graph(name, opsets_of(model), source=source), observe)
    graph = importer.graph
    try:
        scope = bind_inputs(graph, model.graph, dims or {}, feeds or {})
        importer.fed = {graph.inputs[label]: array for label, array in (feeds or {}).items()}
        importer.walk(model.graph, scope, graph.layers)
        graph.outputs = {one.name: _find(scope, one.name, "an output").name for one in model.graph.output}
    except (ValueError, TypeError, KeyError) as error:
        raise SuiteError(str(error), name) from None
    _show_only_what_is_held(graph)
    return graph


def _show_only_what_is_held(graph: Graph) -> None:
    """An output of strings, say, gives way to what it is made from."""
    for layer in reversed(graph.layers):
        if lost := [
            label for label, name in layer.writes.items() if label in graph.outputs and not graph.holds(name)
        ]:
            kept = {label: name for label, name in graph.outputs.items() if label not in lost}
            computed = {label: name for label, name in layer.reads.items() if name not in graph.constants}
            graph.outputs, graph.source = kept | computed, None


def _find(scope: Scope, name: str, reader: str) -> Value:
    if name not in scope:
        raise ValueError(f"{reader} needs {name!r}, which nothing before it gives")
    return scope[name]


def _seeded(node: onnx.NodeProto, seed: int) -> onnx.NodeProto:
    """So that every run of a random node gives the same values."""
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    if all(one.name != "seed" for one in node.attribute):
        copy.attribute.append(
            helper.make_attribute("seed", seed if node.op_type == "Dropout" else float(seed))
        )
    return copy


def _names_read(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = {one.name for group in (graph.input, graph.initializer) for one in group}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in _names_read(inner)]
        names += [name for name in (*used, *(one.name for one in graph.output)) if name not in own]
    return names


class _Importer:
    def __init__(self, graph: Graph, observe: Observe | None) -> None:
        self.graph, self.observe = graph, observe
        self.fed: dict[str, Array] = {}
        self.declared: dict[str, onnx.TypeProto] = {}
        self.names: Counter[str] = Counter()

    def walk(self, body: onnx.GraphProto, scope: Scope, into: list[Layer]) -> None:
        for tensor in body.initializer:
            try:
                scope[tensor.name] = declare_constant(self.graph, numpy_helper.to_array(tensor))
            except (ValueError, TypeError, KeyError) as error:
                raise ValueError(f"the weights {tensor.name!r} are damaged or cut short: {error}") from None
        self.declared |= {one.name: one.type for one in (*body.value_info, *body.output)}
        is_outermost = into is self.graph.layers  # a subgraph runs only as part of its node
        for at, node in enumerate(body.node):
            into.append(layer := self._layer(node, at, scope, self.observe if is_outermost else None))
            for label, name in layer.writes.items():
                if self.observe and is_outermost and name in self.graph.guessed:
                    self._take_observed(name, self.observe(self.graph, name))
                    scope[label] = value_named(self.graph, name)

    def _take_observed(self, name: str, result: Array | list[Array]) -> None:
        graph = self.graph
        graph.guessed.discard(name)
        if isinstance(result, np.ndarray):
            require_room("a result", result.shape)
            graph.types[name], graph.observed[name] = Tensor(result.dtype.name, result.shape), result
            return
        graph.types[name] = Tensor(SEQUENCE, ())
        graph.sequences[name] = [declare(graph, "", ()).name for _ in result]
        for member, array in zip(graph.sequences[name], result, strict=True):
            self._take_observed(member, array)

    def _layer(self, node: onnx.NodeProto, position: int, scope: Scope, observe: Observe | None) -> Layer:
        name = node.name or f"{node.op_type}_{position}"
        self.names[name] += 1
        name += f" ({self.names[name]})" if self.names[name] > 1 else ""
        read = {one: _find(scope, one, f"the node {name!r}") for one in _names_read(node)}
        layer = Layer(name, node.op_type, node, {one: value.name for one, value in read.items()})
        try:
            outputs = self._settled(node, read) or self._mapped(layer, read, observe)
        except (NotCoveredError, InvalidCallError) as error:
            layer.nodes, layer.unmapped = [], str(error)
            layer.may_be_illegal = isinstance(error, InvalidCallError)
            outputs = self._inferred(node, read)
            for body in subgraphs(node):
                inputs = {one.name: self._typed(one.type, None) for one in body.input}
                self.walk(body, scope | inputs, layer.inner)
        if layer.is_random and not layer.inner:
            layer.source = _seeded(node, position)
        for one, value in zip(node.output, outputs, strict=False):
            require_room(f"the result of the node {name!r}", value.shape)
            if one:
                scope[one] = value
                layer.writes[one] = value.name
        return layer

    def _settled(self, node: onnx.NodeProto, read: Scope) -> list[Value]:
        """Arithmetic on shapes is done now. Work on real weights is left for the library to fold."""
        if node.domain not in ("", "ai.onnx") or node.op_type.startswith(_NEVER_SETTLED) or subgraphs(node):
            return []
        if node.op_type == "Constant" and node.attribute and node.attribute[0].name == "value":
            return [declare_constant(self.graph, numpy_helper.to_array(node.attribute[0].t))]
        arrays: dict[str, Any] = {name: self.graph.constants.get(value.name) for name, value in read.items()}
        if not all(
            a is not None and (a.size <= LISTED_VALUES or a.dtype.kind in "ib") for a in arrays.values()
        ):
            return []
        for value in self._inferred(node, read):
            require_room(f"the result of a {node.op_type} node", value.shape)
        from onnx.reference import ReferenceEvaluator  # late: it loads every operator

        with suppress(Exception), np.errstate(all="ignore"):  # what it cannot do is left to the rules
            ends = [list(map(helper.make_empty_tensor_value_info, names)) for names in (arrays, node.output)]
            body = helper.make_graph([node], "node", ends[0], ends[1])
            results: Any = ReferenceEvaluator(body, opsets=self.graph.opsets).run(None, arrays)
            return [declare_constant(self.graph, result[...]) for result in results]
        return []

    def _mapped(self, layer: Layer, read: Scope, observe: Observe | None) -> list[Value]:
        node = layer.source
        if (kind := rule_name(node.domain, layer.kind)) not in RULES:
            raise NotCoveredError(f"no operator of ours stands for {layer.kind}")
        for value in read.values():
            if value.dtype not in (*NUMPY, SEQUENCE):
                raise NotCoveredError(f"no operator of ours takes {value.dtype}")
        try:
            site = Site(self.graph, layer, self.fed, observe)
            results = RULES[kind](site, *[read.get(name) for name in node.input])
        except (NotCoveredError, InvalidCallError):
            raise
        except (
            ValueError,
            TypeError,
            AttributeError,
            LookupError,
            ArithmeticError,
            onnx.defs.SchemaError,
        ) as error:
            raise InvalidCallError(f"its inputs or attributes do not fit {layer.kind} ({error})") from None
        site.require_all_read()
        outputs = [results] if isinstance(results, Value) else results
        if len(outputs) < site.wanted:
            raise NotCoveredError(f"no operator of ours gives {site.wanted} outputs of {layer.kind}")
        return outputs

    def _inferred(self, node: onnx.NodeProto, read: Scope) -> list[Value]:
        """Outputs as ONNX infers them, or else as the file declares them, or else like the first input."""
        found: dict[str, onnx.TypeProto] = {}
        with suppress(Exception):  # an operator of another domain has no schema
            types = {
                name: helper.make_tensor_type_proto(
                    helper.np_dtype_to_tensor_dtype(np.dtype(v.dtype)), v.shape
                )
                for name, v in read.items()
            }
            data = {
                name: numpy_helper.from_array(array)
                for name, value in read.items()
                if (array := self.graph.constants.get(value.name)) is not None and array.size <= LISTED_VALUES
            }
            schema = onnx.defs.get_schema(node.op_type, self.graph.opsets[node.domain], node.domain)
            found = onnx.shape_inference.infer_node_outputs(schema, node, types, data)
        like = next(iter(read.values()), None)
        return [self._typed(found.get(name) or self.declared.get(name), like) for name in node.output]

    def _typed(self, kind: onnx.TypeProto | None, like: Value | None) -> Value:
        if kind and kind.HasField("sequence_type"):
            return declare(self.graph, SEQUENCE, (), guessed=True)
        tensor = (kind or onnx.TypeProto()).tensor_type
        dtype = dtype_of(tensor.elem_type) if tensor.elem_type else like.dtype if like else "float32"
        if not tensor.HasField("shape"):
            return declare(self.graph, dtype, like.shape if like else (1,), guessed=True)
        sizes = [
            dim.dim_value if is_fixed(dim) else self.graph.dims.get(dim.dim_param) for dim in tensor.shape.dim
        ]
        return declare(self.graph, dtype, tuple(1 if n is None else n for n in sizes), None in sizes)
