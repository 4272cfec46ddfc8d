"""Operators that are one ONNX node with the same inputs in the same order. The table reads both ways."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

# ONNX neither promotes nor converts, so inputs are first cast: to their common dtype, to the real dtype
# that stands for it, or to bool. "whole" is the common dtype too, for a pair that holds only for integers.
Operands = Literal["common", "real", "whole", "bool"]


@dataclass(frozen=True)
class Pair:
    op: str
    node: str
    operands: Operands = "common"
    renamed: Mapping[str, str] = field(default_factory=dict)  # our attribute: the node's
    ours: Mapping[str, Any] = field(default_factory=dict)  # holds only at these values of our attributes
    theirs: Mapping[str, Any] = field(default_factory=dict)  # and at these of the node's
    agree_on_nan: bool = True
    agree_in_float64: bool = True  # not where a threshold or a float32 constant parts them


def _plain(operands: Operands, names: str) -> list[Pair]:
    """Pairs with no attributes, written `op:Node`, or `Node` where ours is that in lower case."""
    parts = [name.rpartition(":") for name in names.split()]
    return [Pair(op or node.lower(), node, operands) for op, _, node in parts]


_SELU = {"alpha": 1.6732632423543772, "gamma": 1.0507009873554805}

PAIRS = (
    *_plain("common", "Mul Neg Abs Relu Floor Ceil Round maximum:Max minimum:Min"),
    *_plain("common", "eq:Equal lt:Less le:LessOrEqual gt:Greater ge:GreaterOrEqual"),
    *_plain("common", "matmul:MatMul mm:MatMul bmm:MatMul mv:MatMul dot:MatMul"),
    *_plain("real", "Reciprocal Sqrt Exp Log Erf Sigmoid Softsign Mish HardSwish IsNaN IsInf"),
    *_plain("real", "Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh"),
    *_plain("bool", "logical_not:Not logical_and:And logical_or:Or logical_xor:Xor"),
    *_plain("whole", "bitwise_not:BitwiseNot bitwise_and:BitwiseAnd bitwise_or:BitwiseOr"),
    *_plain("whole", "bitwise_xor:BitwiseXor"),
    Pair("sign", "Sign", agree_on_nan=False),
    Pair("add", "Add", ours={"alpha": 1}),
    Pair("sub", "Sub", ours={"alpha": 1}),
    Pair("div", "Div", "whole", ours={"rounding_mode": "trunc"}),
    Pair("div", "Div", "real", ours={"rounding_mode": None}),
    Pair("remainder", "Mod", "whole", theirs={"fmod": 0}),
    Pair("fmod", "Mod", theirs={"fmod": 1}),
    Pair("gelu", "Gelu", ours={"approximate": "none"}, theirs={"approximate": "none"}),
    Pair(
        "gelu", "Gelu", ours={"approximate": "tanh"}, theirs={"approximate": "tanh"}, agree_in_float64=False
    ),
    Pair("leaky_relu", "LeakyRelu", renamed={"negative_slope": "alpha"}),
    Pair("elu", "Elu", renamed={"alpha": "alpha"}, ours={"scale": 1, "input_scale": 1}),
    Pair("selu", "Selu", theirs=_SELU),
    Pair("celu", "Celu", renamed={"alpha": "alpha"}),
    Pair("hardsigmoid", "HardSigmoid", renamed={"alpha": "alpha", "beta": "beta"}),
    Pair("softplus", "Softplus", ours={"beta": 1, "threshold": 20}, agree_in_float64=False),
    Pair("softmax", "Softmax", renamed={"dim": "axis"}),
    Pair("log_softmax", "LogSoftmax", renamed={"dim": "axis"}),
    Pair("einsum", "Einsum", renamed={"equation": "equation"}),
)

# These take their axes as a second input, and `keepdims` for our `keepdim`.
REDUCTIONS = {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "prod": "ReduceProd",
    "amax": "ReduceMax",
    "amin": "ReduceMin",
    "logsumexp": "ReduceLogSumExp",
}
