"""Connectionist temporal classification: passes over the time steps, in log space."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npu import float32, int32, int64
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, map_elements, maximum, where
from opsnn.elementwise.recurrence import run_in_steps
from opsnn.indexing import gather_rows, locate
from opsnn.ops.gathers import gather, take
from opsnn.ops.scatters import scatter_add
from opsnn.rearrange import constant, contiguous, copy_views, joined
from opsnn.registry import operator
from opsnn.rowwise import LossReduction, reduce_loss
from opsnn.tensor import Tensor


def _log_sum(first: Value, second: Value, *others: Value) -> Value:
    top = maximum(first, second)
    for term in others:
        top = maximum(top, term)
    shift = where(top == -math.inf, 0.0, top)
    return sum(((term - shift).exp() for term in (second, *others)), (first - shift).exp()).log() + shift


def _step(
    stay: Value, advance: Value, skip: Value, state: Value, two_back: Value, emitted: Value, is_running: Value
) -> Value:
    return where(
        is_running != 0, _log_sum(stay, advance, where(state != two_back, skip, -math.inf)) + emitted, stay
    )


def _loss(label: Value, blank: Value, divisor: Value, *, zero_infinity: bool) -> Value:
    loss = -_log_sum(label, blank) / divisor
    return where(loss == math.inf, 0.0, loss) if zero_infinity else loss


def _check(
    log_probs: Tensor, targets: Tensor, input_lengths: list[int], target_lengths: list[int], blank: int
) -> None:
    require_dtype(log_probs, "log_probs", FLOATS)
    require_dtype(targets, "targets", [int32, int64])
    require(
        log_probs.ndim == 3 and log_probs.size, f"log_probs must be [time, batch, classes], not {log_probs}"
    )
    steps, batch, classes = log_probs.shape
    require(
        len(input_lengths) == len(target_lengths) == batch,
        "input_lengths and target_lengths need one for each sample",
    )
    require(
        min(input_lengths + target_lengths) >= 0 and max(input_lengths) <= steps, "a length is out of range"
    )
    require(0 <= blank < classes, f"blank must be one of the {classes} classes")
    is_padded = targets.ndim == 2 and targets.shape[0] == batch and targets.shape[1] >= max(target_lengths)
    require(
        is_padded or targets.shape == (sum(target_lengths),), f"targets {targets} does not fit target_lengths"
    )


def _states(ctx: Context, targets: Tensor, lengths: list[int], blank: int, classes: int) -> Tensor:
    """For each sample: two fillers, then its labels with blanks around each, then more blanks."""
    counts = np.array(lengths)[:, None]
    firsts = (
        np.cumsum(counts, 0) - counts if targets.ndim == 1 else np.indices(counts.shape)[0] * targets.shape[1]
    )
    label, is_label = np.divmod(np.arange(-2, 2 * max(lengths) + 1), 2)
    places = np.where((is_label == 1) & (label >= 0) & (label < counts), firsts + label, targets.size)
    table = joined(ctx, [targets.reshape(targets.size), constant(ctx, blank, targets.dtype).reshape(1)], 0)
    return locate(ctx, take(ctx, table, _table(ctx, places)), classes, name="targets")


def _table(ctx: Context, numbers: NDArray[Any]) -> Tensor:
    return ctx.lookup(numbers.astype(np.int32))


def _labels(states: Tensor, steps: int) -> Tensor:
    """The class that each state emits, for every step."""
    batch, width = states.shape
    return states.narrow(1, 2, width - 2).expand(steps, batch, width - 2)


def _is_running(ctx: Context, steps: int, input_lengths: list[int]) -> Tensor:
    return _table(ctx, np.arange(steps)[:, None, None] < np.array(input_lengths)[:, None])


def _forward(ctx: Context, emitted: Tensor, states: Tensor, input_lengths: list[int]) -> Tensor:
    """The log-probability of each state, fillers included: at the start, and after each step."""
    steps, batch, width = emitted.shape
    alphas, never = ctx.empty(float32, (steps + 1, batch, width + 2)), constant(ctx, -math.inf, float32)
    start = alphas.narrow(0, 0, 1)
    known = [(alphas.narrow(2, 0, 2), never), (start.narrow(2, 3, width - 1), never)]
    known.append((start.narrow(2, 2, 1), constant(ctx, 0, float32)))
    copy_views(ctx, [(part, number.expand(*part.shape)) for part, number in known])
    earlier = [alphas.narrow(0, 0, steps).narrow(2, first, width) for first in (2, 1, 0)]
    own, two_back = (states.narrow(1, first, width) for first in (2, 0))
    inputs = [*earlier, own, two_back, contiguous(ctx, emitted), _is_running(ctx, steps, input_lengths)]
    run_in_steps(ctx, _step, inputs, _after_each_step(alphas))
    return alphas


def _after_each_step(alphas: Tensor) -> Tensor:
    times, _, width = alphas.shape
    return alphas.narrow(0, 1, times - 1).narrow(2, 2, width - 2)


def _ends(ctx: Context, alphas: Tensor, target_lengths: list[int]) -> list[Tensor]:
    """Columns of the log-probabilities of each sample's last label, and of the blank after it."""
    counts, times = np.array(target_lengths)[:, None], alphas.shape[0]
    alpha = alphas.narrow(0, times - 1, 1).reshape(*alphas.shape[1:])
    return [gather(ctx, alpha, _table(ctx, 2 * counts + last), dim=1) for last in (1, 2)]


@operator()
def ctc_loss(
    ctx: Context,
    log_probs: Tensor,
    targets: Tensor,
    *,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int = 0,
    reduction: LossReduction = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    _check(log_probs, targets, input_lengths, target_lengths, blank)
    steps, batch, classes = log_probs.shape
    states = _states(ctx, targets, target_lengths, blank, classes)
    alphas = _forward(ctx, gather(ctx, log_probs, _labels(states, steps), dim=2), states, input_lengths)
    ends = [end.reshape(batch) for end in _ends(ctx, alphas, target_lengths)]
    divisors = _table(ctx, np.maximum(np.array(target_lengths) * (reduction == "mean"), 1))
    return reduce_loss(ctx, _loss, [*ends, divisors], log_probs.dtype, reduction, zero_infinity=zero_infinity)


def _backward(
    ctx: Context, emitted: Tensor, states: Tensor, input_lengths: list[int], target_lengths: list[int]
) -> Tensor:
    """The forward pass over each sample's steps and states in reverse, then turned back."""
    steps, batch, width = emitted.shape
    times = np.maximum(np.array(input_lengths) - 1 - np.arange(steps)[:, None], 0)
    rows = _table(ctx, times * batch + np.arange(batch))
    places = np.maximum(2 * np.array(target_lengths)[:, None] - np.arange(width), 0)

    def mirrored(x: Tensor) -> Tensor:
        x = gather_rows(ctx, x, rows, emitted.shape)
        return gather(ctx, x, _table(ctx, places).expand(*emitted.shape), dim=2)

    states = gather(ctx, states, _table(ctx, np.pad(places + 2, [(0, 0), (2, 0)])), dim=1)
    return mirrored(_after_each_step(_forward(ctx, mirrored(emitted), states, input_lengths)))


def _share(alpha: Value, beta: Value, emitted: Value, is_state: Value, *ends: Value) -> Value:
    return where(is_state != 0, (alpha + beta - _log_sum(*ends) - emitted).exp(), 0.0)


def _gradient(
    log_prob: Value, occupancy: Value, grad: Value, is_running: Value, *ends: Value, zero_infinity: bool
) -> Value:
    counts = is_running != 0
    if zero_infinity:
        counts &= maximum(*ends) != -math.inf
    return where(counts, (log_prob.exp() - occupancy) * grad, 0.0)


@operator()
def ctc_loss_backward(
    ctx: Context,
    grad: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    *,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int = 0,
    zero_infinity: bool = False,
) -> Tensor:
    _check(log_probs, targets, input_lengths, target_lengths, blank)
    steps, batch, classes = log_probs.shape
    require(
        (grad.dtype, grad.shape) == (log_probs.dtype, (batch,)), f"grad must be like the losses, not {grad}"
    )
    states = _states(ctx, targets, target_lengths, blank, classes)
    labels = _labels(states, steps)
    emitted = gather(ctx, log_probs, labels, dim=2)
    alphas = _forward(ctx, emitted, states, input_lengths)
    passes = _after_each_step(alphas), _backward(ctx, emitted, states, input_lengths, target_lengths)
    ends = _ends(ctx, alphas, target_lengths)
    is_state = _table(ctx, np.arange(labels.shape[2]) <= 2 * np.array(target_lengths)[:, None])
    shares = map_elements(ctx, _share, [*passes, emitted, is_state, *ends], float32)
    occupancy = scatter_add(ctx, constant(ctx, 0, float32).expand(*log_probs.shape), labels, shares, dim=2)
    inputs = [log_probs, occupancy, grad.reshape(batch, 1), _is_running(ctx, steps, input_lengths), *ends]
    return map_elements(ctx, _gradient, inputs, log_probs.dtype, zero_infinity=zero_infinity)
