"""Norms whose results are integers, and quantisation by each row's own scale."""

from npu import DType, float32, int8, int32, uint8
from opsnn.checks import require, require_alike, require_dtype, require_shaped, trailing_axes
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, maximum, saturated, scaled
from opsnn.ops.channel_norms import by_variance, over_channels
from opsnn.ops.row_norms import added_and_rms
from opsnn.registry import operator
from opsnn.rowwise import largest, map_rows
from opsnn.tensor import Tensor

LEVELS = 127
_LEAST = 2.0**-149  # of positive float32


def by_own_scale(x: Value) -> list[Value]:
    """The int8 levels of a row, and its scale."""
    scale = largest(abs(x)) / LEVELS
    return [saturated(x / maximum(scale, _LEAST), int8), scale]


@operator()
def dynamic_quant(ctx: Context, x: Tensor) -> list[Tensor]:
    require_dtype(x, "x", FLOATS)
    require(x.ndim and x.shape[-1], f"x must have a last axis with elements, not {x}")
    levels, scale = map_rows(ctx, by_own_scale, [x], [x.ndim - 1], [int8], [float32])
    return [levels, scale.reshape(*x.shape[:-1])]


def _add_rms_dynamic(
    x: Value, residual: Value, weight: Value, *others: Value | None, eps: float
) -> list[Value]:
    bias, first, second = others
    added, y, _ = added_and_rms(x, residual, weight, eps=eps)
    y = scaled(y, None, bias)
    levels, scales = zip(by_own_scale(scaled(y, first)), by_own_scale(scaled(y, second)), strict=True)
    count = 1 if second is None else 2
    return [added, *levels[:count], *scales[:count]]


@operator()
def add_rms_norm_dynamic_quant(
    ctx: Context,
    x: Tensor,
    residual: Tensor,
    weight: Tensor,
    smooth_scale: Tensor | None = None,
    smooth_scale2: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    eps: float = 1e-6,
) -> list[Tensor]:
    require_alike(x=x, residual=residual)
    require(weight.ndim == 1 and weight.size, f"weight must be a vector with elements, not {weight}")
    others = {"bias": bias, "smooth_scale": smooth_scale, "smooth_scale2": smooth_scale2}
    axes, count = trailing_axes(x, weight.shape, "weight", weight=weight, **others), 2 if smooth_scale2 else 1
    inputs, dtypes = [x, residual, weight, *others.values()], [x.dtype, *[int8] * count]
    added, *results = map_rows(ctx, _add_rms_dynamic, inputs, axes, dtypes, [float32] * count, eps=eps)
    scales = [scale.reshape(*x.shape[:-1]) for scale in results[count:]]
    return [results[0], added, scales[0], *results[1:count], *scales[1:]]


def _add_rms_quant(
    x: Value,
    residual: Value,
    weight: Value,
    scale1: Value,
    scale2: Value,
    *zero_points: Value | None,
    eps: float,
) -> list[Value]:
    added, y, _ = added_and_rms(x, residual, weight, eps=eps)
    pairs = zip((scale1, scale2), zero_points, strict=True)
    return [*[saturated(scaled(y / scale, None, zero), int8) for scale, zero in pairs], added]


@operator()
def add_rms_norm_quant(
    ctx: Context,
    x: Tensor,
    residual: Tensor,
    weight: Tensor,
    scale1: Tensor,
    scale2: Tensor,
    zero_point1: Tensor | None = None,
    zero_point2: Tensor | None = None,
    *,
    eps: float = 1e-6,
) -> list[Tensor]:
    require_alike(x=x, residual=residual)
    axes = trailing_axes(x, weight.shape, "weight", weight=weight, scale1=scale1, scale2=scale2)
    for name, zero in (("zero_point1", zero_point1), ("zero_point2", zero_point2)):
        require((zero or weight).shape == weight.shape, f"{name} must have the weight's shape, not {zero}")
    inputs = [x, residual, weight, scale1, scale2, zero_point1, zero_point2]
    return map_rows(ctx, _add_rms_quant, inputs, axes, [int8, int8, x.dtype], eps=eps)


def _requantised(
    x: Value,
    centre: Value,
    variance: Value,
    *affine: Value | None,
    eps: float,
    scales: tuple[float, float],
    zero_points: tuple[int, int],
    dtype: DType,
) -> Value:
    y = by_variance((x.to(float32) - zero_points[0]) * scales[0], centre, variance, *affine, eps=eps)
    return saturated(y / scales[1] + zero_points[1], dtype)


@operator()
def quantized_batch_norm(
    ctx: Context,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    var: Tensor,
    *,
    eps: float,
    input_scale: float,
    input_zero_point: int,
    output_scale: float,
    output_zero_point: int,
) -> list[Tensor]:
    require_dtype(x, "x", (int8, uint8, int32))
    require(x.ndim >= 2, f"x must be [batch, channels, ...], not {x}")
    require_shaped(x.shape[1:2], weight=weight, bias=bias, mean=mean, var=var)
    attrs = {"scales": (input_scale, output_scale), "zero_points": (input_zero_point, output_zero_point)}
    parameters = [mean, var, weight, bias]
    return over_channels(ctx, _requantised, [x], parameters, [x.dtype], (), eps=eps, dtype=x.dtype, **attrs)
