"""Rules for the operators that onnxruntime's tools leave in optimised models, apart from attention."""

import math

import numpy as np

from cases.dtypes import Array
from cases.onnx.reading.quantisation import integer_product, quantize_by_range
from cases.onnx.reading.site import Site, Value, contrib_rule, only_if, rule

_NORM_EPSILON = 1e-12


def _biased(n: Site, x: Value, bias: Value | None) -> Value:
    return n.call("add", x, bias) if bias else x


@contrib_rule("Gelu", "BiasGelu", "FastGelu")
def gelu(n: Site, x: Value, bias: Value | None = None) -> Value:
    return n.call("gelu", _biased(n, x, bias), approximate="tanh" if n.kind == "FastGelu" else "none")


@contrib_rule("QuickGelu")
def quick_gelu(n: Site, x: Value) -> Value:
    return n.call("swish", x, beta=n.attr("alpha", 1.702))


@rule("SimplifiedLayerNormalization")
def simplified_layer_norm(n: Site, x: Value, weight: Value) -> Value:
    only_if(n.attr("stash_type", 1) == 1, "a norm that computes in another dtype than float32")
    row = list(x.shape[n.attr("axis", -1) :])
    return n.call("rms_norm", x, weight, normalized_shape=row, eps=n.attr("epsilon", 1e-5))


@contrib_rule("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_layer_norm(n: Site, x: Value, skip: Value, weight: Value, *rest: Value | None) -> list[Value]:
    """Its fourth output is the sum. The two before that are for training."""
    only_if(not any(n.layer.source.output[1:3]), f"{n.kind} with its statistics")
    is_simplified = "Simplified" in n.kind
    optional = [*rest, None, None]
    shift, bias = (None, optional[0]) if is_simplified else optional[:2]
    total = _biased(n, n.call("add", x, skip), bias)
    attrs = {"normalized_shape": list(x.shape[-1:]), "eps": n.attr("epsilon", _NORM_EPSILON)}
    y = n.call("rms_norm" if is_simplified else "layer_norm", total, weight, shift, **attrs)
    return [y, y, y, total]


@contrib_rule("FusedMatMul")
def fused_matmul(n: Site, *factors: Value) -> Value:
    only_if(not (n.attr("transBatchA") or n.attr("transBatchB")), "FusedMatMul with a transposed batch")
    a, b = (
        n.permute(x, [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]) if n.attr(switch) and x.ndim > 1 else x
        for x, switch in zip(factors, ("transA", "transB"), strict=True)
    )
    return n.times(n.call("matmul", a, b), n.attr("alpha", 1))


@contrib_rule("MatMulIntegerToFloat")
def scaled_integer_product(
    n: Site, a: Value, b: Value, a_scale: Value, b_scale: Value, *rest: Value | None
) -> Value:
    a_zero, b_zero, bias, *_ = *rest, None, None, None
    sums = n.cast(integer_product(n, a, b, a_zero, b_zero), a_scale.dtype)
    return _biased(n, n.call("mul", sums, n.call("mul", a_scale, b_scale)), bias)


@contrib_rule("DynamicQuantizeMatMul")
def quantising_product(n: Site, x: Value, b: Value, b_scale: Value, *rest: Value | None) -> Value:
    a, a_scale, a_zero = quantize_by_range(n, x)
    return scaled_integer_product(n, a, b, a_scale, b_scale, a_zero, *rest)


def _unpacked(packed: Array, bits: int, rows: int) -> Array:
    """Each row's numbers. The first of a byte is in its low bits."""
    fields = packed.reshape(rows, -1, 1) >> np.arange(0, 8, bits, dtype=np.uint8)
    return (fields & (2**bits - 1)).reshape(rows, -1).astype(np.int16)  # type: ignore[no-any-return]


@contrib_rule("MatMulNBits")
def product_by_packed_weights(n: Site, x: Value, packed: Value, scales: Value, *rest: Value | None) -> Value:
    """Our operators have no types under 8 bits, so the weights are unpacked on reading."""
    zeros, groups, bias, *_ = *rest, None, None, None
    depth, columns, bits, block = n.attr("K"), n.attr("N"), n.attr("bits", 4), n.attr("block_size")
    only_if(n.attr("accuracy_level", 0) in (0, 1), "MatMulNBits that may round its input to fewer bits")
    only_if(
        not groups and (not zeros or zeros.dtype == "uint8"), "MatMulNBits with groups or real zero points"
    )
    blocks = math.ceil(depth / block)
    zero = _unpacked(n.known(zeros), bits, columns)[:, :blocks].reshape(-1, 1) if zeros else 2 ** (bits - 1)
    steps = _unpacked(n.known(packed), bits, columns).reshape(-1, block) - zero
    whole = n.constant(steps, "int8" if bits < 8 else "int32")
    flat_scales = n.cast(n.reshape(scales, [columns * blocks]), "float32")
    weight = n.reshape(
        n.call("dequantize", whole, flat_scales, dtype=x.dtype, axis=0), [columns, blocks * block]
    )
    weight = n.call("slice", weight, dim=1, end=depth) if depth % block else weight
    return n.call("linear", x, weight, bias)
