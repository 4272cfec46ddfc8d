"""Activations."""

import math
from typing import Literal

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.operands import number_operand, promoted_numbers
from cases.defining.registry import elementwise, operator
from cases.dtypes import EVERY, NUMBERS, Array
from cases.errors import require
from cases.ops.arithmetic import FACTORS, add, scaled_sum_output
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output, promoted, promoted_to_float, same_dtype
from cases.tensor import Tensor

Approximation = Literal["none", "tanh"]
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
TANH_SCALE, TANH_CUBIC = math.sqrt(8 / math.pi), 0.044715
BETAS = (1.0, 1.702, 0.5, -2.0)
SLOPES = (0.01, 0.2, 0.0, -1.5, 3.0)
ELU_CHOICES = {
    "alpha": (1.0, 1.0, 0.5, 2.0),
    "scale": (1.0, 1.0, 1.0, 1.5),
    "input_scale": (1.0, 1.0, 1.0, 0.5),
}
SOFTPLUS_CHOICES = {"beta": (1.0, 1.0, 0.5, 2.0, -1.0), "threshold": (20.0, 20.0, 5.0, 1.0)}
HARDTANH_CHOICES = {"min_val": (-1.0, 0.0, -2.5), "max_val": (1.0, 6.0, 0.25)}
LAMBDAS = (0.5, 0.0, 0.3, 2.0)


@elementwise("activation", dtypes=EVERY, outputs=promoted_to_float)
def sigmoid(x: Approx) -> Approx:
    """1 / (1 + exp(-x))"""
    return maths.sigmoid(x)


@elementwise("activation", dtypes=NUMBERS)
def relu(x: Approx) -> Approx:
    """max(x, 0)"""
    return maths.maximum(x, 0)


@elementwise("activation", dtypes=NUMBERS)
def relu6(x: Approx) -> Approx:
    """x kept between 0 and 6"""
    return maths.clamp(x, 0, 6)


@elementwise("activation")
def squared_relu(x: Approx) -> Approx:
    """relu(x) squared"""
    positive = relu(x)
    return positive * positive


def _add_relu_output(x: Tensor, y: Tensor, *, alpha: float) -> Output:
    promoted_numbers(x, y)
    return scaled_sum_output(x, y, alpha=alpha)


@elementwise("activation", dtypes=NUMBERS, outputs=_add_relu_output, choices={"alpha": FACTORS})
def add_relu(x: Approx, y: Approx, *, alpha: float = 1) -> Approx:
    """relu(x + alpha * y); an integer sum wraps first"""
    total = add(x, y, alpha=alpha)
    return relu(total if total.is_real else total.moved(lambda value: value.astype(x.dtype)))


@elementwise("activation", choices={"negative_slope": SLOPES})
def leaky_relu(x: Approx, *, negative_slope: float = 0.01) -> Approx:
    """x above zero, and negative_slope * x elsewhere"""
    return maths.where(x > 0, x, x * negative_slope)


def prelu_output(x: Tensor, weight: Tensor) -> Output:
    channels = x.shape[1] if x.ndim > 1 else 1
    require(weight.ndim <= 1 and weight.size in (1, channels), "weight must have one slope, or one a channel")
    return Output(same_dtype(x, weight), x.shape)


def draw_prelu(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, d.plain(x.shape[1:2] if d.chance(0.7) else (1,)))


def prelu_slopes(x: Approx, weight: Approx) -> Approx:
    return weight.reshape(() if weight.size == 1 else (weight.size, *[1] * (x.ndim - 2)))


@operator("activation", outputs=prelu_output, draw=draw_prelu)
def prelu(x: Approx, weight: Approx) -> Approx:
    """leaky_relu with a slope for each channel, which is axis 1"""
    return maths.where(x > 0, x, x * prelu_slopes(x, weight))


@elementwise("activation")
def silu(x: Approx) -> Approx:
    """x * sigmoid(x)"""
    return x * maths.sigmoid(x)


@elementwise("activation", choices={"beta": BETAS})
def swish(x: Approx, *, beta: float = 1.0) -> Approx:
    """x * sigmoid(beta * x); with beta 1.702 this is fast GELU"""
    return x * maths.sigmoid(x * beta)


def _twice_tanh_argument(x: Array) -> Array:
    x = np.minimum(np.maximum(x, -30), 30)  # saturated long before the cube could overflow
    return TANH_SCALE * x * (1 + TANH_CUBIC * x * x)


def gelu_logit(x: Approx) -> Approx:
    """The tanh form's (1 + tanh(z)) / 2 is the sigmoid of this, which is 2z."""
    return maths.apply(_twice_tanh_argument, x)


@elementwise("activation")
def gelu(x: Approx, *, approximate: Approximation = "none") -> Approx:
    """x times the normal distribution function of x, or its tanh approximation"""
    return x * (maths.normal_cdf(x) if approximate == "none" else maths.sigmoid(gelu_logit(x)))


def log_one_plus_exp(x: Approx) -> Approx:
    return relu(x) + maths.log1p(maths.exp(-abs(x)))


@elementwise("activation", choices=SOFTPLUS_CHOICES)
def softplus(x: Approx, *, beta: float = 1.0, threshold: float = 20.0) -> Approx:
    """log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold"""
    steep = x * float(beta)
    return maths.where(steep > threshold, x, log_one_plus_exp(steep) / beta)


@elementwise("activation")
def logsigmoid(x: Approx) -> Approx:
    """log(sigmoid(x))"""
    return -log_one_plus_exp(-x)


@elementwise("activation")
def mish(x: Approx) -> Approx:
    """x * tanh(softplus(x))"""
    return x * maths.tanh(log_one_plus_exp(x))


@elementwise("activation", choices=ELU_CHOICES)
def elu(x: Approx, *, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> Approx:
    """scale * x above zero, and scale * alpha * (exp(input_scale * x) - 1) elsewhere"""
    # The definition subtracts 1 from exp, so its error near zero is absolute.
    below = maths.expm1(x * input_scale).give_or_take(2 * x.precision.ulp)
    return maths.where(x > 0, x, below * alpha) * scale


@elementwise("activation")
def selu(x: Approx) -> Approx:
    """elu with the constants that keep the mean and the variance"""
    return elu(x, alpha=SELU_ALPHA, scale=SELU_SCALE)


def _celu_output(x: Tensor, *, alpha: float) -> Output:
    require(alpha != 0, "alpha must not be zero")
    return promoted(x)


@elementwise("activation", outputs=_celu_output, choices={"alpha": (1.0, 0.5, 2.0, 3.0)})
def celu(x: Approx, *, alpha: float = 1.0) -> Approx:
    """x above zero, and alpha * (exp(x / alpha) - 1) elsewhere"""
    return elu(x, alpha=alpha, input_scale=1 / alpha)


@elementwise("activation", choices={"alpha": (1 / 6, 1 / 6, 0.2), "beta": (0.5, 0.5, 0.5, 0.6)})
def hardsigmoid(x: Approx, *, alpha: float = 1 / 6, beta: float = 0.5) -> Approx:
    """alpha * x + beta, kept between 0 and 1"""
    return maths.clamp(x * alpha + beta, 0, 1)


@elementwise("activation")
def hardswish(x: Approx) -> Approx:
    """x * hardsigmoid(x)"""
    gate = hardsigmoid(x)
    # Libraries may multiply by the gate's 6 before they divide by it.
    return (x * gate).undefined(x.value * 6 > x.precision.largest)


def _hardtanh_output(x: Tensor, *, min_val: float, max_val: float) -> Output:
    require(min_val <= max_val, "min_val must not be above max_val")
    return promoted(x)


@elementwise("activation", outputs=_hardtanh_output, choices=HARDTANH_CHOICES)
def hardtanh(x: Approx, *, min_val: float = -1.0, max_val: float = 1.0) -> Approx:
    """x kept between min_val and max_val"""
    return maths.clamp(x, min_val, max_val)


@elementwise("activation")
def softsign(x: Approx) -> Approx:
    """x / (1 + |x|)"""
    return x / (1 + abs(x))


@elementwise("activation")
def tanhshrink(x: Approx) -> Approx:
    """x - tanh(x)"""
    return x - maths.tanh(x)


@elementwise("activation", choices={"lambd": LAMBDAS})
def hardshrink(x: Approx, *, lambd: float = 0.5) -> Approx:
    """0 within lambd of zero, and x elsewhere"""
    return maths.where((x >= -float(lambd)) & (x <= float(lambd)), 0.0, x)


def _softshrink_output(x: Tensor, *, lambd: float) -> Output:
    require(lambd >= 0, "lambd must not be negative")
    return promoted(x)


@elementwise("activation", outputs=_softshrink_output, choices={"lambd": LAMBDAS})
def softshrink(x: Approx, *, lambd: float = 0.5) -> Approx:
    """x moved towards zero by lambd, and no further than zero"""
    reach = number_operand(x, lambd)
    return x - maths.clamp(x, -reach, reach)


@elementwise("activation", choices={"threshold": (0.0, 1.0, -0.3), "value": (0.0, 20.0, -1.5)})
def threshold(x: Approx, *, threshold: float, value: float) -> Approx:
    """value where x is at most the threshold, and x elsewhere"""
    return maths.where(x <= float(threshold), float(value), x)
