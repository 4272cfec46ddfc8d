"""Gradients of the layer, RMS and group norms. A second launch sums the parameters' across the rows."""

from collections.abc import Sequence

from npu import DType, float32
from opsnn.checks import require_alike, require_shaped, trailing_axes
from opsnn.context import Context
from opsnn.dtypes import Real, named
from opsnn.elementwise import Value, map_elements, scaled
from opsnn.ops.activation_gradients import swish_backward
from opsnn.ops.group_norms import in_groups
from opsnn.ops.row_norms import inverse_root
from opsnn.registry import operator
from opsnn.rowwise import map_rows, mean, reduce_rows, total
from opsnn.tensor import Tensor


def projected(grad: Value, standard: Value) -> Value:
    """A gradient less what a shift or a stretch of the row explains, which the norm cancels."""
    return grad - mean(grad) - standard * mean(grad * standard)


def _layer(
    grad: Value,
    x: Value,
    residual: Value | None,
    centre: Value,
    rstd: Value,
    weight: Value | None,
    grad_sum: Value | None,
    *,
    for_input: bool,
) -> list[Value]:
    standard = (scaled(x, None, residual) - centre) * rstd
    if for_input:
        return [scaled(projected(scaled(grad, weight), standard), rstd, grad_sum)]
    return [total(grad * standard), total(grad)]


def _row_axes(x: Tensor, row: Sequence[int], name: str, weight: Tensor | None, **statistics: Tensor) -> range:
    axes = trailing_axes(x, row, name, weight=weight)
    require_shaped(x.shape[: axes.start] + (1,) * len(axes), **statistics)
    return axes


def _layer_gradients(
    ctx: Context, x: Tensor, inputs: list[Tensor | None], axes: range, dtype: DType
) -> list[Tensor]:
    sums = map_rows(ctx, _layer, inputs, range(axes.start), (), [dtype] * 2, for_input=False)
    grad_x = map_rows(ctx, _layer, inputs, axes, [x.dtype], for_input=True)
    return grad_x + [each.reshape(*x.shape[axes.start :]) for each in sums]


@operator()
def layer_norm_backward(
    ctx: Context,
    grad_out: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None = None,
    *,
    normalized_shape: list[int],
    parameter_dtype: Real | None = None,
) -> list[Tensor]:
    require_alike(x=x, grad_out=grad_out)
    axes = _row_axes(x, normalized_shape, "normalized_shape", weight, mean=mean, rstd=rstd)
    dtype = named(parameter_dtype) if parameter_dtype else (weight or x).dtype
    return _layer_gradients(ctx, x, [grad_out, x, None, mean, rstd, weight, None], axes, dtype)


@operator()
def add_layer_norm_backward(
    ctx: Context,
    grad_out: Tensor,
    x: Tensor,
    residual: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor,
    grad_sum: Tensor | None = None,
) -> list[Tensor]:
    require_alike(x=x, grad_out=grad_out, residual=residual, grad_sum=grad_sum)
    axes = _row_axes(x, weight.shape, "weight", weight, mean=mean, rstd=rstd)
    return _layer_gradients(ctx, x, [grad_out, x, residual, mean, rstd, weight, grad_sum], axes, float32)


def _rms_input(grad: Value, x: Value, rstd: Value, weight: Value) -> Value:
    standard, weighted = x * rstd, grad * weight
    return (weighted - standard * mean(weighted * standard)) * rstd


def _rms_weight(grad: Value, x: Value, rstd: Value) -> Value:
    return total(grad * (x * rstd))


@operator()
def rms_norm_backward(
    ctx: Context, grad_out: Tensor, x: Tensor, rstd: Tensor, weight: Tensor
) -> list[Tensor]:
    require_alike(x=x, grad_out=grad_out)
    axes = _row_axes(x, weight.shape, "weight", weight, rstd=rstd)
    grad_weight = reduce_rows(ctx, _rms_weight, [grad_out, x, rstd], range(axes.start), float32)
    return [*map_rows(ctx, _rms_input, [grad_out, x, rstd, weight], axes, [x.dtype]), grad_weight]


def _group(
    grad: Value,
    x: Value,
    weight: Value,
    bias: Value | None,
    centre: Value,
    rstd: Value,
    *,
    beta: float,
    for_input: bool,
) -> list[Value]:
    """With a bias, the gradient comes back through the gate first."""
    if bias is not None:
        grad = swish_backward(grad, (x - centre) * rstd * weight + bias, beta=beta)
    return _layer(grad, x, None, centre, rstd, weight, None, for_input=for_input)


@operator()
def group_norm_silu_backward(
    ctx: Context,
    grad_out: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    beta: float = 1.0,
) -> list[Tensor]:
    return _group_gradients(ctx, grad_out, x, mean, rstd, weight, bias, num_groups, beta)


@operator()
def group_norm_backward(
    ctx: Context, grad_out: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor, *, num_groups: int
) -> list[Tensor]:
    return _group_gradients(ctx, grad_out, x, mean, rstd, weight, None, num_groups, 0.0)


def _group_gradients(
    ctx: Context,
    grad_out: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    groups: int,
    beta: float,
) -> list[Tensor]:
    require_alike(x=x, grad_out=grad_out)
    inputs = in_groups(grad_out, groups) + in_groups(x, groups, weight=weight, bias=bias)
    require_shaped((x.shape[0], groups), mean=mean, rstd=rstd)
    inputs += [each.reshape(*each.shape, 1, 1) for each in (mean, rstd)]
    (grad_x,) = map_rows(ctx, _group, inputs, (2, 3), [x.dtype], beta=beta, for_input=True)
    sums = map_rows(ctx, _group, inputs, (0, 3), (), [weight.dtype] * 2, beta=beta, for_input=False)
    return [grad_x.reshape(*x.shape), *[each.reshape(*weight.shape) for each in sums]]


def _deep(grad: Value, x: Value, *others: Value, alpha: float, for_input: bool) -> list[Value]:
    residual, centre, rstd, weight = others
    results = _layer(grad, x * alpha, residual, centre, rstd, weight, None, for_input=for_input)
    return [results[0] * alpha, *results] if for_input else results


@operator()
def deep_norm_backward(
    ctx: Context,
    grad_out: Tensor,
    x: Tensor,
    residual: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor,
    *,
    alpha: float = 0.3,
) -> list[Tensor]:
    require_alike(x=x, grad_out=grad_out, residual=residual)
    axes = _row_axes(x, weight.shape, "weight", weight, mean=mean, rstd=rstd)
    inputs = [grad_out, x, residual, mean, rstd, weight]
    sums = map_rows(ctx, _deep, inputs, range(axes.start), (), [float32] * 2, alpha=alpha, for_input=False)
    gradients = map_rows(ctx, _deep, inputs, axes, [x.dtype] * 2, alpha=alpha, for_input=True)
    return gradients + [each.reshape(*weight.shape) for each in sums]


@operator()
def layer_norm_moments_backward(
    ctx: Context,
    grad_out: Tensor,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor,
    *,
    eps: float = 1e-5,
) -> list[Tensor]:
    require_alike(x=x, grad_out=grad_out)
    axes = _row_axes(x, weight.shape, "weight", weight, mean=mean, variance=variance)
    rstd = map_elements(ctx, inverse_root, [variance], float32, eps=eps)
    return _layer_gradients(ctx, x, [grad_out, x, None, mean, rstd, weight, None], axes, float32)
