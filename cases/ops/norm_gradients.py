"""Gradients of row and group norms. Statistics are taken as given, whether or not they are those of x."""

from collections.abc import Sequence

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.ops.batch_norm import (
    POSITIVE,
    across_channels,
    centred_on,
    spread,
)
from cases.ops.group_norm import SWISH, draw_groups, groups_shape, in_groups
from cases.ops.norm import (
    EPS,
    affine,
    draw_rows,
    parameter_dtype,
    require_alike,
    require_parameters,
    row_statistic,
    statistic_dtype,
    trailing,
)
from cases.ops.vector_norm import Real
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Tensor


def through_statistics(grad: Approx, standard: Approx, rstd: Approx, axes: Sequence[int]) -> Approx:
    """The gradient for x, given that for the standardised x."""
    slope = sums.mean(grad * standard, axes, keepdims=True)
    return (grad - sums.mean(grad, axes, keepdims=True) - standard * slope) * rstd


def _draw_row_inputs(d: Draw) -> list[Tensor]:
    """A gradient, x, its mean and rstd, and a weight."""
    grad, row = draw_rows(d)
    per_row, dtype = grad.shape[: -len(row)] + (1,) * len(row), statistic_dtype(grad)
    statistics = d.plain(per_row, dtype), d.plain(per_row, dtype, POSITIVE)
    return [grad, d.plain(grad.shape), *statistics, d.plain(row, parameter_dtype(d))]


def draw_layer_norm_backward(d: Draw) -> Call:
    *inputs, weight = _draw_row_inputs(d)
    dtype = d.choice((None, None, statistic_dtype(inputs[0])))
    return d.call(*inputs, d.optional(weight), normalized_shape=weight.shape, parameter_dtype=dtype)


def _unless_infinite(grad_x: Approx, grad: Approx, axes: Sequence[int]) -> Approx:
    """Summing before centring is sound, and turns an Inf of the gradient into Inf - Inf."""
    return grad_x.undefined(np.isinf(grad.value).any(tuple(axes), keepdims=True))


def layer_norm_backward_outputs(
    grad_out: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    *,
    normalized_shape: Sequence[int],
    parameter_dtype: str | None,
) -> list[Output]:
    require_alike(grad_out, x)
    require_parameters(row_statistic(x, normalized_shape, weight).shape or (), mean, rstd)
    parameter = Output(parameter_dtype or (weight or x).dtype, tuple(normalized_shape))
    return [Output(x.dtype, x.shape), parameter, parameter]


@operator("norm", outputs=layer_norm_backward_outputs, draw=draw_layer_norm_backward)
def layer_norm_backward(
    grad_out: Approx,
    x: Approx,
    mean: Approx,
    rstd: Approx,
    weight: Approx | None = None,
    *,
    normalized_shape: list[int],
    parameter_dtype: Real | None = None,
) -> list[Approx]:
    """The gradients of layer_norm for x, the weight and the bias"""
    standard, rows = centred_on(x, mean) * rstd, range(x.ndim - len(normalized_shape))
    weighted, axes = affine(grad_out, weight), trailing(len(normalized_shape))
    grad_x = _unless_infinite(through_statistics(weighted, standard, rstd, axes), weighted, axes)
    return [grad_x, sums.total(grad_out * standard, rows), sums.total(grad_out, rows)]


def draw_add_layer_norm_backward(d: Draw) -> Call:
    grad, x, *rest = _draw_row_inputs(d)
    return d.call(grad, x, d.plain(x.shape), *rest, d.optional(d.plain(x.shape)))


def add_layer_norm_backward_outputs(
    grad_out: Tensor,
    x: Tensor,
    residual: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor,
    grad_sum: Tensor | None,
) -> list[Output]:
    require_alike(x, residual, grad_sum)
    return layer_norm_backward_outputs(
        grad_out, x, mean, rstd, weight, normalized_shape=weight.shape, parameter_dtype=statistic_dtype(x)
    )


@operator("norm", outputs=add_layer_norm_backward_outputs, draw=draw_add_layer_norm_backward)
def add_layer_norm_backward(
    grad_out: Approx,
    x: Approx,
    residual: Approx,
    mean: Approx,
    rstd: Approx,
    weight: Approx,
    grad_sum: Approx | None = None,
) -> list[Approx]:
    """The gradients of add_layer_norm for either addend, the weight and the bias"""
    row = list(weight.shape)
    grad_x, *others = layer_norm_backward(grad_out, x + residual, mean, rstd, weight, normalized_shape=row)
    return [affine(grad_x, None, grad_sum), *others]


def draw_rms_norm_backward(d: Draw) -> Call:
    grad, x, _, rstd, weight = _draw_row_inputs(d)
    return d.call(grad, x, rstd, weight)


def rms_norm_backward_outputs(grad_out: Tensor, x: Tensor, rstd: Tensor, weight: Tensor) -> list[Output]:
    require_alike(grad_out, x)
    require_parameters(row_statistic(x, weight.shape, weight).shape or (), rstd)
    return [Output(x.dtype, x.shape), Output(statistic_dtype(x), weight.shape)]


@operator("norm", outputs=rms_norm_backward_outputs, draw=draw_rms_norm_backward)
def rms_norm_backward(grad_out: Approx, x: Approx, rstd: Approx, weight: Approx) -> list[Approx]:
    """The gradients of rms_norm for x and the weight"""
    standard, grad = x * rstd, grad_out * weight
    slope = sums.mean(grad * standard, trailing(weight.ndim), keepdims=True)
    return [(grad - standard * slope) * rstd, sums.total(grad_out * standard, range(x.ndim - weight.ndim))]


def draw_group_norm_backward(d: Draw) -> Call:
    (grad, groups), dtype = draw_groups(d), parameter_dtype(d)
    per_group = grad.shape[0], groups
    statistics = d.plain(per_group, dtype), d.plain(per_group, dtype, POSITIVE)
    parameters = [d.plain(grad.shape[1:2], dtype) for _ in d.spec.inputs[4:]]
    return d.call(grad, d.plain(grad.shape), *statistics, *parameters, num_groups=groups)


def group_norm_backward_outputs(
    grad_out: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, *parameters: Tensor, num_groups: int, **_: float
) -> list[Output]:
    require_alike(grad_out, x)
    require_parameters(groups_shape(x, num_groups, *parameters), mean, rstd)
    return [Output(x.dtype, x.shape), *[Output(parameters[0].dtype, x.shape[1:2])] * 2]


def _standard_groups(x: Approx, mean: Approx, rstd: Approx) -> Approx:
    grouped = in_groups(x, mean.shape[1])
    return centred_on(grouped, spread(mean, grouped)) * spread(rstd, grouped)


@operator("norm", outputs=group_norm_backward_outputs, draw=draw_group_norm_backward)
def group_norm_backward(
    grad_out: Approx, x: Approx, mean: Approx, rstd: Approx, weight: Approx, *, num_groups: int
) -> list[Approx]:
    """The gradients of group_norm for x, the weight and the bias"""
    standard, weighted = _standard_groups(x, mean, rstd), in_groups(grad_out * spread(weight, x), num_groups)
    grad_x = through_statistics(weighted, standard, spread(rstd, standard), (2, 3))
    axes = across_channels(x)
    grad_weight = sums.total(grad_out * standard.reshape(x.shape), axes)
    return [
        _unless_infinite(grad_x, weighted, (2, 3)).reshape(x.shape),
        grad_weight.undefined(np.isinf(grad_out.value).any(tuple(axes))),
        sums.total(grad_out, axes),
    ]


@operator("norm", outputs=group_norm_backward_outputs, draw=draw_group_norm_backward, choices=SWISH)
def group_norm_silu_backward(
    grad_out: Approx,
    x: Approx,
    mean: Approx,
    rstd: Approx,
    weight: Approx,
    bias: Approx,
    *,
    num_groups: int,
    beta: float = 1.0,
) -> list[Approx]:
    """The gradients of group_norm_silu for x, the weight and the bias"""
    z = (_standard_groups(x, mean, rstd).reshape(x.shape) * spread(weight, x) + spread(bias, x)) * beta
    gate = maths.sigmoid(z)
    grad = grad_out * gate * (1 + z * (1 - gate))
    return group_norm_backward(grad, x, mean, rstd, weight, num_groups=num_groups)


def draw_deep_norm_backward(d: Draw) -> Call:
    grad, x, *rest = _draw_row_inputs(d)
    return d.call(grad, x, d.plain(x.shape), *rest)


def deep_norm_backward_outputs(
    grad_out: Tensor, x: Tensor, residual: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor, *, alpha: float
) -> list[Output]:
    grad_x, *others = add_layer_norm_backward_outputs(grad_out, x, residual, mean, rstd, weight, None)
    return [grad_x, grad_x, *others]


@operator(
    "norm", outputs=deep_norm_backward_outputs, draw=draw_deep_norm_backward, choices={"alpha": (0.3, 1.5)}
)
def deep_norm_backward(
    grad_out: Approx,
    x: Approx,
    residual: Approx,
    mean: Approx,
    rstd: Approx,
    weight: Approx,
    *,
    alpha: float = 0.3,
) -> list[Approx]:
    """The gradients of deep_norm for x, the residual, the weight and the bias"""
    grad_sum, *others = add_layer_norm_backward(grad_out, x * alpha, residual, mean, rstd, weight)
    return [grad_sum * alpha, grad_sum, *others]


def moments_backward_outputs(
    grad_out: Tensor, x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor, *, eps: float
) -> list[Output]:
    return add_layer_norm_backward_outputs(grad_out, x, x, mean, variance, weight, None)


@operator("norm", outputs=moments_backward_outputs, draw=lambda d: d.call(*_draw_row_inputs(d)), choices=EPS)
def layer_norm_moments_backward(
    grad_out: Approx, x: Approx, mean: Approx, variance: Approx, weight: Approx, *, eps: float = 1e-5
) -> list[Approx]:
    """layer_norm_backward, given each row's variance"""
    rstd = maths.rsqrt(variance + eps)
    return layer_norm_backward(grad_out, x, mean, rstd, weight, normalized_shape=list(weight.shape))
