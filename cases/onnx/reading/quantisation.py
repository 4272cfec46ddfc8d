"""Rules for quantised models, as onnxruntime's tools write them: statically or dynamically."""

import math

import numpy as np

from cases.onnx.reading.layers import window_of
from cases.onnx.reading.site import Site, Value, dtype_of, only_if, rule


@rule("QuantizeLinear")
def quantize(n: Site, x: Value, scale: Value, zero: Value | None = None) -> Value:
    dtype = zero.dtype if zero else dtype_of(n.attr("output_dtype")) if n.attr("output_dtype") else "uint8"
    return n.call("quantize", x, scale, _unless_zero(n, zero), dtype=dtype, axis=n.attr("axis", 1))


@rule("DequantizeLinear")
def dequantize(n: Site, x: Value, scale: Value, zero: Value | None = None) -> Value:
    return n.call("dequantize", x, scale, _unless_zero(n, zero), dtype=scale.dtype, axis=n.attr("axis", 1))


def _unless_zero(n: Site, zero: Value | None) -> Value | None:
    return None if zero and zero.name in n.graph.constants and not n.known(zero).any() else zero


@rule("DynamicQuantizeLinear")
def quantize_by_range(n: Site, x: Value) -> list[Value]:
    row = n.reshape(x, [math.prod(x.shape)])
    least = n.call("clamp", n.call("amin", row, dim=0), max=0)
    most = n.call("clamp", n.call("amax", row, dim=0), min=0)
    scale = n.call("div", n.call("sub", most, least), n.constant(255, x.dtype))
    scale = n.one_for_zero(scale)
    zero = n.call("quantize", n.call("neg", least), scale, dtype="uint8")
    return [n.call("quantize", x, scale, zero, dtype="uint8"), scale, zero]


def _signed(n: Site, x: Value, zero: Value | None) -> tuple[Value, Value | None]:
    """A factor as int8, which is what the cube takes, and its zero point as int32."""
    zero = _unless_zero(n, zero)
    if x.dtype == "int8":
        return x, zero and n.cast(zero, "int32")
    middle = n.constant(128, "int32")
    moved = n.call("sub", n.cast(zero, "int32"), middle) if zero else n.constant(-128, "int32")
    return n.cast(n.call("sub", n.cast(x, "int32"), middle), "int8"), moved


@rule("MatMulInteger")
def integer_product(
    n: Site, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    """(a - p)(b - q) is ab - p * sum(b) - q * (sum(a) - depth * p)."""
    only_if(b.ndim == 2, "MatMulInteger by a batch of matrices")
    only_if(not a_zero or math.prod(a_zero.shape) == 1, "MatMulInteger with a zero point for each row")
    depth = a.shape[-1]
    rows, p = _signed(n, n.reshape(a, [math.prod(a.shape[:-1]), depth]), a_zero)
    columns, q = _signed(n, b, b_zero)
    y = n.call("int_mm", rows, columns)
    if p:
        y = n.call(
            "sub", y, n.call("mul", p, n.call("int_mm", n.constant(np.ones((1, depth)), "int8"), columns))
        )
    if q:
        sums = n.call("int_mm", rows, n.constant(np.ones((depth, 1)), "int8"))
        y = n.call("sub", y, n.call("mul", q, n.call("sub", sums, n.times(p, depth)) if p else sums))
    return n.reshape(y, [*a.shape[:-1], b.shape[-1]])


@rule("ConvInteger")
def integer_convolution(n: Site, x: Value, weight: Value, *zeros: Value | None) -> Value:
    """Our convolutions take reals. float64 holds every such sum exactly."""
    x_zero, weight_zero, *_ = *zeros, None, None

    def centred(value: Value, zero: Value | None) -> Value:
        real = n.cast(value, "float64")
        return (
            n.call("sub", real, n.reshape(n.cast(zero, "float64"), [-1, *[1] * (x.ndim - 1)]))
            if zero
            else real
        )

    window = window_of(n, x, n.attr("kernel_shape") or list(weight.shape[2:]))
    operands = centred(x, x_zero), centred(weight, weight_zero)
    return n.cast(n.call(f"conv{x.ndim - 2}d", *operands, groups=n.attr("group"), **window), "int32")


def _real(n: Site, x: Value, scale: Value, zero: Value, axis: int) -> Value:
    only_if(scale.ndim < 2, f"{n.kind} with scales for each matrix of a batch")
    return n.call("dequantize", x, scale, _unless_zero(n, zero), dtype="float32", axis=axis)


def _whole(n: Site, y: Value, scale: Value, zero: Value) -> Value:
    only_if(math.prod(scale.shape) == 1, f"{n.kind} with several scales for its result")
    return n.call("quantize", y, scale, _unless_zero(n, zero), dtype=zero.dtype)


@rule("QLinearMatMul")
def quantised_product(n: Site, *inputs: Value) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    factors = _real(n, a, a_scale, a_zero, -min(a.ndim, 2)), _real(n, b, b_scale, b_zero, -1)
    return _whole(n, n.call("matmul", *factors), scale, zero)


@rule("QLinearConv")
def quantised_convolution(n: Site, *inputs: Value) -> Value:
    x, x_scale, x_zero, weight, weight_scale, weight_zero, scale, zero, *rest = inputs
    operands = [_real(n, x, x_scale, x_zero, 1), _real(n, weight, weight_scale, weight_zero, 0)]
    operands += [
        n.call("dequantize", bias, n.call("mul", x_scale, weight_scale), axis=0) for bias in rest if bias
    ]
    window = window_of(n, x, n.attr("kernel_shape") or list(weight.shape[2:]))
    return _whole(n, n.call(f"conv{x.ndim - 2}d", *operands, groups=n.attr("group"), **window), scale, zero)
