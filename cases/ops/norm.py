"""Normalisation over the trailing axes, alone and fused with what comes before or after it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import is_float, limits
from cases.errors import require
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, axes_of, broadcast, same_dtype
from cases.tensor import Shape, Tensor

EPS = {"eps": (1e-5, 1e-5, 1e-6, 1e-3, 0.1)}
RMS_EPS = {"eps": (1e-6, 1e-6, 1e-5, 1e-3, 0.1, None)}


class Standardised(NamedTuple):
    x: Approx
    mean: Approx
    variance: Approx
    rstd: Approx


def standardise(x: Approx, axes: Sequence[int], eps: float) -> Standardised:
    mean = sums.mean(x, axes, keepdims=True)
    centred = x - mean
    variance = sums.mean(centred * centred, axes, keepdims=True)
    rstd = maths.rsqrt(variance + eps)
    # A running mean turns Inf into NaN.
    return Standardised(centred * rstd, mean.undefined(np.isinf(mean.value)), variance, rstd)


def affine(x: Approx, weight: Approx | None, bias: Approx | None = None) -> Approx:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def trailing(count: int) -> range:
    return range(-count, 0)


def statistic_dtype(x: Tensor) -> str:
    return "float64" if x.dtype == "float64" else "float32"


def parameter_dtype(d: Draw) -> str:
    """Mixed-precision models keep their parameters in float32."""
    return "float32" if d.chance(0.2) and d.dtype != "float64" else d.dtype


def require_parameters(shape: Shape, *parameters: Tensor | None) -> None:
    for parameter in filter(None, parameters):
        require(parameter.shape == shape, f"a parameter must have the shape {list(shape)}")
        require(is_float(parameter.dtype), "a parameter must be of a floating type")


def require_alike(*tensors: Tensor | None) -> None:
    same_dtype(*tensors)
    require(len({x.shape for x in tensors if x is not None}) == 1, "the data inputs must have one shape")


def row_statistic(x: Tensor, row: Sequence[int], *parameters: Tensor | None) -> Output:
    """Checks a row's shape and parameters, and describes a result that each row has one of."""
    row = tuple(row)
    require(row and x.shape[-len(row) :] == row, "the normalised shape must be the trailing axes of x")
    require_parameters(row, *parameters)
    return Output(statistic_dtype(x), x.shape[: -len(row)] + (1,) * len(row))


def draw_rows(d: Draw) -> tuple[Tensor, Shape]:
    x = d.tensor(d.shape(min_rank=1))
    return x, x.shape[-d.choice((1, 1, d.integer(1, x.ndim))) :]


def draw_row_norm(d: Draw) -> Call:
    x, row = draw_rows(d)
    parameters = [d.optional(d.plain(row)) for _ in d.spec.inputs[1:]]
    return d.call(x, *parameters, normalized_shape=row)


def row_norm_output(
    x: Tensor, *parameters: Tensor | None, normalized_shape: list[int], **_: object
) -> Output:
    row_statistic(x, normalized_shape, *parameters)
    return Output(x.dtype, x.shape)


def layer_norm_with_rstd_outputs(
    x: Tensor, *parameters: Tensor | None, normalized_shape: list[int], eps: float
) -> list[Output]:
    return [Output(x.dtype, x.shape), *[row_statistic(x, normalized_shape, *parameters)] * 2]


@operator("norm", outputs=layer_norm_with_rstd_outputs, draw=draw_row_norm, choices=EPS)
def layer_norm_with_rstd(
    x: Approx,
    weight: Approx | None = None,
    bias: Approx | None = None,
    *,
    normalized_shape: list[int],
    eps: float = 1e-5,
) -> list[Approx]:
    """layer_norm, with each row's mean and reciprocal standard deviation in float32"""
    rows = standardise(x, trailing(len(normalized_shape)), eps)
    empty = 0 in normalized_shape  # libraries differ on the statistics of no elements
    return [affine(rows.x, weight, bias), rows.mean.undefined(empty), rows.rstd.undefined(empty)]


@operator("norm", outputs=row_norm_output, draw=draw_row_norm, choices=EPS)
def layer_norm(
    x: Approx,
    weight: Approx | None = None,
    bias: Approx | None = None,
    *,
    normalized_shape: list[int],
    eps: float = 1e-5,
) -> Approx:
    """(x - mean) / sqrt(variance + eps) * weight + bias"""
    return affine(standardise(x, trailing(len(normalized_shape)), eps).x, weight, bias)


def draw_weighted(d: Draw) -> Call:
    (x, row), dtype = draw_rows(d), parameter_dtype(d)
    return d.call(x, *[d.plain(row, dtype) for _ in d.spec.inputs[1:]])


def moments_outputs(x: Tensor, weight: Tensor, bias: Tensor, *, eps: float) -> list[Output]:
    statistic = row_statistic(x, weight.shape, weight, bias)
    return [Output(x.dtype, x.shape), *[statistic._replace(dtype=weight.dtype)] * 2]


@operator("norm", outputs=moments_outputs, draw=draw_weighted, choices=EPS)
def layer_norm_moments(x: Approx, weight: Approx, bias: Approx, *, eps: float = 1e-5) -> list[Approx]:
    """layer_norm over the weight's axes, with each row's mean and variance in the weight's dtype"""
    rows = standardise(x, trailing(weight.ndim), eps)
    return [affine(rows.x, weight, bias), rows.mean, rows.variance]


def _inverse_rms(x: Approx, rank: int, eps: float) -> Approx:
    return maths.rsqrt(sums.mean(x * x, trailing(rank), keepdims=True) + eps)


@operator("norm", outputs=row_norm_output, draw=draw_row_norm, choices=RMS_EPS)
def rms_norm(
    x: Approx, weight: Approx | None = None, *, normalized_shape: list[int], eps: float | None = None
) -> Approx:
    """x / sqrt(mean(x * x) + eps) * weight"""
    if eps is None:  # PyTorch takes the epsilon of the dtype that it computes in
        eps = limits("float64" if x.dtype == "float64" else "float32").eps
    return affine(x * _inverse_rms(x, len(normalized_shape), eps), weight)


def weighted_outputs(x: Tensor, weight: Tensor, *, eps: float) -> list[Output]:
    return [Output(x.dtype, x.shape), row_statistic(x, weight.shape, weight)]


@operator("norm", outputs=weighted_outputs, draw=draw_weighted, choices=EPS)
def rms_norm_with_rstd(x: Approx, weight: Approx, *, eps: float = 1e-6) -> list[Approx]:
    """rms_norm over the weight's axes, with each row's reciprocal root mean square"""
    rstd = _inverse_rms(x, weight.ndim, eps)
    return [x * rstd * weight, rstd]


@operator("norm", outputs=weighted_outputs, draw=draw_weighted, choices=EPS)
def gemma_rms_norm(x: Approx, weight: Approx, *, eps: float = 1e-6) -> list[Approx]:
    """rms_norm_with_rstd, with 1 + weight for the weight"""
    return rms_norm_with_rstd(x, weight + 1, eps=eps)


def draw_residual(d: Draw) -> Call:
    """x, a residual, a weight, and as the operator has them a bias and a further addend."""
    x, row = draw_rows(d)
    dtype = parameter_dtype(d)
    addend = d.optional(d.plain(d.choice((row, x.shape))))
    inputs = [x, d.plain(x.shape), d.plain(row, dtype), d.plain(row, dtype), addend]
    return d.call(*inputs[: len(d.spec.inputs)])


def add_rms_norm_outputs(x: Tensor, residual: Tensor, weight: Tensor, *, eps: float) -> list[Output]:
    require_alike(x, residual)
    return [*weighted_outputs(x, weight, eps=eps), Output(x.dtype, x.shape)]


@operator("norm", outputs=add_rms_norm_outputs, draw=draw_residual, choices=EPS)
def add_rms_norm(x: Approx, residual: Approx, weight: Approx, *, eps: float = 1e-6) -> list[Approx]:
    """rms_norm_with_rstd of x + residual, and that sum"""
    total = x + residual
    return [*rms_norm_with_rstd(total.stored(x.dtype), weight, eps=eps), total]


def add_rms_norm_cast_outputs(x: Tensor, residual: Tensor, weight: Tensor, *, eps: float) -> list[Output]:
    return [Output("float32", x.shape), *add_rms_norm_outputs(x, residual, weight, eps=eps)]


@operator(
    "norm",
    dtypes=("float16", "bfloat16"),
    outputs=add_rms_norm_cast_outputs,
    draw=draw_residual,
    choices=EPS,
)
def add_rms_norm_cast(x: Approx, residual: Approx, weight: Approx, *, eps: float = 1e-6) -> list[Approx]:
    """add_rms_norm's result as float32, before or after its rounding, and then all that add_rms_norm gives"""
    y, *others = add_rms_norm(x, residual, weight, eps=eps)
    return [y.stored(x.dtype), y, *others]


def draw_mean_variance_norm(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1))
    return d.call(x, dim=d.axes(x.ndim))


def mean_variance_norm_output(x: Tensor, *, dim: list[int], eps: float) -> Output:
    axes_of(dim, x.ndim)
    return Output(x.dtype, x.shape)


@operator(
    "norm",
    outputs=mean_variance_norm_output,
    draw=draw_mean_variance_norm,
    choices={"eps": (1e-9, 1e-3, 0.1)},
)
def mean_variance_norm(x: Approx, *, dim: list[int], eps: float = 1e-9) -> Approx:
    """(x - mean) / (standard deviation + eps), over any axes"""
    axes = axes_of(dim, x.ndim)
    centred = x - sums.mean(x, axes, keepdims=True)
    return centred / (maths.sqrt(sums.mean(centred * centred, axes, keepdims=True)) + eps)


def deep_norm_outputs(x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor, **_: float) -> list[Output]:
    require_alike(x, residual)
    return [Output(x.dtype, x.shape), *[row_statistic(x, weight.shape, weight, bias)] * 2]


@operator(
    "norm",
    outputs=deep_norm_outputs,
    draw=draw_residual,
    choices=EPS | {"alpha": (0.3, 1.0, 2.5)},
)
def deep_norm(
    x: Approx, residual: Approx, weight: Approx, bias: Approx, *, alpha: float = 0.3, eps: float = 1e-6
) -> list[Approx]:
    """layer_norm_with_rstd of alpha * x + residual"""
    return layer_norm_with_rstd(
        x * alpha + residual, weight, bias, normalized_shape=list(weight.shape), eps=eps
    )


def add_layer_norm_outputs(
    x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor, addend: Tensor | None, *, eps: float
) -> list[Output]:
    require(addend is None or addend.shape in (x.shape, weight.shape), "addend must be shaped as x or weight")
    same_dtype(x, addend)
    return [*deep_norm_outputs(x, residual, weight, bias), Output(x.dtype, x.shape)]


@operator("norm", outputs=add_layer_norm_outputs, draw=draw_residual, choices=EPS)
def add_layer_norm(
    x: Approx,
    residual: Approx,
    weight: Approx,
    bias: Approx,
    addend: Approx | None = None,
    *,
    eps: float = 1e-5,
) -> list[Approx]:
    """layer_norm_with_rstd of x + residual + addend, and that sum"""
    total = x + residual if addend is None else x + residual + addend
    return [*layer_norm_with_rstd(total, weight, bias, normalized_shape=list(weight.shape), eps=eps), total]


def draw_adaptive(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=2))
    per_sequence, row = (*x.shape[:-2], 1, x.shape[-1]), x.shape[-1:]
    parameters = d.optional(d.plain(row)), d.optional(d.plain(row))
    return d.call(x, d.plain(per_sequence), d.plain(per_sequence), *parameters)


def adaptive_output(
    x: Tensor, scale: Tensor, shift: Tensor, *parameters: Tensor | None, eps: float
) -> Output:
    row_statistic(x, x.shape[-1:], *parameters)
    same_dtype(x, scale, shift)
    require(broadcast(x.shape, scale.shape, shift.shape) == x.shape, "scale and shift must broadcast to x")
    return Output(x.dtype, x.shape)


@operator("norm", outputs=adaptive_output, draw=draw_adaptive, choices=EPS)
def ada_layer_norm(
    x: Approx,
    scale: Approx,
    shift: Approx,
    weight: Approx | None = None,
    bias: Approx | None = None,
    *,
    eps: float = 1e-5,
) -> Approx:
    """layer_norm over the last axis, times 1 + scale, plus shift"""
    return affine(layer_norm(x, weight, bias, normalized_shape=[x.shape[-1]], eps=eps), scale + 1, shift)
