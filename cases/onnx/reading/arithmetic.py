"""Rules for element-wise operators. Most come from the table that the export uses."""

import math
from functools import reduce

from cases.dtypes import is_float
from cases.errors import NotCoveredError
from cases.onnx.pairs import PAIRS
from cases.onnx.reading.site import RULES, Site, Value, dtype_of, only_if, rule


def paired(n: Site, *inputs: Value) -> Value:
    whole = not is_float(inputs[0].dtype)
    for pair in PAIRS:
        if pair.node != n.kind or (pair.operands == "whole" and not whole):
            continue
        if all(_same(n.attr(name), value) for name, value in pair.theirs.items()):
            attrs = {ours: n.attr(theirs) for ours, theirs in pair.renamed.items()} | dict(pair.ours)
            return n.call(pair.op, *inputs, **attrs)
    raise NotCoveredError(f"no operator of ours takes {n.kind} with these attributes")


for _pair in PAIRS:
    RULES.setdefault(_pair.node, paired)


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


@rule("Mod")
def modulo(n: Site, x: Value, y: Value) -> Value:
    return n.call("fmod" if n.attr("fmod") else "remainder", x, y)


@rule("IsInf")
def is_inf(n: Site, x: Value) -> Value:
    above, below = n.attr("detect_positive"), n.attr("detect_negative")
    if above and below:
        return n.call("isinf", x)
    return n.call("eq", x, n.constant(math.inf if above else -math.inf if below else math.nan, x.dtype))


@rule("Selu")
def selu(n: Site, x: Value) -> Value:
    try:
        return paired(n, x)
    except NotCoveredError:
        return n.call("elu", x, alpha=n.attr("alpha"), scale=n.attr("gamma"))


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
