"""Group and instance normalisation, of tensors shaped [batch, channels, ...]."""

import math
from collections.abc import Sequence

from cases.defining.draw import Call, Draw, Typical
from cases.defining.registry import operator
from cases.errors import NotCoveredError, require
from cases.ops.batch_norm import channels_of, draw_running, normalised_by, per_channel, require_running
from cases.ops.norm import EPS, affine, parameter_dtype, require_parameters, standardise
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Shape, Tensor

SWISH = {"beta": (1.0, 1.0, 1.702, -2.0)}


def draw_groups(d: Draw) -> tuple[Tensor, int]:
    x = d.tensor(d.shape(min_rank=2))
    channels = x.shape[1]
    divisors = [n for n in range(1, min(channels, 64) + 1) if channels % n == 0]
    return x, d.choice([*divisors, channels or 1])


def draw_group_norm(d: Draw) -> Call:
    x, groups = draw_groups(d)
    weight, bias = (d.optional(d.plain(x.shape[1:2])) for _ in range(2))
    return d.call(x, weight, bias, num_groups=groups)


def groups_shape(x: Tensor, num_groups: int, *parameters: Tensor | None) -> Shape:
    """Checks the groups and parameters, and gives the shape of a result that each group has one of."""
    channels = channels_of(x, *parameters)
    require(num_groups > 0 and channels[0] % num_groups == 0, "num_groups must divide the number of channels")
    return x.shape[0], num_groups


def in_groups(x: Approx, groups: int) -> Approx:
    """As [batch, group, channel in the group, place]."""
    return x.reshape([x.shape[0], groups, x.shape[1] // groups, math.prod(x.shape[2:])])


def group_norm_output(x: Tensor, *parameters: Tensor | None, num_groups: int, eps: float) -> Output:
    groups_shape(x, num_groups, *parameters)
    if x.size == num_groups:
        raise NotCoveredError("PyTorch refuses a group_norm of one sample whose groups are single elements")
    return Output(x.dtype, x.shape)


def with_statistics(x: Tensor, *parameters: Tensor | None, num_groups: int, **_: object) -> list[Output]:
    return [Output(x.dtype, x.shape), *[Output(x.dtype, groups_shape(x, num_groups, *parameters))] * 2]


def _normalise_groups(
    x: Approx, weight: Approx | None, bias: Approx | None, groups: int, eps: float
) -> list[Approx]:
    """The result, then each group's mean, variance and reciprocal standard deviation."""
    y, *statistics = standardise(in_groups(x, groups), (2, 3), eps)
    y = affine(y.reshape(x.shape), *per_channel(x, weight, bias))
    return [y, *[each.reshape([x.shape[0], groups]).undefined(not x.size) for each in statistics]]


@operator("norm", outputs=group_norm_output, draw=draw_group_norm, choices=EPS)
def group_norm(
    x: Approx, weight: Approx | None = None, bias: Approx | None = None, *, num_groups: int, eps: float = 1e-5
) -> Approx:
    """Standardises each group of channels of each sample, then scales and shifts each channel"""
    return _normalise_groups(x, weight, bias, num_groups, eps)[0]


@operator("norm", outputs=with_statistics, draw=draw_group_norm, choices=EPS)
def native_group_norm(
    x: Approx, weight: Approx | None = None, bias: Approx | None = None, *, num_groups: int, eps: float = 1e-5
) -> list[Approx]:
    """group_norm, with each group's mean and reciprocal standard deviation"""
    y, mean, _, rstd = _normalise_groups(x, weight, bias, num_groups, eps)
    return [y, mean, rstd]


@operator("norm", outputs=with_statistics, draw=draw_group_norm, choices=EPS | SWISH)
def group_norm_silu(
    x: Approx,
    weight: Approx | None = None,
    bias: Approx | None = None,
    *,
    num_groups: int,
    eps: float = 1e-5,
    beta: float = 1.0,
) -> list[Approx]:
    """native_group_norm, whose result y becomes y * sigmoid(beta * y)"""
    y, mean, rstd = native_group_norm(x, weight, bias, num_groups=num_groups, eps=eps)
    return [y * maths.sigmoid(y * beta), mean, rstd]


def draw_moments(d: Draw) -> Call:
    (x, groups), dtype = draw_groups(d), parameter_dtype(d)
    return d.call(x, d.plain(x.shape[1:2], dtype), d.plain(x.shape[1:2], dtype), num_groups=groups)


def moments_outputs(x: Tensor, weight: Tensor, bias: Tensor, *, num_groups: int, eps: float) -> list[Output]:
    return [Output(x.dtype, x.shape), *[Output(weight.dtype, groups_shape(x, num_groups, weight, bias))] * 2]


@operator("norm", outputs=moments_outputs, draw=draw_moments, choices=EPS)
def group_norm_moments(
    x: Approx, weight: Approx, bias: Approx, *, num_groups: int, eps: float = 1e-5
) -> list[Approx]:
    """group_norm, with each group's mean and variance in the weight's dtype"""
    return _normalise_groups(x, weight, bias, num_groups, eps)[:3]


def draw_instance_norm(d: Draw) -> Call:
    own = d.chance(0.75)
    return d.call(*draw_running(d, d.tensor(d.shape(min_rank=3)), optional=own), use_input_stats=own)


def instance_norm_output(x: Tensor, *parameters: Tensor | None, use_input_stats: bool, **_: float) -> Output:
    channels_of(x, *parameters)
    require_running(parameters[:2], use_input_stats, math.prod(x.shape[2:]))
    return Output(x.dtype, x.shape)


@operator("norm", outputs=instance_norm_output, draw=draw_instance_norm, choices=EPS)
def instance_norm(
    x: Approx,
    running_mean: Approx | None = None,
    running_var: Approx | None = None,
    weight: Approx | None = None,
    bias: Approx | None = None,
    *,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Approx:
    """Standardises each channel of each sample; the running statistics are left as they are"""
    if use_input_stats or running_mean is None or running_var is None:
        return affine(standardise(x, range(2, x.ndim), eps).x, *per_channel(x, weight, bias))
    return normalised_by(x, running_mean, maths.rsqrt(running_var + eps), weight, bias)


def draw_inference(d: Draw) -> Call:
    x, dtype = d.tensor(d.shape(min_rank=2)), parameter_dtype(d)
    mean, weight, bias = (d.plain(x.shape[:2], dtype) for _ in range(3))
    return d.call(
        x, mean, d.plain(x.shape[:2], dtype, Typical((0.1, 4))), d.optional(weight), d.optional(bias)
    )


def inference_outputs(
    x: Tensor, mean: Tensor, variance: Tensor, *parameters: Tensor | None, eps: float
) -> Sequence[Output]:
    channels_of(x)
    require_parameters(x.shape[:2], mean, variance, *parameters)
    return [Output(each.dtype, each.shape) for each in (x, mean, variance)]


@operator("norm", outputs=inference_outputs, draw=draw_inference, choices=EPS)
def instance_norm_inference(
    x: Approx,
    mean: Approx,
    variance: Approx,
    weight: Approx | None = None,
    bias: Approx | None = None,
    *,
    eps: float = 1e-5,
) -> list[Approx]:
    """Normalises by given statistics and parameters, each [batch, channels], and copies the statistics"""
    return [normalised_by(x, mean, maths.rsqrt(variance + eps), weight, bias), mean, variance]
