"""Norms, activations and attention, as exporters write them out."""

import math

from cases.defining.graph_draws import GraphDraw, Miss, Step
from cases.errors import require
from cases.tensor import Tensor

# The most that the weights of one query or key add up to. A softmax magnifies the rounding of large scores.
_ROW_SUMS = {"float16": 3, "bfloat16": 0.5}


def with_bias(g: GraphDraw, x: str) -> str:
    return g("add", x, g.parameter(x, g.shape(x)[-1:]))


def scaled(g: GraphDraw, x: str, factor: float) -> str:
    return g("mul", x, g.number(x, factor)) if g.d.chance(0.5) else g("div", x, g.number(x, 1 / factor))


def _with_residual(g: GraphDraw, x: str) -> str:
    x = with_bias(g, x) if g.d.chance(0.4) else x
    is_broadcast = g.missing(Miss.WIDER_OPERAND, 0.5)
    return g("add", x, g.input(x, g.d.broadcastable(g.shape(x)) if is_broadcast else None))


def _power(g: GraphDraw, x: str, exponent: float) -> str:
    return g("pow", x, exponent=exponent + 2 * g.missing(Miss.OTHER_NUMBER, 0.4))


def _row_norm(g: GraphDraw, x: str, *, centred: bool) -> str:
    x = _with_residual(g, x) if g.d.chance(0.25) else x
    dtype, row = g.dtype(x), g.shape(x)[-g.d.choice((1, 1, 1, 2)) :]
    y = g("cast", x, dtype="float32") if dtype != "float32" and g.d.chance(0.5) else x
    keepdim = not g.missing(Miss.KEEPDIM)

    def mean(of: str) -> str:
        axes = [g.axis(of, axis) for axis in range(-len(row), 0)]
        return g("mean", of, dim=axes, keepdim=keepdim or g.d.chance(0.15))

    y = g("sub", y, mean(y)) if centred else y
    squares = _power(g, y, 2.0) if g.d.chance(0.85) else g("mul", y, y)
    variance = g("add", mean(squares), g.number(y, g.d.choice((1e-5, 1e-3, 0.25))))
    y = g("div", y, g("sqrt", variance)) if g.d.chance(0.85) else g("mul", y, g("rsqrt", variance))
    y = y if g.dtype(y) == dtype else g("cast", y, dtype=dtype)
    y = g("mul", y, g.parameter(y, row))
    return g("add", y, g.parameter(y, row)) if centred else y


def layer_norm(g: GraphDraw, x: str) -> str:
    return _row_norm(g, x, centred=True)


def rms_norm(g: GraphDraw, x: str) -> str:
    return _row_norm(g, x, centred=False)


def residual_layer_norm(g: GraphDraw, x: str) -> str:
    y = _with_residual(g, x)
    row = g.shape(y)[g.axis(y) :]
    bias = [g.weight(y, row)] if g.d.chance(0.7) else []
    eps = g.d.choice((2.0**-16, 0.25))
    return g("layer_norm", y, g.weight(y, row), *bias, normalized_shape=list(row), eps=eps)


def softmax(g: GraphDraw, x: str) -> str:
    keepdim = not g.missing(Miss.KEEPDIM)
    powers = g("exp", g("sub", x, g("amax", x, dim=[g.axis(x)], keepdim=keepdim)))
    return g("div", powers, g("sum", powers, dim=[g.axis(x)], keepdim=keepdim))


def _or_another(g: GraphDraw, x: str) -> str:
    """Where a formula reads its input again."""
    return g.input(x) if g.missing(Miss.SWAPPED_OPERANDS, 0.4) else x


def _gelu_of(g: GraphDraw, x: str, odd: str) -> str:
    gate, half, x = g("add", odd, g.number(x, 1)), g.number(x, 0.5), _or_another(g, x)
    first, second, third = g.d.choice(((x, gate, half), (x, half, gate), (gate, half, x)))
    return g("mul", g("mul", first, second), third)


def gelu(g: GraphDraw, x: str) -> str:
    x = with_bias(g, x) if g.d.chance(0.4) else x
    return _gelu_of(g, x, g("erf", scaled(g, x, math.sqrt(0.5))))


def tanh_gelu(g: GraphDraw, x: str) -> str:
    x = with_bias(g, x) if g.d.chance(0.4) else x
    cubic, slope = g.number(x, 0.044715), g.number(x, math.sqrt(2 / math.pi))
    if g.d.chance(0.5):
        inner = g("mul", g("add", _or_another(g, x), g("mul", _power(g, x, 3.0), cubic)), slope)
    else:
        inner = g("mul", g("mul", x, slope), g("add", g("mul", g("mul", x, cubic), x), g.number(x, 1)))
    return _gelu_of(g, x, g("tanh", inner))


def biased_gelu(g: GraphDraw, x: str) -> str:
    return g("gelu", with_bias(g, x), approximate=g.d.choice(("none", "tanh")))


def swish(g: GraphDraw, x: str) -> str:
    steep = g("mul", x, g.number(x, 1.702)) if g.d.chance(0.5) else x
    y = g("mul", _or_another(g, x), g("sigmoid", steep))
    return g("mul", y, g.input(y)) if g.d.chance(0.3) else y


def hard_swish(g: GraphDraw, x: str) -> str:
    gate = g("clamp", g("add", x, g.number(x, 3)), min=0.0, max=6.0)
    return scaled(g, g("mul", _or_another(g, x), gate), 1 / 6)


def clipped_relu(g: GraphDraw, x: str) -> str:
    return g("clamp", g("relu", x), min=g.d.choice((-1.0, 0.0, 0.5)), max=g.d.choice((-0.5, 1.0, 6.0)))


def times_reciprocal(g: GraphDraw, x: str) -> str:
    divisor = g.given(Tensor(g.dtype(x), g.d.broadcastable(g.shape(x)), (1, 4)))
    return g("mul", g("div", g.number(x, 1), divisor), x)


def _masked(g: GraphDraw, scores: str) -> str:
    shape = g.shape(scores)
    shape = g.d.choice((shape[-2:], (shape[0], *[1] * (len(shape) - 2), shape[-1]), shape))
    if g.d.chance(0.6):
        return g("add", scores, g.parameter(scores, shape, (-8, 0)))
    return g("where", g.given(Tensor("bool", shape)), scores, g.number(scores, -30))


def attention(g: GraphDraw, x: str) -> str:
    require(g.rank(x) == 3, "attention takes a batch of sequences")
    (batch, length, width), heads, depth = g.shape(x), g.d.integer(1, 3), g.d.choice((2, 4, g.extent()))

    reach = min(0.5, _ROW_SUMS.get(g.dtype(x), math.inf) / width)

    def in_heads(dims: list[int], reach: float) -> str:
        y = g("matmul", x, g.weight(x, (width, heads * depth), (-reach, reach)))
        y = g("add", y, g.parameter(y, g.shape(y)[-1:], (-1, 1))) if g.d.chance(0.7) else y
        return g("permute", g("reshape", y, shape=[batch, length, heads, depth]), dims=dims)

    scales_query, factor = g.d.chance(0.3), depth**-0.5
    query, key = in_heads([0, 2, 1, 3], reach), in_heads([0, 2, 3, 1], reach)
    value = in_heads([0, 2, 1, 3], 0.5)
    scores = g("matmul", scaled(g, query, factor) if scales_query else query, key)
    scores = scores if scales_query else scaled(g, scores, factor)
    scores = _masked(g, scores) if g.d.chance(0.7) else scores
    y = g("matmul", g("softmax", scores, dim=g.axis(scores)), value)
    return g("reshape", g("permute", y, dims=[0, 2, 1, 3]), shape=[batch, length, -1])


def masked_softmax(g: GraphDraw, x: str) -> str:
    require(g.rank(x) > 1, "scores have two axes or more")
    scores = _masked(g, scaled(g, x, 0.125))
    return g("softmax", scores, dim=g.axis(scores))


LAYER_NORMS: list[Step] = [layer_norm, layer_norm, layer_norm, residual_layer_norm]
ACTIVATIONS: list[Step] = [
    *(gelu, gelu, tanh_gelu, tanh_gelu, biased_gelu),
    *(swish, hard_swish, clipped_relu, times_reciprocal),
]
ATTENTION: list[Step] = [attention, attention, attention, masked_softmax, softmax]
