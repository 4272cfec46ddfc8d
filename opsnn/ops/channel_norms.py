"""Batch and instance normalisation, of tensors shaped [batch, channels, ...]."""

import math
from collections.abc import Sequence

from npu import DType, float32
from opsnn.checks import require, require_channels, require_shaped
from opsnn.context import Context
from opsnn.elementwise import Formula, Value, scaled, where
from opsnn.ops.row_norms import inverse_root, moments, normalised_alone
from opsnn.registry import operator
from opsnn.rowwise import LENGTH, map_rows, total
from opsnn.tensor import Tensor


def spread(x: Tensor, parameters: Sequence[Tensor | None]) -> list[Tensor | None]:
    """Parameters that end in the channel axis, shaped to broadcast over x."""
    return [each and each.reshape(*each.shape, *[1] * (x.ndim - 2)) for each in parameters]


def over_channels(
    ctx: Context,
    formula: Formula,
    data: Sequence[Tensor],
    parameters: Sequence[Tensor | None],
    elements: Sequence[DType] = (),
    statistics: Sequence[DType] = (),
    **attrs: object,
) -> list[Tensor]:
    """`map_rows` where each channel is a row. Parameters and statistics are vectors."""
    x = data[0]
    inputs, axes = [*data, *spread(x, parameters)], [0, *range(2, x.ndim)]
    results = map_rows(ctx, formula, inputs, axes, elements, statistics, **attrs)
    return results[: len(elements)] + [each.reshape(x.shape[1]) for each in results[len(elements) :]]


def _by_rstd(x: Value, centre: Value, rstd: Value, weight: Value | None, bias: Value | None) -> Value:
    return scaled(x - centre, scaled(rstd, weight), bias)


def by_variance(x: Value, centre: Value, variance: Value, *affine: Value | None, eps: float) -> Value:
    return _by_rstd(x, centre, inverse_root(variance, eps), *affine)


def _per_channel(x: Tensor) -> int:
    return x.shape[0] * math.prod(x.shape[2:])


def _check_running(mean: Tensor | None, variance: Tensor | None, uses_own: bool, count: int) -> None:
    require((mean is None) == (variance is None), "running_mean and running_var must be given together")
    require(uses_own or mean, "running_mean and running_var are needed unless x gives the statistics")
    require(not uses_own or count != 1, "x must have more than one value for each statistic")


@operator()
def batch_norm(
    ctx: Context,
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> list[Tensor]:
    require_channels(x, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias)
    _check_running(running_mean, running_var, training, _per_channel(x))
    if training:
        return over_channels(ctx, normalised_alone, [x], [weight, bias], [x.dtype], eps=eps)
    return over_channels(ctx, by_variance, [x], [running_mean, running_var, weight, bias], [x.dtype], eps=eps)


def _with_update(
    x: Value,
    old_mean: Value,
    old_variance: Value,
    *affine: Value | None,
    momentum: float,
    eps: float,
    saves_variance: bool,
) -> list[Value]:
    deviation, centre, variance = moments(x)
    rstd = inverse_root(variance, eps)
    new_mean = old_mean * (1 - momentum) + centre * momentum
    new_variance = old_variance * (1 - momentum) + variance * (LENGTH / (LENGTH - 1)) * momentum
    return [
        scaled(deviation * rstd, *affine),
        centre,
        variance if saves_variance else rstd,
        new_mean,
        new_variance,
    ]


@operator()
def batch_norm_with_update(
    ctx: Context,
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    momentum: float = 0.1,
    eps: float = 1e-5,
    saves_variance: bool = False,
) -> list[Tensor]:
    require_channels(x, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias)
    require(_per_channel(x) > 1, "x must have more than one value for each channel")
    parameters = [running_mean, running_var, weight, bias]
    statistics = [float32, float32, running_mean.dtype, running_var.dtype]
    return over_channels(
        ctx,
        _with_update,
        [x],
        parameters,
        [x.dtype],
        statistics,
        momentum=momentum,
        eps=eps,
        saves_variance=saves_variance,
    )


def _from_sums(
    x: Value, sums: Value, squares: Value, weight: Value, bias: Value, *, eps: float
) -> list[Value]:
    centre = sums / LENGTH
    variance = squares / LENGTH - centre * centre
    unbiased = variance * where(LENGTH > 1, LENGTH / (LENGTH - 1), 0.0)
    return [by_variance(x, centre, variance, weight, bias, eps=eps), centre, variance, unbiased]


@operator()
def batch_norm_training_update(
    ctx: Context,
    x: Tensor,
    total: Tensor,
    square_total: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    eps: float = 1e-5,
) -> list[Tensor]:
    require_channels(x, total=total, square_total=square_total, weight=weight, bias=bias)
    require(_per_channel(x), "x must have a value for each channel")
    parameters = [total, square_total, weight, bias]
    return over_channels(ctx, _from_sums, [x], parameters, [x.dtype], [float32] * 3, eps=eps)


@operator()
def batch_norm_elemt(
    ctx: Context,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    *,
    eps: float = 1e-5,
) -> list[Tensor]:
    require_channels(x, weight=weight, bias=bias, mean=mean, invstd=invstd)
    return over_channels(ctx, _by_rstd, [x], [mean, invstd, weight, bias], [x.dtype])


def _pooled(centres: Value, invstds: Value, counts: Value, *, eps: float) -> list[Value]:
    counts = counts.to(float32)
    count = total(counts)
    centre = total(centres * counts) / count
    offsets = centres - centre
    squares = (1 / (invstds * invstds) - eps + offsets * offsets) * counts
    return [centre, inverse_root(total(squares) / count, eps)]


@operator()
def batch_norm_gather_stats_with_counts(
    ctx: Context,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    counts: Tensor,
    *,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> list[Tensor]:
    require_channels(x, running_mean=running_mean, running_var=running_var)
    require(counts.ndim == 1 and counts.size, f"counts must have one element for each device, not {counts}")
    require_shaped((counts.size, x.shape[1]), mean=mean, invstd=invstd)
    parts = [mean, invstd, counts.reshape(counts.size, 1)]
    return over_channels(ctx, _pooled, parts, [], (), [mean.dtype] * 2, eps=eps)


@operator()
def instance_norm(
    ctx: Context,
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> list[Tensor]:
    require_channels(x, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias)
    _check_running(running_mean, running_var, use_input_stats, math.prod(x.shape[2:]))
    if not use_input_stats:
        return batch_norm(ctx, x, running_mean, running_var, weight, bias, eps=eps)
    return map_rows(
        ctx, normalised_alone, [x, *spread(x, [weight, bias])], range(2, x.ndim), [x.dtype], eps=eps
    )


def _inferred(x: Value, centre: Value, variance: Value, *affine: Value | None, eps: float) -> list[Value]:
    return [by_variance(x, centre, variance, *affine, eps=eps), centre, variance]


@operator()
def instance_norm_inference(
    ctx: Context,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    eps: float = 1e-5,
) -> list[Tensor]:
    require_channels(x)
    require_shaped(x.shape[:2], mean=mean, variance=variance, weight=weight, bias=bias)
    inputs, dtypes = [x, *spread(x, [mean, variance, weight, bias])], [mean.dtype, variance.dtype]
    y, *copies = map_rows(ctx, _inferred, inputs, range(2, x.ndim), [x.dtype], dtypes, eps=eps)
    return [y, *[each.reshape(*mean.shape) for each in copies]]
