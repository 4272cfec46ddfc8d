"""Activations."""

import math
from typing import Literal

from npu import DType
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS, NUMBERS, promoted
from opsnn.elementwise import (
    Value,
    between,
    elementwise,
    map_elements,
    maximum,
    minimum,
    polynomial,
    run_job,
    where,
)
from opsnn.elementwise.conversions import wrapped
from opsnn.ops.arithmetic import add
from opsnn.ops.exponential import expm1, log1p, real_function, tanh
from opsnn.registry import operator
from opsnn.tensor import Tensor, along

Approximation = Literal["none", "tanh"]
# The tanh form of GELU is x times the sigmoid of this linear term plus this cubic one.
GELU_LINEAR = math.sqrt(8 / math.pi)
GELU_CUBIC = 0.044715 * GELU_LINEAR
# The normal distribution's tail beyond x is exp(-x^2 / 2) t P(t), with t = 1 / (x + shift): a minimax fit.
_TAIL_SHIFT = 2.5
_TAIL = (-56.483356, 114.83322, -85.04442, 21.74792, 0.25164667, 2.3562608, 0.98501086, 0.39918208)
# GELU falls short of relu by exp(-x^2 / 2) u P(u), with u = |x| / (|x| + shift): scripts/fit_polynomials.py.
_SHORTFALL_SHIFT = 3.375
_SHORTFALL = (
    -0.12443942,
    0.30186045,
    0.001675417,
    -0.45254135,
    -0.36878428,
    2.2100666,
    -2.8567023,
    1.6874999,
)
_NO_SHORTFALL = 15  # float32 holds none beyond this


@real_function
def sigmoid(x: Value) -> Value:
    return 1 / ((-x).exp() + 1)


@elementwise(takes=NUMBERS)
def relu(x: Value) -> Value:
    return x.relu()


@elementwise(takes=NUMBERS)
def relu6(x: Value) -> Value:
    return minimum(x.relu(), 6)


@elementwise()
def squared_relu(x: Value) -> Value:
    positive = x.relu()
    return positive * positive


def _add_relu(x: Value, y: Value, *, alpha: float, dtype: DType) -> Value:
    return wrapped(add(x, y, alpha=alpha), dtype).relu()


@operator(strided=True)
def add_relu(ctx: Context, x: Tensor, y: Tensor, *, alpha: float = 1) -> list[Tensor]:
    require_dtype(x, "x", NUMBERS)
    dtype = promoted(x, y)
    return run_job(ctx, _add_relu, [x, y], [dtype], {"alpha": alpha, "dtype": dtype}, dtype)


def _sloped(x: Value, slope: Value | float) -> Value:
    return where(x > 0, x, x * slope)


@elementwise()
def leaky_relu(x: Value, *, negative_slope: float = 0.01) -> Value:
    return _sloped(x, negative_slope)


def prelu_slopes(x: Tensor, weight: Tensor) -> Tensor:
    require_dtype(x, "x", FLOATS)
    require_dtype(weight, "weight", [x.dtype])
    fits = weight.ndim <= 1 and (weight.size == 1 or weight.shape == x.shape[1:2])
    require(fits, "weight must have one slope, or one for each channel")
    return along(weight, 1, x.ndim)


@operator(strided=True)
def prelu(ctx: Context, x: Tensor, weight: Tensor) -> Tensor:
    return map_elements(ctx, _sloped, [x, prelu_slopes(x, weight)], x.dtype)


@elementwise()
def swish(x: Value, *, beta: float = 1.0) -> Value:
    return x / ((x * -beta).exp() + 1)


@elementwise()
def silu(x: Value) -> Value:
    return swish(x)


def normal_cdf(x: Value) -> Value:
    t = 1 / (abs(x) + _TAIL_SHIFT)
    tail = polynomial(t, _TAIL) * t * (x * x * -0.5).exp()
    return where(x < 0, tail, 1 - tail)


@elementwise()
def gelu(x: Value, *, approximate: Approximation = "none") -> Value:
    if approximate == "none":
        size = abs(minimum(x, _NO_SHORTFALL))
        u = size / (size + _SHORTFALL_SHIFT)
        below = polynomial(u, [-term for term in _SHORTFALL]) * u * (x * x * -0.5).exp()
        return maximum(below, x + below)  # unlike a sum with relu, it keeps the sign of a zero
    return x / (((x * x * -GELU_CUBIC - GELU_LINEAR) * x).exp() + 1)


def log_one_plus_exp(x: Value) -> Value:
    return log1p((-abs(x)).exp()) + x.relu()


@elementwise()
def softplus(x: Value, *, beta: float = 1.0, threshold: float = 20.0) -> Value:
    steep = x * beta
    return where(steep > threshold, x, log_one_plus_exp(steep) / beta)


@elementwise()
def logsigmoid(x: Value) -> Value:
    return -log_one_plus_exp(-x)


def mish_terms(x: Value) -> tuple[Value, Value]:
    """e = exp(x) and n = e (e + 2), in which tanh(softplus(x)) is n / (n + 2)."""
    rising = minimum(x, 20).exp()
    return rising, rising * (rising + 2)


@elementwise()
def mish(x: Value) -> Value:
    _, n = mish_terms(x)
    return n / (n + 2) * x


@elementwise()
def elu(x: Value, *, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> Value:
    return where(x > 0, x * scale, expm1(x * input_scale) * (alpha * scale))


@elementwise()
def selu(x: Value) -> Value:
    return elu(x, alpha=1.6732632423543772, scale=1.0507009873554805)


@elementwise()
def celu(x: Value, *, alpha: float = 1.0) -> Value:
    require(alpha != 0, "alpha must not be zero")
    return elu(x, alpha=alpha, input_scale=1 / alpha)


@elementwise()
def hardsigmoid(x: Value, *, alpha: float = 1 / 6, beta: float = 0.5) -> Value:
    return between(x * alpha + beta, 0, 1)


@elementwise()
def hardswish(x: Value) -> Value:
    return between(x + 3, 0, 6) / 6 * x


@elementwise()
def hardtanh(x: Value, *, min_val: float = -1.0, max_val: float = 1.0) -> Value:
    require(min_val <= max_val, "min_val must not be above max_val")
    return between(x, min_val, max_val)


@elementwise()
def softsign(x: Value) -> Value:
    return x / (abs(x) + 1)


@elementwise()
def tanhshrink(x: Value) -> Value:
    return x - tanh(x)


@elementwise()
def hardshrink(x: Value, *, lambd: float = 0.5) -> Value:
    return where(~(abs(x) <= lambd), x, 0)


@elementwise()
def softshrink(x: Value, *, lambd: float = 0.5) -> Value:
    require(lambd >= 0, "lambd must not be negative")
    return (x - lambd).relu() + minimum(x + lambd, 0)


@elementwise()
def threshold(x: Value, *, threshold: float, value: float) -> Value:
    return where(~(x <= threshold), x, value)
