"""Gated activations, which split an axis in two and multiply one part by a function of the other."""

from functools import partial
from typing import Any

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.errors import require
from cases.ops.activation import Approximation, gelu, silu, swish
from cases.ops.activation_gradients import gelu_slope, swish_slope
from cases.ops.gather import with_axis
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output, axis_of, same_dtype
from cases.tensor import Shape, Tensor


def _half_output(x: Tensor, *, dim: int = -1, **_: Any) -> Output:
    require(x.ndim > 0, "x must have an axis to split")
    axis = axis_of(dim, x.ndim)
    require(x.shape[axis] % 2 == 0, "the axis that is split must have an even extent")
    return Output(x.dtype, with_axis(x.shape, axis, x.shape[axis] // 2))


def _draw_split(d: Draw) -> tuple[Shape, Shape, dict[str, int]]:
    """The shape of the input, that of a half, and the attribute that names the axis."""
    half = d.shape(min_rank=1, most=d.most // 2)
    attrs = {"dim": d.axis(len(half))} if "dim" in d.spec.attrs else {}
    axis = attrs.get("dim", -1) % len(half)
    return with_axis(half, axis, 2 * half[axis]), half, attrs


def _draw(d: Draw) -> Call:
    whole, _, attrs = _draw_split(d)
    return d.call(d.tensor(whole), **attrs)


def halves(x: Approx, dim: int) -> tuple[Approx, Approx]:
    return x.moved(lambda a: np.split(a, 2, dim)[0]), x.moved(lambda a: np.split(a, 2, dim)[1])


gated = partial(operator, "gated", outputs=_half_output, draw=_draw)


@gated()
def glu(x: Approx, *, dim: int = -1) -> Approx:
    """The first half times the sigmoid of the second"""
    first, second = halves(x, dim)
    return first * maths.sigmoid(second)


@gated()
def swiglu(x: Approx, *, dim: int = -1) -> Approx:
    """silu of the first half times the second"""
    first, second = halves(x, dim)
    return silu(first) * second


@gated()
def gelu_mul(x: Approx, *, approximate: Approximation = "none") -> Approx:
    """gelu of the first half of the last axis times the second"""
    first, second = halves(x, -1)
    return gelu(first, approximate=approximate) * second


@gated(choices={"threshold": (0.0, 0.1, 1.0, -0.5)})
def fatrelu_mul(x: Approx, *, threshold: float = 0.0) -> Approx:
    """The first half of the last axis, zero where at most the threshold, times the second"""
    first, second = halves(x, -1)
    return maths.where(first <= float(threshold), 0.0, first) * second


@gated(outputs=lambda x, **attrs: [_half_output(x, **attrs)] * 2)
def geglu(
    x: Approx, *, dim: int = -1, approximate: Approximation = "tanh", activate_left: bool = False
) -> list[Approx]:
    """One half times gelu of the other, by default the second; also that gelu"""
    plain, gate = halves(x, dim)[:: -1 if activate_left else 1]
    factor = gelu(gate, approximate=approximate)
    return [plain * factor.stored(x.dtype), factor]


@gated(choices={"alpha": (1.702, 1.0), "limit": (7.0, 1.5), "bias": (1.0, 0.0)})
def clipped_swiglu(
    x: Approx,
    *,
    dim: int = -1,
    alpha: float = 1.702,
    limit: float = 7.0,
    bias: float = 1.0,
    interleaved: bool = True,
) -> Approx:
    """swish(min(a, limit)) * (clamp(b, -limit, limit) + bias), of halves or of alternate elements"""
    gate, plain = halves(x, dim)
    if interleaved:
        gate, plain = (x.reshape((*gate.shape, 2))[..., part] for part in (0, 1))
    return swish(maths.minimum(gate, limit), beta=alpha) * (maths.clamp(plain, -limit, limit) + bias)


def _gradient_output(grad_output: Tensor, x: Tensor, *saved: Tensor, dim: int, **_: Any) -> Output:
    half = _half_output(x, dim=dim).shape
    require(
        all(t.shape == half for t in (grad_output, *saved)), "the inputs must have the shape of half of x"
    )
    return Output(same_dtype(grad_output, x, *saved), x.shape)


def _draw_gradient(d: Draw) -> Call:
    whole, half, attrs = _draw_split(d)
    return d.call(*[d.tensor(whole if p.name == "x" else half) for p in d.spec.inputs], **attrs)


@gated(outputs=_gradient_output, draw=_draw_gradient)
def swiglu_backward(grad_output: Approx, x: Approx, *, dim: int = -1) -> Approx:
    """The gradient of swiglu"""
    gate, plain = halves(x, dim)
    return maths.concatenate([grad_output * plain * swish_slope(gate), grad_output * silu(gate)], dim)


@gated(outputs=_gradient_output, draw=_draw_gradient)
def geglu_backward(
    grad_output: Approx,
    x: Approx,
    factor: Approx,
    *,
    dim: int = -1,
    approximate: Approximation = "tanh",
    activate_left: bool = False,
) -> Approx:
    """The gradient of geglu, given its second output"""
    order = -1 if activate_left else 1
    plain, gate = halves(x, dim)[::order]
    parts = [grad_output * factor, grad_output * plain * gelu_slope(gate, approximate)]
    return maths.concatenate(parts[::order], dim)


_CAPS = {"beta": (1.0, 0.3, 4.0), "linear_beta": (0.0, 2.0, 25.0)}


def _capped(x: Approx, cap: float) -> tuple[Approx, Approx]:
    """cap * tanh(x / cap), and its slope."""
    share = maths.tanh(x / cap)
    return share * cap, 1 - share * share


@gated(choices=_CAPS)
def situ_glu(
    x: Approx, *, dim: int = -1, beta: float = 1.0, linear_beta: float = 0.0, activate_left: bool = True
) -> Approx:
    """beta * tanh(a / beta) * sigmoid(a) of one half, times the other, which linear_beta caps if positive"""
    gate, plain = halves(x, dim)[:: 1 if activate_left else -1]
    plain = _capped(plain, linear_beta)[0] if linear_beta > 0 else plain
    return _capped(gate, beta)[0] * maths.sigmoid(gate) * plain


@gated(outputs=_gradient_output, draw=_draw_gradient, choices=_CAPS)
def situ_glu_backward(
    grad_output: Approx,
    x: Approx,
    *,
    dim: int = -1,
    beta: float = 1.0,
    linear_beta: float = 0.0,
    activate_left: bool = True,
) -> Approx:
    """The gradient of situ_glu"""
    order = 1 if activate_left else -1
    gate, plain = halves(x, dim)[::order]
    (capped, slope), opening = _capped(gate, beta), maths.sigmoid(gate)
    plain, plain_slope = _capped(plain, linear_beta) if linear_beta > 0 else (plain, plain.lift(1.0))
    gate_slope = (slope + capped * (1 - opening)) * opening
    parts = [grad_output * plain * gate_slope, grad_output * (capped * opening) * plain_slope]
    return maths.concatenate(parts[::order], dim)
