"""Functions of each element: mathematics and activations."""

from collections.abc import Callable
from typing import Any

import npu
from ascendc.functions.tiles import Function, Spare, apply
from npu import LocalTensor
from opsnn.elementwise import Formula, Value, maximum, minimum
from opsnn.ops import (
    activations,
    arithmetic,
    division,
    error_functions,
    exponential,
    logic,
    rounding,
    trigonometric,
)
from opsnn.ops.activations import gelu, sigmoid


def _swish(x: Value, beta: Value | float) -> Value:
    return x * sigmoid(x * beta)


def _tanh_gelu(x: Value) -> Value:
    return gelu(x, approximate="tanh")


def _faster_gelu_v2(x: Value) -> Value:
    """The error function as a parabola that ends at 1."""
    rest = minimum(abs(x * 0.7071), 1.769) - 1.769
    return x * (arithmetic.sign(x) * (rest * rest * -0.1444 + 0.5) + 0.5)


def _gated(activation: Callable[..., Value]) -> Formula:
    return lambda plain, gate, *options: plain * activation(gate, *options)


_FORMULAS: dict[str, Formula] = {
    "Acos": trigonometric.acos,
    "Acosh": exponential.acosh,
    "Asin": trigonometric.asin,
    "Asinh": exponential.asinh,
    "Atan": trigonometric.atan,
    "Atanh": exponential.atanh,
    "Ceil": rounding.ceil,
    "ClampMax": minimum,
    "ClampMin": maximum,
    "Cos": trigonometric.cos,
    "Cosh": exponential.cosh,
    "Erf": error_functions.erf,
    "Erfc": error_functions.erfc,
    "Exp": exponential.exp,
    "FasterGelu": lambda x: _swish(x, 1.702),
    "FasterGeluV2": _faster_gelu_v2,
    "Floor": rounding.floor,
    "Fmod": division.fmod,
    "Frac": rounding.frac,
    "GeGLU": _gated(_tanh_gelu),
    "Gelu": _tanh_gelu,
    "Log": exponential.log,
    "Log10": exponential.log10,
    "Log2": exponential.log2,
    "Power": division.pow_,
    "ReGlu": _gated(activations.relu),
    "Round": rounding.round_,
    "Sigmoid": sigmoid,
    "Sign": arithmetic.sign,
    "Silu": activations.silu,
    "Sin": trigonometric.sin,
    "Sinh": exponential.sinh,
    "SwiGLU": _gated(_swish),
    "Swish": _swish,
    "Tan": trigonometric.tan,
    "Tanh": exponential.tanh,
    "Trunc": rounding.trunc,
}


def _of_each_element(formula: Formula) -> Function:
    def function(spare: Spare, dst: LocalTensor, *rest: Any) -> None:
        *sources, count = rest
        apply(spare, formula, [dst], sources, count)

    return function


def _xor(spare: Spare, dst: LocalTensor, a: LocalTensor, b: LocalTensor, count: int) -> None:
    signed = npu.int16 if dst.dtype.size == 2 else npu.int32
    apply(spare, logic.bitwise_xor, [dst.view(signed)], [a.view(signed), b.view(signed)], count)


FUNCTIONS = {name: _of_each_element(formula) for name, formula in _FORMULAS.items()} | {"Xor": _xor}
