"""Gradients of batch normalisation, whole and in the pieces that devices share."""

from cases.defining.draw import Call, Draw, Typical
from cases.defining.registry import elementwise, operator
from cases.errors import require
from cases.ops.batch_norm import (
    POSITIVE,
    across_channels,
    centred_on,
    channels_of,
    count_per_channel,
    spread,
)
from cases.ops.norm import (
    EPS,
    parameter_dtype,
    require_alike,
    require_parameters,
)
from cases.ops.norm_gradients import through_statistics
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Tensor


def _draw_channel_inputs(d: Draw) -> list[Tensor]:
    """A gradient, x, its mean and invstd, and a weight."""
    grad, dtype = d.tensor(d.shape(min_rank=2)), parameter_dtype(d)
    mean, invstd, weight = (d.plain(grad.shape[1:2], dtype, span) for span in (None, POSITIVE, None))
    return [grad, d.plain(grad.shape), mean, invstd, weight]


def _channel_gradients(grad_out: Tensor, x: Tensor, *parameters: Tensor | None) -> list[Output]:
    """The gradient for x, and a sum for each channel in the dtype of the first parameter."""
    require_alike(grad_out, x)
    return [Output(x.dtype, x.shape), Output((parameters[0] or x).dtype, channels_of(x, *parameters))]


def draw_batch_norm_backward(d: Draw) -> Call:
    grad, x, mean, positive, weight = _draw_channel_inputs(d)
    train = d.chance(0.6)
    statistics = (None, None, mean, positive) if train else (mean, positive, None, None)
    return d.call(grad, x, d.optional(weight), *statistics, train=train)


def batch_norm_backward_outputs(*inputs: Tensor, train: bool, eps: float) -> list[Output]:
    grad_x, per_channel = _channel_gradients(*inputs)
    require(None not in (inputs[5:] if train else inputs[3:5]), "the statistics of this mode are needed")
    return [grad_x, per_channel, per_channel]


@operator("norm", outputs=batch_norm_backward_outputs, draw=draw_batch_norm_backward, choices=EPS)
def batch_norm_backward(
    grad_out: Approx,
    x: Approx,
    weight: Approx | None,
    running_mean: Approx | None,
    running_var: Approx | None,
    save_mean: Approx | None,
    save_invstd: Approx | None,
    *,
    train: bool,
    eps: float = 1e-5,
) -> list[Approx]:
    """The gradients of batch_norm for x, the weight and the bias"""
    mean, scale = (save_mean, save_invstd) if train else (running_mean, running_var)
    assert mean is not None and scale is not None  # `outputs` has required them
    rstd, axes = spread(scale if train else maths.rsqrt(scale + eps), x), across_channels(x)
    standard = centred_on(x, spread(mean, x)) * rstd
    gain = rstd if weight is None else rstd * spread(weight, x)
    grad_x = through_statistics(grad_out, standard, gain, axes) if train else grad_out * gain
    return [grad_x, sums.total(grad_out * standard, axes), sums.total(grad_out, axes)]


def backward_reduce_outputs(*inputs: Tensor) -> list[Output]:
    return _channel_gradients(*inputs)[1:] * 4


@operator("norm", outputs=backward_reduce_outputs, draw=lambda d: d.call(*_draw_channel_inputs(d)))
def batch_norm_backward_reduce(
    grad_out: Approx, x: Approx, mean: Approx, invstd: Approx, weight: Approx | None = None
) -> list[Approx]:
    """Each channel's sums of grad_out and of grad_out * (x - mean), then the weight's and bias's gradients"""
    axes = across_channels(x)
    plain, centred = sums.total(grad_out, axes), sums.total(grad_out * centred_on(x, spread(mean, x)), axes)
    return [plain, centred, centred * invstd, plain]


def draw_backward_elemt(d: Draw) -> Call:
    *inputs, weight = _draw_channel_inputs(d)
    count = d.plain([d.size(8)], "int32", (1, max(count_per_channel(inputs[0].shape), 1)))
    totals = [d.plain(weight.shape, weight.dtype, Typical((-20, 20))) for _ in range(2)]
    return d.call(*inputs, d.optional(weight), *totals, count)


def backward_elemt_output(*inputs: Tensor) -> Output:
    require(inputs[-1].size, "count must have an element for each device")
    return _channel_gradients(*inputs[:-1])[0]


@elementwise("norm", broadcasts=False, promotes=False, outputs=lambda *inputs: _alike(*inputs) * 2)
def sync_batch_norm_backward_reduce(
    sum_dy: Approx, sum_dy_x: Approx, mean: Approx, invstd: Approx
) -> list[Approx]:
    """The sum of dy * (x - mean) from those of dy and dy * x, and the weight's gradient"""
    centred = sum_dy_x - sum_dy * mean
    return [centred, centred * invstd]


def _alike(first: Tensor, *others: Tensor) -> list[Output]:
    require_parameters(first.shape, *others)
    return [Output(first.dtype, first.shape)]


def draw_sync_elemt(d: Draw) -> Call:
    grad = d.tensor(d.shape())
    return d.call(grad, *[d.plain(grad.shape) for _ in d.spec.inputs[1:]])


@elementwise("norm", promotes=False, outputs=_alike, draw=draw_sync_elemt)
def sync_batch_norm_backward_elemt(
    grad_out: Approx,
    x: Approx,
    mean: Approx,
    invstd: Approx,
    weight: Approx,
    mean_dy: Approx,
    mean_dy_xmu: Approx,
) -> Approx:
    """The gradient of batch_norm for x, from statistics that are given for each element"""
    return (grad_out - mean_dy - (x - mean) * (invstd * invstd * mean_dy_xmu)) * invstd * weight


@operator("norm", outputs=backward_elemt_output, draw=draw_backward_elemt)
def batch_norm_backward_elemt(
    grad_out: Approx,
    x: Approx,
    mean: Approx,
    invstd: Approx,
    weight: Approx | None,
    sum_dy: Approx,
    sum_dy_xmu: Approx,
    count: Approx,
) -> Approx:
    """The gradient of batch_norm for x, from the sums over all devices and each device's count"""
    total = sums.total(count)
    weight = x.lift(1.0) if weight is None else weight
    parameters = mean, invstd, weight, sum_dy / total, sum_dy_xmu / total
    return sync_batch_norm_backward_elemt(grad_out, x, *[spread(each, x) for each in parameters])
