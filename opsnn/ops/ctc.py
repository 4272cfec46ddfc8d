"""Connectionist temporal classification: the forward pass in log space, one launch for each time step."""

import math

import numpy as np

from npu import float32, int32, int64
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, map_elements, maximum, where
from opsnn.indexing import locate
from opsnn.ops.gathers import gather, take
from opsnn.rearrange import constant, joined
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


def _states(ctx: Context, targets: Tensor, lengths: list[int], blank: int, classes: int) -> Tensor:
    """For each sample: two fillers, then its labels with blanks around each, then more blanks."""
    counts = np.array(lengths)[:, None]
    firsts = (
        np.cumsum(counts, 0) - counts if targets.ndim == 1 else np.indices(counts.shape)[0] * targets.shape[1]
    )
    label, is_label = np.divmod(np.arange(-2, 2 * max(lengths) + 1), 2)
    places = np.where((is_label == 1) & (label >= 0) & (label < counts), firsts + label, targets.size)
    table = joined(ctx, [targets.reshape(targets.size), constant(ctx, blank, targets.dtype).reshape(1)], 0)
    return locate(ctx, take(ctx, table, ctx.lookup(places.astype(np.int32))), classes, name="targets")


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
    states = _states(ctx, targets, target_lengths, blank, classes)
    width = states.shape[1] - 2
    own, two_back = states.narrow(1, 2, width), states.narrow(1, 0, width)
    emitted = gather(ctx, log_probs, own.expand(steps, batch, width), dim=2)
    is_running = ctx.lookup(
        (np.arange(steps)[:, None, None] < np.array(input_lengths)[:, None]).astype(np.int32)
    )
    never = constant(ctx, -math.inf, float32)
    alpha = joined(
        ctx,
        [never.expand(batch, 2), constant(ctx, 0, float32).expand(batch, 1), never.expand(batch, width - 1)],
        1,
    )
    for time in range(max(input_lengths)):
        earlier = [alpha.narrow(1, first, width) for first in (2, 1, 0)]
        now = [each.narrow(0, time, 1) for each in (emitted, is_running)]
        reached = map_elements(ctx, _step, [*earlier, own, two_back, *now], float32).reshape(batch, width)
        alpha = joined(ctx, [never.expand(batch, 2), reached], 1)
    counts = np.array(target_lengths, np.int32)[:, None]
    ends = [gather(ctx, alpha, ctx.lookup(2 * counts + last), dim=1).reshape(batch) for last in (1, 2)]
    divisors = ctx.lookup(np.maximum(counts[:, 0] * (reduction == "mean"), 1).astype(np.int32))
    return reduce_loss(ctx, _loss, [*ends, divisors], log_probs.dtype, reduction, zero_infinity=zero_infinity)
