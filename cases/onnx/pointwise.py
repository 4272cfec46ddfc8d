"""The ONNX forms of element-wise operators."""

from functools import partial

from cases.dtypes import floating, is_float, limits
from cases.onnx.builder import Builder, Value, common_dtype, inexpressible
from cases.onnx.forms import FORMS, form


def _scaled(node: str, b: Builder, x: Value, y: Value, *, alpha: float) -> Value:
    dtype = common_dtype(x, y)
    x, y = b.widened(x, dtype), b.widened(y, dtype)
    return b.cast(b.node(node, x, b.node("Mul", y, b.constant(alpha, y.dtype))), dtype)


FORMS.update(add=partial(_scaled, "Add"), sub=partial(_scaled, "Sub"))


@form()
def square(b: Builder, x: Value) -> Value:
    return b.node("Mul", x, x)


@form()
def rsqrt(b: Builder, x: Value) -> Value:
    dtype = floating(x.dtype)
    return b.cast(b.node("Reciprocal", b.node("Sqrt", b.widened(x, dtype))), dtype)


@form()
def pow_(b: Builder, x: Value, y: Value | None, *, exponent: float | None) -> Value:
    dtype = common_dtype(x, y)
    if not is_float(dtype):
        inexpressible("a power of integers, which may overflow")
    power = b.cast(y, dtype) if y else b.constant(exponent, "float64" if dtype == "float64" else "float32")
    return b.node("Pow", b.cast(x, dtype), power)


@form("silu", "swish")
def swish(b: Builder, x: Value, *, beta: float = 1) -> Value:
    wide = b.widened(x)
    steep = wide if beta == 1 else b.node("Mul", wide, b.constant(beta, wide.dtype))
    return b.cast(b.node("Mul", wide, b.node("Sigmoid", steep)), x.dtype)


@form()
def prelu(b: Builder, x: Value, weight: Value) -> Value:
    if x.ndim < weight.ndim:
        inexpressible("prelu of a 0-d tensor")
    return b.node("PRelu", x, b.unsqueezed(weight, *range(weight.ndim, weight.ndim * (x.ndim - 1))))


def _shrink(soft: bool, b: Builder, x: Value, *, lambd: float) -> Value:
    b.exact_unless("NaN", "Shrink")
    return b.node("Shrink", x, lambd=float(lambd), bias=float(lambd * soft))


FORMS.update(hardshrink=partial(_shrink, False), softshrink=partial(_shrink, True))


@form()
def clamp(
    b: Builder, x: Value, low: Value | None, high: Value | None, *, min: float | None, max: float | None
) -> Value:
    if low or high:  # Clip takes only scalars
        dtype = common_dtype(x, low, high)
        x = b.cast(x, dtype)
        x = b.node("Max", x, b.cast(low, dtype)) if low else x
        return b.node("Min", x, b.cast(high, dtype)) if high else x
    if any(bound != bound for bound in (min, max)):
        inexpressible("a bound that is NaN")
    if not is_float(x.dtype) and any(isinstance(bound, float) for bound in (min, max)):
        x = b.cast(x, "float32")
    held = limits(x.dtype)
    if not is_float(x.dtype) and not all(held.low <= (bound or 0) <= held.high for bound in (min, max)):
        inexpressible("a bound that the dtype does not hold")
    if min is None or max is None:  # it stands for the dtype's finite limit
        b.exact_unless("Inf", "an absent bound")
    return b.node("Clip", x, *[None if bound is None else b.constant(bound, x.dtype) for bound in (min, max)])


@form("hardtanh", "relu6")
def hardtanh(b: Builder, x: Value, *, min_val: float = 0, max_val: float = 6) -> Value:
    return clamp(b, x, None, None, min=min_val, max=max_val)


@form()
def ne(b: Builder, x: Value, y: Value) -> Value:
    dtype = common_dtype(x, y)
    return b.node("Not", b.node("Equal", b.cast(x, dtype), b.cast(y, dtype), gives="bool"))


@form()
def where(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    dtype = common_dtype(x, y)
    return b.node("Where", condition, b.cast(x, dtype), b.cast(y, dtype), gives=dtype)


@form()
def cast(b: Builder, x: Value, *, dtype: str) -> Value:
    return b.cast(x, dtype)


@form()
def threshold(b: Builder, x: Value, *, threshold: float, value: float) -> Value:
    if value:
        inexpressible("a threshold with a value other than 0")
    b.exact_unless("NaN", "ThresholdedRelu")
    return b.node("ThresholdedRelu", x, alpha=float(threshold))


def _by_channel(
    b: Builder, dtype: str, axis: int, scale: Value, zero: Value | None
) -> tuple[Value, Value | None, dict[str, int]]:
    """ONNX takes one scale for the whole tensor only as a scalar."""
    if zero and (zero.dtype != dtype or dtype == "int32"):
        inexpressible("a zero point outside the quantised dtype")
    if zero and zero.shape != scale.shape:
        inexpressible("zero points in another shape than the scales")
    b.exact_unless("empty", "quantisation")
    if scale.shape == ():
        return scale, zero, {}
    if scale.shape == (1,):
        return b.squeezed(scale, 0), zero and b.squeezed(zero, 0), {}
    if None in scale.shape or scale.ndim > 1:
        inexpressible("scales that may be one or many")
    return scale, zero, {"axis": axis}


@form()
def quantize(b: Builder, x: Value, scale: Value, zero: Value | None, *, dtype: str, axis: int) -> Value:
    scale, zero, along = _by_channel(b, dtype, axis, scale, zero)
    zero = zero or b.node("Expand", b.constant(0, dtype), b.node("Shape", scale, gives="int64"))
    return b.node("QuantizeLinear", b.widened(x), scale, zero, gives=dtype, **along)


@form()
def dequantize(b: Builder, x: Value, scale: Value, zero: Value | None, *, dtype: str, axis: int) -> Value:
    scale, zero, along = _by_channel(b, x.dtype, axis, scale, zero)
    return b.cast(b.node("DequantizeLinear", x, scale, zero, gives=scale.dtype, **along), dtype)
