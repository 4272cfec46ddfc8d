"""The ONNX forms of matrix products, attention, convolutions and pooling."""

from functools import partial
from typing import Any

from cases.defining.windows import Padding, Sizes, per_axis
from cases.dtypes import is_float
from cases.onnx.builder import Builder, Value, inexpressible
from cases.onnx.forms import FORMS, form


@form()
def addmm(b: Builder, x: Value, left: Value, right: Value, *, beta: float, alpha: float) -> Value:
    if not is_float(x.dtype) or not alpha:
        inexpressible("addmm of integers, or with an alpha of 0")
    return b.node("Gemm", left, right, x if beta else None, alpha=float(alpha), beta=float(beta))


@form()
def linear(b: Builder, x: Value, weight: Value, bias: Value | None) -> Value:
    if x.ndim == weight.ndim == 2:
        return b.node("Gemm", x, weight, bias, transB=1)
    product = b.node("MatMul", b.widened(x), b.node("Transpose", b.widened(weight)))
    return b.cast(b.node("Add", product, b.widened(bias)) if bias else product, x.dtype)


@form()
def int_mm(b: Builder, left: Value, right: Value) -> Value:
    return b.node("MatMulInteger", left, right, gives="int32")


@form()
def scaled_dot_product_attention(
    b: Builder,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None,
    *,
    is_causal: bool,
    scale: float | None,
) -> Value:
    batches = {x.shape[:-2] for x in (query, key, value)}
    if (
        mask
        or len(batches) > 1
        or None in query.shape[:-2]
        or query.ndim > 4
        or (scale or 1) < 0
        or scale == 0
    ):
        inexpressible("attention with a mask, a scale that is not positive, or batches that may broadcast")
    if query.dtype == "float64":
        inexpressible("attention in float64: its scale is rounded to float32")
    b.exact_unless("empty", "attention")
    lacking = range(4 - query.ndim)
    operands = [b.unsqueezed(b.widened(x), *lacking) for x in (query, key, value)]
    result = b.node("Attention", *operands, is_causal=int(is_causal), scale=scale and float(scale))
    return b.cast(b.squeezed(result, *lacking), query.dtype)


def _window(axes: int, stride: Sizes, padding: Padding, dilation: Sizes = 1) -> dict[str, Any]:
    attrs: dict[str, Any] = {"strides": per_axis("stride", stride, axes)}
    if set(spread := per_axis("dilation", dilation, axes)) != {1}:
        attrs["dilations"] = spread
    sides = [pad if isinstance(pad, list) else [pad, pad] for pad in per_axis("padding", padding, axes)]
    return attrs | {"pads": [side[end] for end in (0, 1) for side in sides]}


def _batched(b: Builder, axes: int, node: str, x: Value, *others: Value | None, **attrs: Any) -> Value:
    """ONNX's images always have a batch."""
    lacking = range(axes + 2 - x.ndim)
    return b.squeezed(b.node(node, b.unsqueezed(x, *lacking), *others, **attrs), *lacking)


def _convolution(
    b: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    *,
    stride: Sizes,
    padding: Padding | str,
    dilation: Sizes,
    groups: int,
) -> Value:
    axes = weight.ndim - 2
    attrs = _window(axes, stride, 0 if isinstance(padding, str) else padding, dilation)
    if padding == "same":
        if "dilations" in attrs:
            inexpressible("padding='same' with dilation that runtimes implement")
        attrs |= {"pads": None, "auto_pad": "SAME_UPPER"}
    return _batched(b, axes, "Conv", x, weight, bias, group=groups, **attrs)


def _transposed_convolution(
    b: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    *,
    stride: Sizes,
    padding: Padding,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Value:
    axes = weight.ndim - 2
    attrs = _window(axes, stride, padding, dilation)
    extra = per_axis("output_padding", output_padding, axes)
    return _batched(b, axes, "ConvTranspose", x, weight, bias, group=groups, output_padding=extra, **attrs)


def _pool(
    axes: int,
    node: str,
    b: Builder,
    x: Value,
    *,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Padding,
    ceil_mode: bool,
    dilation: Sizes = 1,
    return_indices: bool = False,
    count_include_pad: bool | None = None,
    divisor_override: int | None = None,
) -> Value:
    if return_indices or divisor_override:
        inexpressible("pooling with a divisor, or with indices within each plane")
    attrs = _window(axes, stride or kernel_size, padding, dilation)
    attrs |= {"kernel_shape": per_axis("kernel_size", kernel_size, axes), "ceil_mode": int(ceil_mode)}
    return _batched(b, axes, node, x, **attrs, count_include_pad=count_include_pad)


def _global_pool(
    axes: int, node: str, b: Builder, x: Value, *, output_size: Any, return_indices: bool = False
) -> Value:
    if return_indices or set(per_axis("output_size", output_size, axes)) != {1}:
        inexpressible("adaptive pooling to more than one element, or with indices")
    return _batched(b, axes, node, x)


for _axes in (1, 2, 3):
    FORMS[f"conv{_axes}d"] = _convolution
    FORMS[f"conv_transpose{_axes}d"] = _transposed_convolution
    for _kind, _node in (("max", "MaxPool"), ("avg", "AveragePool")):
        FORMS[f"{_kind}_pool{_axes}d"] = partial(_pool, _axes, _node)
        FORMS[f"adaptive_{_kind}_pool{_axes}d"] = partial(_global_pool, _axes, f"Global{_node}")
