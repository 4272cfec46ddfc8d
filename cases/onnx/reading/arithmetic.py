"""Rules for element-wise operators and reductions. Most come from the table that the export uses."""

import math
from functools import reduce

from cases.dtypes import is_float
from cases.errors import NotCoveredError
from cases.onnx.pairs import PAIRS, REDUCTIONS
from cases.onnx.reading.site import Site, Value, dtype_of, only_if, rule

_REDUCING = {node: op for op, node in REDUCTIONS.items()}


@rule(*(pair.node for pair in PAIRS))
def paired(n: Site, *inputs: Value) -> Value:
    whole = not is_float(inputs[0].dtype)
    for pair in PAIRS:
        if pair.node != n.kind or (pair.operands == "whole" and not whole):
            continue
        if all(_same(n.attr(name), value) for name, value in pair.theirs.items()):
            attrs = {ours: n.attr(theirs) for ours, theirs in pair.renamed.items()} | dict(pair.ours)
            if n.kind == "Einsum":
                return n.call(pair.op, list(inputs), **attrs)
            return n.call(pair.op, *inputs, **attrs)
    raise NotCoveredError(f"no operator of ours takes {n.kind} with these attributes")


def _same(given: object, wanted: object) -> bool:
    """A file holds real attributes as float32."""
    if isinstance(given, float) and isinstance(wanted, float):
        return math.isclose(given, wanted, rel_tol=2e-7)
    return given == wanted


@rule("Softmax", "LogSoftmax")
def softmax(n: Site, x: Value) -> Value:
    axis = n.attr("axis") % x.ndim
    if n.opset >= 13 or axis == x.ndim - 1:
        return paired(n, x)
    rows = n.reshape(x, [*x.shape[:axis], math.prod(x.shape[axis:])])  # older opsets join the trailing axes
    return n.reshape(n.call("softmax" if n.kind == "Softmax" else "log_softmax", rows, dim=-1), x.shape)


@rule("Max", "Min", "Sum", "Mean")
def variadic(n: Site, *inputs: Value) -> Value:
    op = {"Max": "maximum", "Min": "minimum"}.get(n.kind, "add")
    y = reduce(lambda a, b: n.call(op, a, b), inputs)
    return n.call("div", y, n.constant(len(inputs), y.dtype)) if n.kind == "Mean" else y


@rule("Pow")
def power(n: Site, x: Value, y: Value) -> Value:
    if not y.ndim and y.name in n.graph.constants and is_float(x.dtype):
        return n.call("pow", x, exponent=float(n.known(y)))
    return n.cast(n.call("pow", x, y), x.dtype)


@rule("Clip")
def clip(n: Site, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    if not (low or high):
        return x
    if all(bound.name in n.graph.constants for bound in (low, high) if bound):
        number = float if is_float(x.dtype) else int
        least, most = (number(n.known(bound).item()) if bound else None for bound in (low, high))
        return n.call("clamp", x, min=least, max=most)
    return n.call("clamp", x, low, high)


@rule("Where")
def where(n: Site, condition: Value, x: Value, y: Value) -> Value:
    return n.call("where", condition, x, y)


@rule("Cast", "CastLike")
def cast(n: Site, x: Value, like: Value | None = None) -> Value:
    dtype = like.dtype if like else dtype_of(n.attr("to"))
    only_if(not dtype.startswith("float8"), "a cast that saturates")
    return n.cast(x, dtype)


@rule("PRelu")
def prelu(n: Site, x: Value, slope: Value) -> Value:
    size, lined_up = math.prod(slope.shape), (1,) * (x.ndim - slope.ndim) + slope.shape
    if size == 1 or lined_up[1:2] == (size,):
        return n.call("prelu", x, n.reshape(slope, [size]))
    return n.call("where", n.call("lt", x, n.constant(0, x.dtype)), n.call("mul", x, slope), x)


@rule("ThresholdedRelu")
def thresholded_relu(n: Site, x: Value) -> Value:
    return n.call("threshold", x, threshold=n.attr("alpha"), value=0)


@rule("Swish")
def swish(n: Site, x: Value) -> Value:
    return n.call("silu", x) if n.attr("alpha") == 1 else n.call("swish", x, beta=n.attr("alpha"))


@rule("Shrink")
def shrink(n: Site, x: Value) -> Value:
    bias, threshold = n.attr("bias"), n.attr("lambd")
    only_if(bias in (0, threshold), "Shrink whose bias is neither 0 nor its threshold")
    return n.call("softshrink" if bias else "hardshrink", x, lambd=threshold)


@rule(*_REDUCING, "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
def reduction(n: Site, x: Value, axes: Value | None = None) -> Value:
    dims, keepdim = n.listed(axes, "axes"), bool(n.attr("keepdims"))
    reduces = not (n.attr("noop_with_empty_axes") and not dims) and x.ndim
    over = {"dim": dims or list(range(x.ndim)), "keepdim": keepdim}
    if n.kind in ("ReduceL1", "ReduceL2"):
        return n.call("vector_norm", x, ord=int(n.kind[-1]), **over) if reduces else n.call("abs", x)
    y = n.call("mul", x, x) if n.kind == "ReduceSumSquare" else x
    if reduces and n.kind == "ReduceProd":  # ours takes one axis
        for axis in sorted((axis % x.ndim for axis in dims or range(x.ndim)), reverse=True):
            y = n.call("prod", y, dim=axis, keepdim=keepdim)
    elif reduces:
        y = n.call(_REDUCING.get(n.kind, "sum"), y, **over)
    return n.cast(n.call("log", y) if n.kind == "ReduceLogSum" else y, x.dtype)


@rule("ArgMax", "ArgMin")
def position(n: Site, x: Value) -> Value:
    return n.call(n.kind.lower(), x, dim=n.attr("axis"), keepdim=bool(n.attr("keepdims")))


@rule("CumSum")
def cumsum(n: Site, x: Value, axis: Value) -> Value:
    return n.cast(n.call("cumsum", x, dim=n.listed(axis)[0]), x.dtype)


@rule("TopK")
def topk(n: Site, x: Value, k: Value) -> list[Value]:
    n.attr("sorted")  # a sorted result serves for either
    return n.calls("topk", x, k=n.listed(k)[0], dim=n.attr("axis"), largest=bool(n.attr("largest")))


@rule("QuantizeLinear")
def quantize(n: Site, x: Value, scale: Value, zero: Value | None = None) -> Value:
    dtype = zero.dtype if zero else dtype_of(n.attr("output_dtype")) if n.attr("output_dtype") else "uint8"
    return n.call("quantize", x, scale, _unless_zero(n, zero), dtype=dtype, axis=n.attr("axis", 1))


@rule("DequantizeLinear")
def dequantize(n: Site, x: Value, scale: Value, zero: Value | None = None) -> Value:
    return n.call("dequantize", x, scale, _unless_zero(n, zero), dtype=scale.dtype, axis=n.attr("axis", 1))


def _unless_zero(n: Site, zero: Value | None) -> Value | None:
    return None if zero and zero.name in n.graph.constants and not n.known(zero).any() else zero
