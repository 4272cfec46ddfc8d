"""Gradients of activations, with aten's arguments: the gradient of the output comes first."""

import math
from functools import partial

import numpy as np

from cases.defining.complex_forms import ComplexForm
from cases.defining.draw import Call, Draw
from cases.defining.operands import draw_number, promoted_numbers
from cases.defining.registry import elementwise, operator
from cases.dtypes import NUMBERS
from cases.errors import require
from cases.ops import activation
from cases.ops.activation import Approximation
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.references.plain import upper_limit
from cases.shapes import Output, promoted
from cases.tensor import Tensor

gradient = partial(elementwise, "gradient", broadcasts=False, promotes=False)


def _unspecified_at_nan(result: Approx, x: Approx) -> Approx:
    """Libraries, and PyTorch's own scalar and vector loops, take different branches for NaN."""
    return result.undefined(x.value != x.value)


@gradient(usual={"output": (0, 1)}, complex=ComplexForm(lambda grad, y: grad * ((1 - y) * y).conjugate()))
def sigmoid_backward(grad_output: Approx, output: Approx) -> Approx:
    """The gradient of sigmoid, from its output"""
    return grad_output * (1 - output) * output


@gradient(usual={"output": (-1, 1)}, complex=ComplexForm(lambda grad, y: grad * (1 - y * y).conjugate()))
def tanh_backward(grad_output: Approx, output: Approx) -> Approx:
    """The gradient of tanh, from its output"""
    return grad_output * (1 - output * output)


def _draw_threshold(d: Draw) -> Call:
    shape = d.shape()
    return d.call(d.tensor(shape), d.tensor(shape), threshold=draw_number(d))


@gradient(dtypes=NUMBERS, outputs=promoted_numbers, draw=_draw_threshold)
def threshold_backward(grad_output: Approx, x: Approx, *, threshold: float) -> Approx:
    """The gradient of threshold and of relu"""
    return maths.where(x <= (float(threshold) if x.is_real else threshold), 0, grad_output)


def _leaky_relu_output(grad: Tensor, x: Tensor, *, negative_slope: float, self_is_result: bool) -> Output:
    require(not (self_is_result and negative_slope < 0), "negative_slope must not be negative for a result")
    return promoted(grad, x)


@gradient(outputs=_leaky_relu_output, choices={"negative_slope": activation.SLOPES})
def leaky_relu_backward(
    grad_output: Approx, x: Approx, *, negative_slope: float, self_is_result: bool
) -> Approx:
    """The gradient of leaky_relu"""
    return maths.where(x > 0, grad_output, grad_output * negative_slope)


@gradient(choices=activation.ELU_CHOICES)
def elu_backward(
    grad_output: Approx, x: Approx, *, alpha: float, scale: float, input_scale: float, is_result: bool
) -> Approx:
    """The gradient of elu, from its input or, with is_result, its output"""
    reach = x.lift(float(alpha)) * scale
    inner = grad_output * input_scale
    below = inner * (x + reach) if is_result else inner * reach * maths.exp(x * input_scale)
    return _unspecified_at_nan(maths.where(x <= 0, below, grad_output * scale), x)


def swish_slope(steep: Approx) -> Approx:
    """The derivative of x * sigmoid(beta * x), from beta * x."""
    share, rest = maths.sigmoids(steep)
    return share * (1 + steep * rest)


@gradient()
def silu_backward(grad_output: Approx, x: Approx) -> Approx:
    """The gradient of silu"""
    return grad_output * swish_slope(x)


@gradient(choices={"beta": activation.BETAS})
def swish_backward(grad_output: Approx, x: Approx, *, beta: float = 1.0) -> Approx:
    """The gradient of swish"""
    return grad_output * swish_slope(x * beta)


def gelu_slope(x: Approx, approximate: Approximation) -> Approx:
    if approximate == "none":
        return maths.normal_cdf(x) + x * (maths.exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi)))
    share, rest = maths.sigmoids(activation.gelu_logit(x))
    growth = (1 + x * x * (3 * activation.TANH_CUBIC)) * activation.TANH_SCALE
    return share + x * (share * rest) * growth


@gradient()
def gelu_backward(grad_output: Approx, x: Approx, *, approximate: Approximation = "none") -> Approx:
    """The gradient of gelu"""
    return grad_output * gelu_slope(x, approximate)


@gradient()
def mish_backward(grad_output: Approx, x: Approx) -> Approx:
    """The gradient of mish"""
    soft = activation.log_one_plus_exp(x)
    gate = maths.tanh(soft)
    share, rest = maths.sigmoids(2 * soft)
    flatness = 4 * share * rest  # 1 - gate squared
    return grad_output * (gate + x * maths.sigmoid(x) * flatness)


@gradient(choices=activation.SOFTPLUS_CHOICES)
def softplus_backward(grad_output: Approx, x: Approx, *, beta: float, threshold: float) -> Approx:
    """The gradient of softplus"""
    steep = x * float(beta)
    # Below the threshold, libraries may multiply by exp(beta * x) before they divide.
    size, largest = grad_output.magnitude, x.precision.largest
    may_overflow = upper_limit(size) * math.exp(20) > largest
    overflows = may_overflow and size * maths.exp(x.like(np.minimum(steep.value, 20))).value > largest
    return maths.where(
        steep > threshold, grad_output, (grad_output * maths.sigmoid(steep)).undefined(overflows)
    )


@gradient()
def log_sigmoid_backward(grad_output: Approx, x: Approx) -> Approx:
    """The gradient of logsigmoid; it needs no buffer from the forward pass"""
    return grad_output * maths.sigmoid(-x)


@gradient(choices={"lambd": activation.LAMBDAS})
def softshrink_backward(grad_output: Approx, x: Approx, *, lambd: float) -> Approx:
    """The gradient of softshrink and of hardshrink"""
    inside = (x >= -float(lambd)) & (x <= float(lambd))
    return _unspecified_at_nan(maths.where(inside, 0.0, grad_output), x)


@gradient(choices=activation.HARDTANH_CHOICES)
def hardtanh_backward(grad_output: Approx, x: Approx, *, min_val: float, max_val: float) -> Approx:
    """The gradient of hardtanh"""
    outside = (x <= float(min_val)) | (x >= float(max_val))
    return _unspecified_at_nan(maths.where(outside, 0.0, grad_output), x)


@gradient()
def hardsigmoid_backward(grad_output: Approx, x: Approx) -> Approx:
    """The gradient of hardsigmoid"""
    return maths.where(abs(x) < 3, grad_output / 6, 0.0)


@gradient()
def hardswish_backward(grad_output: Approx, x: Approx) -> Approx:
    """The gradient of hardswish"""
    rising = maths.where(x < 3, grad_output * (x / 3 + 0.5), grad_output)
    return _unspecified_at_nan(maths.where(x <= -3, 0.0, rising), x)


@gradient(usual={"x": (0, 1)}, choices={"eps": (None, 1e-3, 0.25)})
def logit_backward(grad_output: Approx, x: Approx, *, eps: float | None = None) -> Approx:
    """The gradient of logit: 0 where eps clamps, and without eps NaN outside [0, 1]"""
    clamps = eps is not None and eps >= 0
    edge = float(eps or 0) if clamps else 0.0
    outside = (x < edge) | (x > 1 - edge)
    inside = grad_output / (x * (1 - x))
    return _unspecified_at_nan(maths.where(outside, 0.0 if clamps else math.nan, inside), x)


def _draw_prelu(d: Draw) -> Call:
    (grad, weight), _ = activation.draw_prelu(d)
    assert isinstance(grad, Tensor)
    return d.call(grad, d.plain(grad.shape), weight)


def _prelu_outputs(grad_output: Tensor, x: Tensor, weight: Tensor) -> list[Output]:
    require((grad_output.dtype, grad_output.shape) == (x.dtype, x.shape), "grad_output must be like x")
    return [activation.prelu_output(x, weight), Output(x.dtype, weight.shape)]


@operator("gradient", outputs=_prelu_outputs, draw=_draw_prelu)
def prelu_backward(grad_output: Approx, x: Approx, weight: Approx) -> list[Approx]:
    """The gradients of prelu for x and for the weight"""
    grad_x = maths.where(x > 0, grad_output, grad_output * activation.prelu_slopes(x, weight))
    # The terms may be written out in the tensors' dtype before another launch adds them up.
    terms = maths.where(x > 0, 0.0, grad_output * x).stored(x.dtype)
    axes = [axis for axis in range(x.ndim) if axis != 1 or weight.size == 1]
    return [grad_x, sums.total(terms, axes).reshape(weight.shape)]
