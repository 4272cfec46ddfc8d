"""The ONNX forms of reductions, losses and normalisations."""

from functools import partial
from typing import Any

from cases.dtypes import floating, is_float, limits
from cases.onnx.builder import Builder, Value, inexpressible, type_code
from cases.onnx.forms import FORMS, form
from cases.onnx.pairs import REDUCTIONS

Dims = int | list[int] | None


def _reduce(node: str, b: Builder, x: Value, *, dim: Dims, keepdim: bool) -> Value:
    if node in ("ReduceSum", "ReduceProd") and not is_float(x.dtype):
        x = b.cast(x, "int64")
    if node == "ReduceLogSumExp":
        x = b.cast(x, floating(x.dtype))
    if node == "ReduceMean":
        b.exact_unless("empty", "a mean")
    dims = [dim] if isinstance(dim, int) else dim
    axes = b.constant(dims) if dims and x.ndim else None  # negative ones as they are: that is a path to test
    return b.node(node, x, axes, keepdims=int(keepdim))


def _position(node: str, b: Builder, x: Value, *, dim: int | None, keepdim: bool) -> Value:
    if dim is not None and x.ndim:
        return b.node(node, x, gives="int64", axis=dim, keepdims=int(keepdim))
    found = b.node(node, b.node("Reshape", x, b.constant([-1])), gives="int64", axis=0, keepdims=0)
    return b.unsqueezed(found, *range(x.ndim * keepdim))


FORMS.update({op: partial(_reduce, node) for op, node in REDUCTIONS.items()})
FORMS.update(argmax=partial(_position, "ArgMax"), argmin=partial(_position, "ArgMin"))


@form()
def vector_norm(b: Builder, x: Value, *, ord: float, dim: Dims, keepdim: bool, dtype: str | None) -> Value:
    if ord not in (1, 2):
        inexpressible("a norm of an order other than 1 and 2")
    return _reduce(f"ReduceL{ord:.0f}", b, b.cast(x, dtype or x.dtype), dim=dim, keepdim=keepdim)


@form()
def cumsum(b: Builder, x: Value, *, dim: int) -> Value:
    if not x.ndim:
        inexpressible("cumsum of a 0-d tensor")
    return b.node("CumSum", x if is_float(x.dtype) else b.cast(x, "int64"), b.constant(dim))


def _class_loss(
    node: str, b: Builder, x: Value, target: Value, weight: Value | None, *, ignore_index: int, reduction: str
) -> Value:
    if x.ndim < 2:
        inexpressible("a loss without a batch")
    b.exact_unless("empty", "a loss")
    scores, weights = b.widened(x), weight and b.widened(weight)
    return b.cast(
        b.node(node, scores, target, weights, ignore_index=ignore_index, reduction=reduction), x.dtype
    )


FORMS.update(
    nll_loss=partial(_class_loss, "NegativeLogLikelihoodLoss"),
    cross_entropy=partial(_class_loss, "SoftmaxCrossEntropyLoss"),
)


def _row_norm(
    b: Builder, x: Value, weight: Value | None, row: list[int], eps: float
) -> tuple[Value, dict[str, Any]]:
    """The weight, which ONNX requires, and the attributes that both row norms have."""
    b.exact_unless("empty", "a normalisation")
    weight = weight or b.node("Expand", b.constant(1, x.dtype), b.constant(row))
    statistics = type_code("float64" if x.dtype == "float64" else "float32")
    return weight, {"axis": -len(row), "epsilon": float(eps), "stash_type": statistics}


def _layer_norm(
    outputs: int,
    b: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    *,
    normalized_shape: list[int],
    eps: float,
) -> list[Value]:
    if outputs > 1 and x.dtype == "float64":
        inexpressible("statistics in float64")
    weight, attrs = _row_norm(b, x, weight, normalized_shape, eps)
    return b.results(
        "LayerNormalization", [x, weight, bias], [x.dtype, "float32", "float32"][:outputs], **attrs
    )


FORMS.update(layer_norm=partial(_layer_norm, 1), layer_norm_with_rstd=partial(_layer_norm, 3))


@form()
def rms_norm(
    b: Builder, x: Value, weight: Value | None, *, normalized_shape: list[int], eps: float | None
) -> Value:
    if weight and weight.dtype != x.dtype:
        inexpressible("rms_norm whose result is not in the weight's dtype")
    eps = limits("float64" if x.dtype == "float64" else "float32").eps if eps is None else eps
    weight, attrs = _row_norm(b, x, weight, normalized_shape, eps)
    return b.node("RMSNormalization", x, weight, **attrs)


def _per_channel(b: Builder, x: Value, weight: Value | None, bias: Value | None) -> list[Value]:
    """ONNX requires both parameters."""
    b.exact_unless("empty", "a normalisation")
    dtype = (weight or bias or x).dtype
    return [
        given
        or b.node("Expand", b.constant(neutral, dtype), b.node("Shape", x, gives="int64", start=1, end=2))
        for given, neutral in ((weight, 1), (bias, 0))
    ]


@form()
def batch_norm(
    b: Builder,
    x: Value,
    mean: Value | None,
    variance: Value | None,
    weight: Value | None,
    bias: Value | None,
    *,
    training: bool,
    momentum: float,
    eps: float,
) -> Value:
    if training:
        inexpressible("batch_norm in training")
    return b.node(
        "BatchNormalization", x, *_per_channel(b, x, weight, bias), mean, variance, epsilon=float(eps)
    )


@form()
def instance_norm(
    b: Builder,
    x: Value,
    mean: Value | None,
    variance: Value | None,
    weight: Value | None,
    bias: Value | None,
    *,
    use_input_stats: bool,
    momentum: float,
    eps: float,
) -> Value:
    if not use_input_stats:
        return batch_norm(b, x, mean, variance, weight, bias, training=False, momentum=momentum, eps=eps)
    return b.node("InstanceNormalization", x, *_per_channel(b, x, weight, bias), epsilon=float(eps))


@form()
def group_norm(
    b: Builder, x: Value, weight: Value | None, bias: Value | None, *, num_groups: int, eps: float
) -> Value:
    if x.dtype != "float32":
        inexpressible("group_norm outside float32: it rounds between normalising and scaling")
    b.from_opset(21)  # before it, the parameters were by group
    parameters = _per_channel(b, x, weight, bias)
    return b.node("GroupNormalization", x, *parameters, num_groups=num_groups, epsilon=float(eps))
