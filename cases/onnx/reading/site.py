"""What a rule sees of one ONNX node, and how it writes our calls."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cases.catalogue import specs
from cases.defining.nodes import Node
from cases.dtypes import NUMPY, Array
from cases.errors import NotCoveredError
from cases.graph import SEQUENCE, Graph, Layer
from cases.tensor import Shape, Tensor


class Value(NamedTuple):
    name: str
    dtype: str
    shape: Shape

    @property
    def ndim(self) -> int:
        return len(self.shape)


R = TypeVar("R", bound=Callable[..., Any])
MOST_ELEMENTS = 2**29  # in one tensor
CONTRIB = "com.microsoft"
# Computes a value of a graph that is read as far as that value: an array, or a list for a sequence.
Observe = Callable[[Graph, str], Any]
RULES: dict[str, Callable[..., Any]] = {}


def rule(*kinds: str) -> Callable[[R], R]:
    """Register `function(site, *inputs)`, which returns the node's outputs, for these ONNX operators."""

    def register(function: R) -> R:
        RULES.update(dict.fromkeys(kinds, function))
        return function

    return register


def contrib_rule(*kinds: str) -> Callable[[R], R]:
    """For operators of onnxruntime's own domain."""
    return rule(*(rule_name(CONTRIB, kind) for kind in kinds))


def rule_name(domain: str, kind: str) -> str:
    return kind if domain in ("", "ai.onnx") else f"{domain}.{kind}"


def only_if(condition: object, what: str) -> None:
    if not condition:
        raise NotCoveredError(f"no operator of ours takes {what}")


def dtype_of(code: int) -> str:
    return str(helper.tensor_dtype_to_np_dtype(code).name)


def declare(graph: Graph, dtype: str, shape: Shape, guessed: bool = False) -> Value:
    value = Value(f"v{len(graph.types)}", dtype, tuple(shape))
    if guessed:
        graph.guessed.add(value.name)
    graph.types[value.name] = Tensor(dtype, value.shape)
    return value


def declare_constant(graph: Graph, array: Array) -> Value:
    value = declare(graph, array.dtype.name, array.shape)
    graph.constants[value.name] = array
    return value


def value_named(graph: Graph, name: str) -> Value:
    return Value(name, graph.types[name].dtype, graph.types[name].shape)


def _plain(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return value.decode() if isinstance(value, bytes) else value


class Site:
    def __init__(
        self, graph: Graph, layer: Layer, fed: Mapping[str, Array], observe: Observe | None = None
    ) -> None:
        self.graph, self.layer, self.kind = graph, layer, layer.kind
        self.opset = graph.opsets[""]
        self.wanted = max((at + 1 for at, name in enumerate(layer.source.output) if name), default=0)
        self._fed, self._observe = fed, observe
        has_schema = layer.source.domain != CONTRIB and onnx.defs.has(self.kind)
        stated = onnx.defs.get_schema(self.kind, self.opset).attributes if has_schema else {}
        defaults = {name: one.default_value for name, one in stated.items()}
        self._defaults = {name: _plain(one) for name, one in defaults.items() if one.type}
        self._given = {one.name: _plain(one) for one in layer.source.attribute}
        self._read: set[str] = set()

    def attr(self, name: str, default: Any = None) -> Any:
        self._read.add(name)
        return self._given.get(name, self._defaults.get(name, default))

    def require_all_read(self) -> None:
        """An attribute that the rule never looked at may change the result."""
        for name in self._given.keys() - self._read:
            only_if(self._given[name] == self._defaults.get(name), f"{self.kind} with {name}")

    def is_known(self, value: Value) -> bool:
        return value.name in self.graph.constants or value.name in self._fed

    def known(self, value: Value) -> Array:
        """The contents of an input that is an attribute to our operator."""
        graph, name = self.graph, value.name
        if self.is_known(value):
            return self._fed[name] if name in self._fed else graph.constants[name]
        if self._observe is None:
            graph.guessed.add(name)
            raise NotCoveredError(f"a parameter of {self.kind} is known only as the model runs")
        graph.observed[name] = self._observe(graph, name)
        graph.parameters.add(name)
        return graph.observed[name]

    def sequence(self, members: Sequence[Value]) -> Value:
        value = declare(self.graph, SEQUENCE, ())
        self.graph.sequences[value.name] = [one.name for one in members]
        return value

    def members(self, sequence: Value) -> list[Value]:
        only_if(
            sequence.name in self.graph.sequences, "a sequence whose length is known only as the model runs"
        )
        return [value_named(self.graph, name) for name in self.graph.sequences[sequence.name]]

    def listed(self, value: Value | None, attribute: str = "") -> Any:
        """A list that older opsets give as an attribute, and newer ones as an input."""
        return self.known(value).ravel().tolist() if value else self.attr(attribute)

    def constant(self, content: Any, dtype: str) -> Value:
        return declare_constant(self.graph, np.array(content, NUMPY[dtype]))

    def calls(self, op: str, *inputs: Value | list[Value] | None, **attrs: Any) -> list[Value]:
        spec, nodes = specs()[op], self.layer.nodes
        names = [
            [one.name for one in item] if isinstance(item, list) else item and item.name for item in inputs
        ]
        while names and names[-1] is None:
            names.pop()
        attrs = {k: v for k, v in attrs.items() if k not in spec.defaults or v != spec.defaults[k]}
        node = Node(self.layer.name + (f"#{len(nodes)}" if nodes else ""), op, list(names), [], attrs)
        outputs = [
            declare(self.graph, out.dtype, (1, 1) if out.shape is None else out.shape, out.shape is None)
            for out in spec.check(tuple(node.arguments(self.graph.types)), attrs)
        ]
        node.outputs = [value.name for value in outputs]
        nodes.append(node)
        return outputs

    def call(self, op: str, *inputs: Value | list[Value] | None, **attrs: Any) -> Value:
        return self.calls(op, *inputs, **attrs)[0]

    def cast(self, x: Value, dtype: str) -> Value:
        only_if(dtype in NUMPY, dtype)
        return x if x.dtype == dtype else self.call("cast", x, dtype=dtype)

    def times(self, x: Value, factor: float) -> Value:
        return x if factor == 1 else self.call("mul", x, self.constant(factor, x.dtype))

    def plus(self, x: Value, number: float) -> Value:
        return self.call("add", x, self.constant(number, x.dtype))

    def one_for_zero(self, divisor: Value) -> Value:
        zero, one = (self.constant(number, divisor.dtype) for number in (0, 1))
        return self.call("where", self.call("eq", divisor, zero), one, divisor)

    def reshape(self, x: Value, shape: Shape | list[int]) -> Value:
        return x if x.shape == tuple(shape) else self.call("reshape", x, shape=list(shape))

    def permute(self, x: Value, dims: list[int]) -> Value:
        return x if dims == sorted(dims) else self.call("permute", x, dims=dims)
