"""Batch normalisation of [batch, channels, ...] tensors, whole and in the pieces that devices share."""

import math
from collections.abc import Sequence

from cases.defining.draw import Call, Draw, Typical
from cases.defining.registry import operator
from cases.errors import require
from cases.ops.norm import EPS, affine, parameter_dtype, require_parameters, standardise, statistic_dtype
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Shape, Tensor

POSITIVE = Typical((0.1, 4))
MOMENTUM = {"momentum": (0.1, 0.1, 0.01, 0.9)}


def channels_of(x: Tensor, *parameters: Tensor | None) -> Shape:
    """The shape of a tensor with an element for each channel, which the parameters must have."""
    require(x.ndim >= 2, "x must have a batch axis and a channel axis")
    require_parameters(x.shape[1:2], *parameters)
    return x.shape[1:2]


def across_channels(x: Approx) -> list[int]:
    return [0, *range(2, x.ndim)]


def count_per_channel(shape: Shape) -> int:
    return shape[0] * math.prod(shape[2:])


def spread(parameter: Approx, x: Approx) -> Approx:
    """A parameter that ends in the channel axis, shaped to broadcast over x."""
    return parameter.reshape(parameter.shape + (1,) * (x.ndim - 2))


def per_channel(x: Approx, *parameters: Approx | None) -> list[Approx | None]:
    return [None if parameter is None else spread(parameter, x) for parameter in parameters]


def centred_on(x: Approx, mean: Approx) -> Approx:
    """Allows for folding the mean into the bias, x * a + b, which rounds x and the mean apart."""
    return (x - mean).give_or_take((x.magnitude + mean.magnitude) * (2 * x.precision.ulp))


def normalised_by(
    x: Approx, mean: Approx, rstd: Approx, weight: Approx | None, bias: Approx | None
) -> Approx:
    return affine(centred_on(x, spread(mean, x)) * spread(rstd, x), *per_channel(x, weight, bias))


def draw_running(d: Draw, x: Tensor, *, optional: bool) -> list[Tensor | None]:
    """x, its running mean and variance, which may be `optional`, a weight and a bias."""
    channels, dtype = x.shape[1:2], parameter_dtype(d)
    mean, weight, bias = (d.plain(channels, dtype) for _ in range(3))
    running: list[Tensor | None] = [mean, d.plain(channels, dtype, POSITIVE)]
    return [
        x,
        *([None, None] if d.chance(0.5) and optional else running),
        d.optional(weight),
        d.optional(bias),
    ]


def require_running(running: Sequence[Tensor | None], uses_own: bool, count: int) -> None:
    require(running.count(None) != 1, "running_mean and running_var must be given together")
    require(uses_own or None not in running, "running_mean and running_var are needed")
    require(not uses_own or count != 1, "statistics need more than one value for each channel")


def draw_batch_norm(d: Draw) -> Call:
    training = d.chance(0.5)
    return d.call(*draw_running(d, d.tensor(d.shape(min_rank=2)), optional=training), training=training)


def batch_norm_output(x: Tensor, *parameters: Tensor | None, training: bool, **_: float) -> Output:
    channels_of(x, *parameters)
    require_running(parameters[:2], training, count_per_channel(x.shape))
    return Output(x.dtype, x.shape)


@operator("norm", outputs=batch_norm_output, draw=draw_batch_norm, choices=EPS)
def batch_norm(
    x: Approx,
    running_mean: Approx | None,
    running_var: Approx | None,
    weight: Approx | None = None,
    bias: Approx | None = None,
    *,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Approx:
    """Standardises each channel; the running statistics are left as they are"""
    if training or running_mean is None or running_var is None:
        return affine(standardise(x, across_channels(x), eps).x, *per_channel(x, weight, bias))
    return normalised_by(x, running_mean, maths.rsqrt(running_var + eps), weight, bias)


def with_update_outputs(
    x: Tensor, running_mean: Tensor, running_var: Tensor, *parameters: Tensor | None, **_: float
) -> list[Output]:
    channels = channels_of(x, running_mean, running_var, *parameters)
    require(count_per_channel(x.shape) > 1, "statistics need more than one value for each channel")
    dtypes = [statistic_dtype(x)] * 2 + [running_mean.dtype, running_var.dtype]
    return [Output(x.dtype, x.shape), *[Output(dtype, channels) for dtype in dtypes]]


@operator(
    "norm",
    outputs=with_update_outputs,
    draw=lambda d: d.call(*draw_running(d, d.tensor(d.shape(min_rank=2)), optional=False)),
    choices=EPS | MOMENTUM | {"saves_variance": (False, True)},
)
def batch_norm_with_update(
    x: Approx,
    running_mean: Approx,
    running_var: Approx,
    weight: Approx | None = None,
    bias: Approx | None = None,
    *,
    momentum: float = 0.1,
    eps: float = 1e-5,
    saves_variance: bool = False,
) -> list[Approx]:
    """batch_norm in training, with the batch's mean and rstd or variance, and the new running statistics"""
    y, *statistics = standardise(x, across_channels(x), eps)
    mean, variance, rstd = (each.reshape(running_mean.shape) for each in statistics)
    count = count_per_channel(x.shape)
    pairs = (running_mean, mean), (running_var, variance * (count / (count - 1)))
    updated = [old * (1 - momentum) + new * momentum for old, new in pairs]
    return [affine(y, *per_channel(x, weight, bias)), mean, variance if saves_variance else rstd, *updated]


def draw_training_update(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=2))
    count, channels, dtype = max(count_per_channel(x.shape), 1), x.shape[1:2], statistic_dtype(x)
    total, squares = (
        d.plain(channels, dtype, (-count, count)),
        d.plain(channels, dtype, (2 * count, 4 * count)),
    )
    return d.call(x, total, squares, d.plain(channels, dtype), d.plain(channels, dtype))


def training_update_outputs(x: Tensor, *parameters: Tensor, eps: float) -> list[Output]:
    channels = channels_of(x, *parameters)
    require(count_per_channel(x.shape), "statistics need a value for each channel")
    return [Output(x.dtype, x.shape), *[Output(statistic_dtype(x), channels)] * 3]


@operator("norm", outputs=training_update_outputs, draw=draw_training_update, choices=EPS)
def batch_norm_training_update(
    x: Approx, total: Approx, square_total: Approx, weight: Approx, bias: Approx, *, eps: float = 1e-5
) -> list[Approx]:
    """batch_norm from each channel's sum and sum of squares, with its mean, variance and unbiased variance"""
    count = count_per_channel(x.shape)
    mean = total / count
    variance = square_total / count - mean * mean
    y = normalised_by(x, mean, maths.rsqrt(variance + eps), weight, bias)
    return [y, mean, variance, variance * (count / (count - 1) if count > 1 else 0.0)]


def draw_elemt(d: Draw) -> Call:
    x, mean, invstd, weight, bias = draw_running(d, d.tensor(d.shape(min_rank=2)), optional=False)
    return d.call(x, weight, bias, mean, invstd)


def elemt_output(x: Tensor, *parameters: Tensor | None, eps: float) -> Output:
    channels_of(x, *parameters)
    return Output(x.dtype, x.shape)


@operator("norm", outputs=elemt_output, draw=draw_elemt)
def batch_norm_elemt(
    x: Approx, weight: Approx | None, bias: Approx | None, mean: Approx, invstd: Approx, *, eps: float = 1e-5
) -> Approx:
    """(x - mean) * invstd * weight + bias for each channel; as in PyTorch, eps is not used"""
    return normalised_by(x, mean, invstd, weight, bias)


def draw_gather_stats(d: Draw) -> Call:
    devices, channels = shape = d.shape(min_rank=2, max_rank=2)
    running = [d.optional(d.plain([channels], within=POSITIVE)) for _ in range(2)]
    mean, invstd, counts = (
        d.tensor(shape),
        d.plain(shape, within=POSITIVE),
        d.plain([devices], within=(1, 99)),
    )
    return d.call(d.plain([1, channels]), mean, invstd, *running, counts)


def gather_stats_outputs(
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    counts: Tensor,
    **_: float,
) -> list[Output]:
    channels = channels_of(x, running_mean, running_var)
    require(counts.ndim == 1 and counts.size, "counts must have one element for each device")
    require_parameters(counts.shape + channels, mean, invstd)
    return [Output(mean.dtype, channels)] * 2


@operator("norm", outputs=gather_stats_outputs, draw=draw_gather_stats, choices=EPS)
def batch_norm_gather_stats_with_counts(
    x: Approx,
    mean: Approx,
    invstd: Approx,
    running_mean: Approx | None,
    running_var: Approx | None,
    counts: Approx,
    *,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> list[Approx]:
    """The mean and invstd of a whole batch, from those of its parts on several devices"""
    share = (counts / sums.total(counts)).reshape([-1, 1])
    overall = sums.total(mean * share, 0)
    offset = mean - overall
    variances = 1 / (invstd * invstd) - eps + offset * offset
    return [overall, maths.rsqrt(sums.total(variances * share, 0) + eps)]
