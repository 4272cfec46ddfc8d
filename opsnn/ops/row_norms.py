"""Normalisation over the trailing axes, alone and fused with what comes before or after it."""

from npu import float32
from opsnn.checks import axes_of, broadcast, require, require_alike, require_dtype, trailing_axes
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, scaled
from opsnn.registry import operator
from opsnn.rowwise import map_rows, mean
from opsnn.tensor import Tensor

FLOAT32_EPS = 2.0**-23


def inverse_root(x: Value, eps: Value | float) -> Value:
    """By a division: the chip's own rsqrt has nine bits."""
    return 1 / (x + eps).sqrt()


def moments(x: Value) -> tuple[Value, Value, Value]:
    """Each element less its row's mean, that mean, and the variance."""
    centre = mean(x)
    deviation = x - centre
    return deviation, centre, mean(deviation * deviation)


def normalised(x: Value, weight: Value | None, bias: Value | None, *, eps: float) -> list[Value]:
    """The result, and each row's mean and reciprocal standard deviation."""
    deviation, centre, variance = moments(x)
    rstd = inverse_root(variance, eps)
    return [scaled(deviation * rstd, weight, bias), centre, rstd]


def normalised_alone(x: Value, weight: Value | None, bias: Value | None, *, eps: float) -> Value:
    return normalised(x, weight, bias, eps=eps)[0]


@operator()
def layer_norm(
    ctx: Context,
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    normalized_shape: list[int],
    eps: float = 1e-5,
) -> list[Tensor]:
    axes = trailing_axes(x, normalized_shape, "normalized_shape", weight=weight, bias=bias)
    return map_rows(ctx, normalised_alone, [x, weight, bias], axes, [x.dtype], eps=eps)


@operator()
def layer_norm_with_rstd(
    ctx: Context,
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    normalized_shape: list[int],
    eps: float = 1e-5,
) -> list[Tensor]:
    axes = trailing_axes(x, normalized_shape, "normalized_shape", weight=weight, bias=bias)
    return map_rows(ctx, normalised, [x, weight, bias], axes, [x.dtype], [float32] * 2, eps=eps)


def with_moments(x: Value, weight: Value | None, bias: Value | None, *, eps: float) -> list[Value]:
    deviation, centre, variance = moments(x)
    return [scaled(deviation * inverse_root(variance, eps), weight, bias), centre, variance]


@operator()
def layer_norm_moments(
    ctx: Context, x: Tensor, weight: Tensor, bias: Tensor, *, eps: float = 1e-5
) -> list[Tensor]:
    axes = trailing_axes(x, weight.shape, "weight", weight=weight, bias=bias)
    return map_rows(ctx, with_moments, [x, weight, bias], axes, [x.dtype], [weight.dtype] * 2, eps=eps)


def rms_normalised(x: Value, weight: Value | None, *, eps: float) -> list[Value]:
    rstd = inverse_root(mean(x * x), eps)
    return [scaled(x * rstd, weight), rstd]


def _rms_alone(x: Value, weight: Value | None, *, eps: float) -> Value:
    return rms_normalised(x, weight, eps=eps)[0]


@operator()
def rms_norm(
    ctx: Context,
    x: Tensor,
    weight: Tensor | None = None,
    *,
    normalized_shape: list[int],
    eps: float | None = None,
) -> list[Tensor]:
    axes = trailing_axes(x, normalized_shape, "normalized_shape", weight=weight)
    return map_rows(ctx, _rms_alone, [x, weight], axes, [x.dtype], eps=FLOAT32_EPS if eps is None else eps)


@operator()
def rms_norm_with_rstd(ctx: Context, x: Tensor, weight: Tensor, *, eps: float = 1e-6) -> list[Tensor]:
    axes = trailing_axes(x, weight.shape, "weight", weight=weight)
    return map_rows(ctx, rms_normalised, [x, weight], axes, [x.dtype], [float32], eps=eps)


def _gemma(x: Value, weight: Value, *, eps: float) -> list[Value]:
    return rms_normalised(x, weight + 1, eps=eps)


@operator()
def gemma_rms_norm(ctx: Context, x: Tensor, weight: Tensor, *, eps: float = 1e-6) -> list[Tensor]:
    axes = trailing_axes(x, weight.shape, "weight", weight=weight)
    return map_rows(ctx, _gemma, [x, weight], axes, [x.dtype], [float32], eps=eps)


def added_and_rms(x: Value, residual: Value, weight: Value, *, eps: float) -> list[Value]:
    added = x + residual
    return [added, *rms_normalised(added, weight, eps=eps)]


@operator()
def add_rms_norm(
    ctx: Context, x: Tensor, residual: Tensor, weight: Tensor, *, eps: float = 1e-6
) -> list[Tensor]:
    require_alike(x=x, residual=residual)
    axes = trailing_axes(x, weight.shape, "weight", weight=weight)
    added, *results = map_rows(
        ctx, added_and_rms, [x, residual, weight], axes, [x.dtype] * 2, [float32], eps=eps
    )
    return [*results, added]


def _also_wide(x: Value, residual: Value, weight: Value, *, eps: float) -> list[Value]:
    added, y, rstd = added_and_rms(x, residual, weight, eps=eps)
    return [added, y, y, rstd]


@operator()
def add_rms_norm_cast(
    ctx: Context, x: Tensor, residual: Tensor, weight: Tensor, *, eps: float = 1e-6
) -> list[Tensor]:
    require_alike(x=x, residual=residual)
    axes, dtypes = trailing_axes(x, weight.shape, "weight", weight=weight), [x.dtype, float32, x.dtype]
    added, *results = map_rows(ctx, _also_wide, [x, residual, weight], axes, dtypes, [float32], eps=eps)
    return [*results, added]


def _over_deviation(x: Value, *, eps: float) -> Value:
    deviation, _, variance = moments(x)
    return deviation / (variance.sqrt() + eps)


@operator()
def mean_variance_norm(ctx: Context, x: Tensor, *, dim: list[int], eps: float = 1e-9) -> list[Tensor]:
    require_dtype(x, "x", FLOATS)
    return map_rows(ctx, _over_deviation, [x], axes_of(dim, x.ndim), [x.dtype], eps=eps)


def _add_layer(
    x: Value, residual: Value, weight: Value, bias: Value, addend: Value | None, *, eps: float
) -> list[Value]:
    added = scaled(x + residual, None, addend)
    return [added, *normalised(added, weight, bias, eps=eps)]


@operator()
def add_layer_norm(
    ctx: Context,
    x: Tensor,
    residual: Tensor,
    weight: Tensor,
    bias: Tensor,
    addend: Tensor | None = None,
    *,
    eps: float = 1e-5,
) -> list[Tensor]:
    require_alike(x=x, residual=residual)
    axes = trailing_axes(x, weight.shape, "weight", weight=weight, bias=bias)
    if addend:
        require_dtype(addend, "addend", [x.dtype])
        require(
            addend.shape in (x.shape, weight.shape), f"addend must be shaped as x or weight, not {addend}"
        )
    inputs = [x, residual, weight, bias, addend]
    added, *results = map_rows(ctx, _add_layer, inputs, axes, [x.dtype] * 2, [float32] * 2, eps=eps)
    return [*results, added]


def _deep(x: Value, residual: Value, weight: Value, bias: Value, *, alpha: float, eps: float) -> list[Value]:
    return normalised(x * alpha + residual, weight, bias, eps=eps)


@operator()
def deep_norm(
    ctx: Context,
    x: Tensor,
    residual: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    alpha: float = 0.3,
    eps: float = 1e-6,
) -> list[Tensor]:
    require_alike(x=x, residual=residual)
    axes = trailing_axes(x, weight.shape, "weight", weight=weight, bias=bias)
    return map_rows(
        ctx, _deep, [x, residual, weight, bias], axes, [x.dtype], [float32] * 2, alpha=alpha, eps=eps
    )


def _adaptive(
    x: Value, scale: Value, shift: Value, weight: Value | None, bias: Value | None, *, eps: float
) -> Value:
    return normalised_alone(x, weight, bias, eps=eps) * (scale + 1) + shift


@operator()
def ada_layer_norm(
    ctx: Context,
    x: Tensor,
    scale: Tensor,
    shift: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    eps: float = 1e-5,
) -> list[Tensor]:
    axes = trailing_axes(x, x.shape[-1:], "a row", weight=weight, bias=bias)
    require_dtype(scale, "scale", [x.dtype])
    require_dtype(shift, "shift", [x.dtype])
    require(broadcast(x.shape, scale.shape, shift.shape) == x.shape, f"scale and shift must broadcast to {x}")
    return map_rows(ctx, _adaptive, [x, scale, shift, weight, bias], axes, [x.dtype], eps=eps)
