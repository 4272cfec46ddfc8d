"""Gradients of activations, with aten's arguments."""

import math

from opsnn.checks import require, require_alike
from opsnn.context import Context
from opsnn.dtypes import NUMBERS
from opsnn.elementwise import Value, elementwise, fma, map_elements, where
from opsnn.ops.activations import (
    GELU_CUBIC,
    GELU_LINEAR,
    Approximation,
    mish_terms,
    normal_cdf,
    prelu_slopes,
    sigmoid,
)
from opsnn.registry import operator
from opsnn.rowwise import reduce_rows, total
from opsnn.tensor import Tensor


@elementwise()
def sigmoid_backward(grad_output: Value, output: Value) -> Value:
    return grad_output * (1 - output) * output


@elementwise()
def tanh_backward(grad_output: Value, output: Value) -> Value:
    return grad_output * fma(-output, output, 1)


@elementwise(takes=NUMBERS)
def threshold_backward(grad_output: Value, x: Value, *, threshold: float) -> Value:
    return where(~(x <= threshold), grad_output, 0)


@elementwise()
def leaky_relu_backward(
    grad_output: Value, x: Value, *, negative_slope: float, self_is_result: bool
) -> Value:
    require(not (self_is_result and negative_slope < 0), "negative_slope must not be negative for a result")
    return grad_output * where(x > 0, 1.0, negative_slope)


@elementwise()
def elu_backward(
    grad_output: Value, x: Value, *, alpha: float, scale: float, input_scale: float, is_result: bool
) -> Value:
    below = x + alpha * scale if is_result else (x * input_scale).exp() * (alpha * scale)
    return where(x <= 0, grad_output * input_scale * below, grad_output * scale)


def _sigmoid_and_slope(x: Value) -> tuple[Value, Value]:
    """Both from exp(-|x|), so that the slope does not cancel where the sigmoid is nearly 1."""
    falling = (-abs(x)).exp()
    larger = 1 / (falling + 1)
    smaller = falling * larger
    return where(x < 0, smaller, larger), smaller * larger


def silu_slope(x: Value) -> Value:
    share, slope = _sigmoid_and_slope(x)
    return share + x * slope


@elementwise()
def silu_backward(grad_output: Value, x: Value) -> Value:
    return silu_slope(x) * grad_output


@elementwise()
def swish_backward(grad_output: Value, x: Value, *, beta: float = 1.0) -> Value:
    return silu_slope(x * beta) * grad_output


@elementwise()
def gelu_backward(grad_output: Value, x: Value, *, approximate: Approximation = "none") -> Value:
    square = x * x
    if approximate == "none":
        return (normal_cdf(x) + (square * -0.5).exp() * math.sqrt(0.5 / math.pi) * x) * grad_output
    share, slope = _sigmoid_and_slope((square * GELU_CUBIC + GELU_LINEAR) * x)
    return (share + slope * x * (square * (3 * GELU_CUBIC) + GELU_LINEAR)) * grad_output


@elementwise()
def mish_backward(grad_output: Value, x: Value) -> Value:
    rising, n = mish_terms(x)
    inverse = 1 / (n + 2)
    bend = where(x < 20, rising * inverse * ((rising + 1) * inverse) * 4, 0)
    return (n * inverse + x * bend) * grad_output


@elementwise()
def softplus_backward(grad_output: Value, x: Value, *, beta: float, threshold: float) -> Value:
    steep = x * beta
    return grad_output * where(steep > threshold, 1.0, sigmoid(steep))


@elementwise()
def log_sigmoid_backward(grad_output: Value, x: Value) -> Value:
    return grad_output / (x.exp() + 1)


@elementwise()
def softshrink_backward(grad_output: Value, x: Value, *, lambd: float) -> Value:
    return where(~(abs(x) <= lambd), grad_output, 0)


@elementwise()
def hardtanh_backward(grad_output: Value, x: Value, *, min_val: float, max_val: float) -> Value:
    return where(~((x <= min_val) | (x >= max_val)), grad_output, 0)


@elementwise()
def hardsigmoid_backward(grad_output: Value, x: Value) -> Value:
    return where(abs(x) < 3, grad_output * (1 / 6), 0)


@elementwise()
def hardswish_backward(grad_output: Value, x: Value) -> Value:
    return where(x > -3, grad_output * where(x < 3, x * (1 / 3) + 0.5, 1), 0)


@elementwise()
def logit_backward(grad_output: Value, x: Value, *, eps: float | None = None) -> Value:
    edge, outside = (0.0, math.nan) if eps is None or eps < 0 else (eps, 0.0)
    return where((x >= edge) & (x <= 1 - edge), grad_output / (x * (1 - x)), outside)


def _through_slope(grad_output: Value, x: Value, slope: Value) -> Value:
    return where(x > 0, grad_output, grad_output * slope)


def _to_slope(grad_output: Value, x: Value) -> Value:
    return total(where(x > 0, 0.0, grad_output * x))


@operator()
def prelu_backward(ctx: Context, grad_output: Tensor, x: Tensor, weight: Tensor) -> list[Tensor]:
    require_alike(x=x, grad_output=grad_output)
    grad_x = map_elements(ctx, _through_slope, [grad_output, x, prelu_slopes(x, weight)], x.dtype)
    axes = [axis for axis in range(x.ndim) if axis != 1 or weight.size == 1]
    return [grad_x, reduce_rows(ctx, _to_slope, [grad_output, x], axes, x.dtype).reshape(*weight.shape)]
