"""Build a small ONNX model, in the oldest opset that can express it."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, NoReturn

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, defs, helper, numpy_helper

from cases.dtypes import NUMPY, promote
from cases.onnx_model import OnnxModel, Unless
from cases.tensor import Tensor

OPSETS = range(19, 24)  # onnxruntime 1.17 runs 19 and 20


class Value(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int | None, ...] = ()  # as declared for an input; a cast keeps it, and other nodes do not

    @property
    def ndim(self) -> int:
        return len(self.shape)


def inexpressible(what: str) -> NoReturn:
    raise NotImplementedError(f"ONNX has no exact form of {what}")


def common_dtype(*values: Value | None) -> str:
    return promote([Tensor(value.dtype, (1,) * value.ndim) for value in values if value])


@cache
def type_code(dtype: str) -> int:
    if dtype not in NUMPY:
        inexpressible(dtype)
    return int(helper.np_dtype_to_tensor_dtype(NUMPY[dtype]))


@cache
def _accepts(opset: int, node: str, dtypes: tuple[str | None, ...]) -> bool:
    if not defs.has(node, opset):
        return False
    formal, bound = defs.get_schema(node, opset).inputs, dict[str, str]()
    for position, dtype in enumerate(dtypes):
        if dtype is not None:
            parameter = formal[min(position, len(formal) - 1)]
            allowed = f"tensor({TensorProto.DataType.Name(type_code(dtype)).lower()})" in parameter.types
            if not allowed or bound.setdefault(parameter.type_str, dtype) != dtype:
                return False
    return True


class Builder:
    def __init__(self) -> None:
        self._inputs: list[ValueInfoProto] = []
        self._constants: list[TensorProto] = []
        self._nodes: list[NodeProto] = []
        self._opsets = list(OPSETS)
        self._unless: dict[Unless, str] = {}
        self._has_empty_input = False

    def input(self, dtype: str, shape: Sequence[int | None]) -> Value:
        name = f"x{len(self._inputs)}"
        extents = [f"{name}_{axis}" if n is None else n for axis, n in enumerate(shape)]
        self._inputs.append(helper.make_tensor_value_info(name, type_code(dtype), extents))
        self._has_empty_input |= 0 in shape
        return Value(name, dtype, tuple(shape))

    def constant(self, numbers: Any, dtype: str = "int64") -> Value:
        with np.errstate(all="ignore"):
            array = np.asarray(numbers).astype(NUMPY[dtype])
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return Value(self._constants[-1].name, dtype, array.shape)

    def results(
        self, node: str, inputs: Sequence[Value | None], dtypes: Iterable[str], **attrs: Any
    ) -> list[Value]:
        """Add a node that has one output for each of `dtypes`."""
        given = tuple(value and value.dtype for value in inputs)
        self._opsets = [opset for opset in self._opsets if _accepts(opset, node, given)]
        if not self._opsets:
            inexpressible(f"{node} of {' and '.join(sorted(set(filter(None, given))))}")
        for name, value in attrs.items():
            if isinstance(value, float) and "float64" in given and float(np.float32(value)) != value:
                inexpressible(f"{node} in float64: its {name} is rounded to float32")
        outputs = [Value(f"n{len(self._nodes)}_{at}", dtype) for at, dtype in enumerate(dtypes)]
        names = [value.name if value else "" for value in inputs]
        while not names[-1]:
            names.pop()
        self._nodes.append(helper.make_node(node, names, [value.name for value in outputs], **attrs))
        return outputs

    def node(self, node: str, first: Value, *others: Value | None, gives: str = "", **attrs: Any) -> Value:
        """Add a node with one output, by default in the dtype of its first input."""
        return self.results(node, [first, *others], [gives or first.dtype], **attrs)[0]

    def cast(self, value: Value, dtype: str) -> Value:
        if value.dtype == dtype:
            return value
        return self.node("Cast", value, gives=dtype, to=type_code(dtype))._replace(shape=value.shape)

    def widened(self, value: Value, dtype: str = "") -> Value:
        """In the dtype to compute in, so that a formula of several nodes rounds only once to 16 bits."""
        dtype = dtype or value.dtype
        return self.cast(value, "float32" if dtype in ("float16", "bfloat16") else dtype)

    def unsqueezed(self, value: Value, *axes: int) -> Value:
        return self.node("Unsqueeze", value, self.constant(axes)) if axes else value

    def squeezed(self, value: Value, *axes: int) -> Value:
        return self.node("Squeeze", value, self.constant(axes)) if axes else value

    def from_opset(self, first: int) -> None:
        self._opsets = [opset for opset in self._opsets if opset >= first]

    def exact_unless(self, inputs: Unless, what: str) -> None:
        """Note inputs to turn down. Only a call has the values, and a dynamic shape's 0."""
        reason = f"ONNX defines {what} otherwise, or not at all, for {inputs} inputs"
        if inputs == "empty" and self._has_empty_input:
            raise NotImplementedError(reason)
        self._unless[inputs] = reason

    def model(self, outputs: Sequence[Value]) -> OnnxModel:
        """The outputs' shapes are left for the runtime to work out, since that is under test too."""
        made = {name for node in self._nodes for name in node.output}
        outputs = list(outputs)
        for at, value in enumerate(outputs):
            if value.name not in made:  # an input, or an earlier output again
                outputs[at] = self.node("Identity", value)
            made.discard(value.name)
        declared = [helper.make_tensor_value_info(v.name, type_code(v.dtype), None) for v in outputs]
        graph = helper.make_graph(self._nodes, "case", self._inputs, declared, self._constants)
        opsets = [helper.make_opsetid("", self._opsets[0])]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=helper.find_min_ir_version_for(opsets)
        )
        return OnnxModel(model.SerializeToString(), [one.name for one in self._inputs], self._unless)
